"""Hugging Face caches that are shared or mounted read-only, where its libraries cannot take their locks."""

import os
from pathlib import Path


def is_read_only(cache: Path) -> bool:
    """A folder that is not there yet goes by the one that it would be made in."""
    cache = cache.absolute()
    return not os.access(next(folder for folder in (cache, *cache.parents) if os.path.lexists(folder)), os.W_OK)

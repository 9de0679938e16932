"""Names for settings that are short enough to head a column."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_PUBLISHER = re.compile(r"(?:^|(?<==))[\w.-]+/")


class Title(NamedTuple):
    benchmark: str
    workflow: str
    model: str

    @classmethod
    def of(cls, setting: str) -> "Title":
        return cls(*setting.split("/", 2))


def short_titles(settings: Iterable[str]) -> dict[str, Title]:
    """By setting. A model loses its publisher, unless only that tells it from another."""
    whole = {setting: Title.of(setting) for setting in settings}
    short = {title.model: _PUBLISHER.sub("", title.model) for title in whole.values()}
    uses = Counter(short.values())
    return {
        setting: title._replace(model=short[title.model]) if uses[short[title.model]] == 1 else title
        for setting, title in whole.items()
    }

"""A benchmark's rows, from the Hugging Face Hub or from the folder in `SKIPBENCH_DATA`."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from skipbench.caches import is_read_only
from skipbench.errors import InfrastructureError, InputError
from skipbench.jsonl import read_jsonl

Row = dict[str, Any]
_ROW = msgspec.json.Decoder(Row)
_COMMIT = re.compile("[0-9a-f]{40}")


def load_rows(
    *,
    repository: str,
    config: str | None,
    splits: Sequence[str],
    local_name: str,
    revision: str | None = None,
    columns: Sequence[str] = (),
) -> list[Row]:
    """The rows of `splits`, joined in order. With `SKIPBENCH_DATA` set, those of `<local_name>.jsonl[.gz]` there.

    Raises `InputError` for a missing file, split or column, and `InfrastructureError` if the Hub cannot be reached.
    """
    if folder := local_folder():
        return _local_rows(folder, local_name, columns)
    return [row for split in splits for row in _hub_rows(repository, config, split, revision, columns, local_name)]


def local_folder() -> Path | None:
    folder = os.environ.get("SKIPBENCH_DATA")
    return Path(folder).expanduser() if folder else None


def choose(kind: str, wanted: str | None, offered: Collection[str], benchmark: str) -> str | None:
    """`wanted` in lower case, or an `InputError` that lists the splits or subsets on offer."""
    if wanted is not None and wanted.lower() not in offered:
        raise InputError(f"{benchmark} has no {kind} {wanted!r}; it has: {', '.join(offered) or 'none'}")
    return wanted and wanted.lower()


def _local_rows(folder: Path, name: str, columns: Sequence[str]) -> list[Row]:
    for path in (folder / f"{name}.jsonl.gz", folder / f"{name}.jsonl"):
        if path.is_file():
            return [_checked(row, columns, f"{path}:{number}") for number, row in read_jsonl(path, _ROW.decode)]
    raise InputError(f"{folder} (SKIPBENCH_DATA) holds neither {name}.jsonl.gz nor {name}.jsonl")


def _hub_rows(
    repository: str, config: str | None, split: str, revision: str | None, columns: Sequence[str], local_name: str
) -> list[Row]:
    import datasets

    cache = Path(datasets.config.HF_DATASETS_CACHE).expanduser()
    commit = revision if _COMMIT.fullmatch(revision or "") else None
    try:
        if is_read_only(cache):
            files = _cached_files(cache, repository, config, split, commit)
            table = datasets.concatenate_datasets([datasets.Dataset.from_file(str(file)) for file in files])
        else:
            table = datasets.load_dataset(repository, config, split=split, revision=revision)
        # Cut off from the Hub, `datasets` takes its latest copy of any revision, in which task ids may have moved.
        for folder in (Path(file["filename"]).parent.name for file in table.cache_files):
            if commit and folder != commit and _COMMIT.fullmatch(folder):
                raise FileNotFoundError(f"it cannot be reached, and the cache's copy is of {folder}, not {commit}")
    except ValueError as error:
        raise InputError(f"{repository}: {error}") from error
    except Exception as error:  # The Hub's clients share no base class for their failures.
        raise InfrastructureError(
            f"cannot load {repository} from the Hugging Face Hub: {error}\n"
            f"To work offline, set SKIPBENCH_DATA to a folder that holds {local_name}.jsonl.gz"
        ) from error
    return [_checked(row, columns, f"{repository} ({split})") for row in table.to_list()]


def _cached_files(cache: Path, repository: str, config: str | None, split: str, commit: str | None) -> list[Path]:
    """The Arrow files of a split, as `load_dataset` left them. It cannot read them itself without writing a lock."""
    from datasets.naming import camelcase_to_snakecase

    owner, _, name = repository.rpartition("/")
    name = camelcase_to_snakecase(name)
    found = cache.glob(f"{owner}___{name}/{config or '*'}/*/{commit or '*'}")
    copies = [copy for copy in found if _COMMIT.fullmatch(copy.name)]
    # With several configurations, only the Hub knows which is the default.
    if len({copy.parent.parent for copy in copies}) == 1:
        latest = max(copies, key=lambda copy: copy.stat().st_mtime)
        if files := [*latest.glob(f"{name}-{split}.arrow"), *latest.glob(f"{name}-{split}-*-of-*.arrow")]:
            return sorted(files)
    raise FileNotFoundError(f"the cache {cache} is read-only and lacks the split {split}; HF_HOME names another")


def _checked(row: Row, columns: Sequence[str], place: str) -> Row:
    for column in columns:
        if row.get(column) is None:
            raise InputError(f"{place}: the column {column!r} is missing or null; the row has: {', '.join(row)}")
    return row

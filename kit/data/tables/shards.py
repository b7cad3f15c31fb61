"""One table in several numbered files, named by a pattern such as train-*.parquet or by their folder."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.data.tables.unpack import archive_members, file_on_disk

TABLE_SUFFIXES = r"(\.(csv|tsv|txt|xlsx|jsonl|ndjson|json|parquet|arrow))?(\.(gz|bz2|xz|zst|zip))?"
# As in -00000-of-00002-5f1c, _3 and .part-00001-5f1c-c000.snappy
SHARD_NUMBER = (
    r"[-_. ]?((part|shard|chunk)[-_.]?)?(?P<number>\d{1,9})(-of-(?P<count>\d{1,6}))?(-[0-9a-f-]{4,})?(\.snappy)?"
)
NUMBERED_FILE = re.compile(rf"(?P<stem>.*?){SHARD_NUMBER}(?P<suffix>(?=\.){TABLE_SUFFIXES})", re.IGNORECASE)


def _order(path: Path) -> list[object]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]


def _files_in(folder: Path) -> list[Path]:
    if folder.is_dir():
        return [file for file in folder.iterdir() if file.is_file() and not file.name.startswith((".", "_"))]
    return [file for file in archive_members(file_on_disk(folder / "any")) if file.parent == folder]


def shards_of(path: Path) -> list[Path]:
    """The files that a path stands for, in order. Most stand for themselves."""
    if path.is_dir():
        files = [file for file in _files_in(path) if not file.name.startswith("cache-")]  # `datasets` leaves those.
        numbered = {file: match for file in files if (match := NUMBERED_FILE.fullmatch(file.name))}
        is_one_table = len({(match["stem"], match["suffix"]) for match in numbered.values()}) == 1
        return sorted(numbered, key=_order) if is_one_table else [path]
    if "*" not in path.name or path.exists():
        return [path]
    return sorted((file for file in _files_in(path.parent) if fnmatchcase(file.name, path.name)), key=_order) or [path]


def complete_shards(path: Path) -> list[Path]:
    shards = shards_of(path)
    matches = [match for shard in shards if shard != path and (match := NUMBERED_FILE.fullmatch(shard.name))]
    numbers = sorted(int(match["number"]) for match in matches)
    if counts := {int(match["count"]) for match in matches if match["count"]}:
        first = 1 if numbers[-1] == max(counts) else 0
        if missing := sorted(set(range(first, first + max(counts))) - set(numbers)):
            raise InputError(f"{path}: of its {max(counts)} shards, number {some(missing)} is missing; fetch it again")
        if len(counts) > 1 or len(numbers) > max(counts):
            raise InputError(f"{path}: these are the shards of more than one download; remove the older ones")
    elif numbers and (numbers[0] > 1 or numbers[-1] - numbers[0] >= len(numbers)):
        log.warning(f"{path}: the shards are numbered {some(numbers, 12)}, so some may be missing")
    return shards

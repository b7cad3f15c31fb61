"""One table in several numbered files, named by a pattern such as train-*.parquet or by their folder."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from kit.core.console import some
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


def files_in_folder(folder: Path) -> list[Path]:
    if folder.is_dir():
        return [file for file in folder.iterdir() if file.is_file() and not file.name.startswith((".", "_"))]
    return [file for file in archive_members(file_on_disk(folder / "any")) if file.parent == folder]


def shards_of(path: Path) -> list[Path]:
    """The files that a path stands for, in order. Most stand for themselves."""
    if path.is_dir():
        # `datasets` leaves its caches there.
        files = [file for file in files_in_folder(path) if not file.name.startswith("cache-")]
        numbered = {file: match for file in files if (match := NUMBERED_FILE.fullmatch(file.name))}
        is_one_table = len({(match["stem"], match["suffix"]) for match in numbered.values()}) == 1
        return sorted(numbered, key=_order) if is_one_table else [path]
    if "*" not in path.name or path.exists():
        return [path]
    matching = (file for file in files_in_folder(path.parent) if fnmatchcase(file.name, path.name))
    return sorted(matching, key=_order) or [path]


def complete_shards(path: Path) -> list[Path]:
    shards = shards_of(path)
    matches = [match for shard in shards if shard != path and (match := NUMBERED_FILE.fullmatch(shard.name))]
    numbers = sorted(int(match["number"]) for match in matches)
    start = [0] if numbers and numbers[0] < 100 else []  # Years do not count from 0 or 1.
    if counts := {int(match["count"]) for match in matches if match["count"]}:
        first = 1 if numbers[-1] == max(counts) else 0
        if missing := sorted(set(range(first, first + max(counts))) - set(numbers)):
            raise InputError(f"{path}: of its {max(counts)} shards, number {some(missing)} is missing; fetch it again")
        if len(counts) > 1 or len(numbers) > max(counts):
            raise InputError(f"{path}: these are the shards of more than one download; remove the older ones")
    elif gaps := [one + 1 for one, after in pairwise(start + numbers) if after > one + 1]:
        raise InputError(
            f"{path}: the shards are numbered {some(numbers, 12)}, so number {gaps[0]} is missing. Fetch it; "
            "if there is none, number them without a gap"
        )
    return shards

"""Finding the competition's files in a folder, in a zip, or among a Kaggle notebook's inputs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from kit.core.failures import InputError
from kit.data.tables import TableSource
from kit.data.tables.shards import NUMBERED_FILE, TABLE_SUFFIXES, shards_of
from kit.data.tables.unpack import archive_members

SAMPLE_FOLDER = Path(__file__).parents[1] / "sample"
# Dataset hubs keep their tables in data/, or in a folder for each configuration.
_DEPTH = 2
_NAMES = {
    "train": r"train(ing)?([-_ ]?(set|data|pairs))?",
    "test": r"test(ing)?([-_ ]?(set|data|pairs))?",
    "sample-submission": r"(sample|example)[-_ ]?(submission|solution)s?|submission[-_ ]?(sample|example|format)",
}
_OTHER_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|7z|rar)$", re.IGNORECASE)
_NAME_THEM = "leave out --data, and name the files with --train and --test (and any --sample-submission)"
_MOUNTS = ("competitions", "datasets", "notebooks", "models")
WAYS_TO_GET_DATA = (
    "Put train.csv and test.csv in data/ or name their folder with --data; "
    "`python -m kit.prepare --download` fetches NSURL-2019 Task 8, and `--sample` uses a small bundled sample"
)


@dataclass(frozen=True)
class CompetitionFiles:
    train: TableSource
    test: TableSource
    sample_submission: TableSource | None = None


def kaggle_input() -> Path:
    return Path(os.environ.get("KIT_KAGGLE_INPUT", "/kaggle/input"))


def _table_of(path: Path, kind: str) -> Path | None:
    """The file, its folder or the pattern of its shards, if it is named like this kind of table."""
    if re.fullmatch(f"({_NAMES[kind]}){TABLE_SUFFIXES}", path.name, re.IGNORECASE):
        return path if not path.is_dir() or shards_of(path) != [path] else None
    shard = NUMBERED_FILE.fullmatch(path.name)
    if shard and re.fullmatch(_NAMES[kind], shard["stem"], re.IGNORECASE):
        return path.with_name(f"{path.name[: shard.start('number')]}*{shard['suffix']}")
    return None


def _named(paths: list[Path], kind: str) -> Path | None:
    tables = {path: table for path in paths if (table := _table_of(path, kind))}
    # Beside train.csv, train_2.csv is a copy or a part of it. An archive beside its unpacked file is the same table.
    matches = [path for path, table in tables.items() if path == table] or list(dict.fromkeys(tables.values()))
    matches = [path for path in matches if not (path.suffix and path.with_suffix("") in matches)]
    if len(matches) > 1:
        raise InputError(f"{' and '.join(map(str, matches))} could each be the {kind} file; keep one, or {_NAME_THEM}")
    return matches[0] if matches else None


def _listing(place: Path) -> list[Path]:
    return sorted(place.iterdir()) if place.is_dir() else archive_members(place)


def files_in(place: Path, depth: int = 0) -> CompetitionFiles | None:
    """Zips in the place are searched too, and its folders down to `depth`."""
    paths = _listing(place)
    train, test = _named(paths, "train"), _named(paths, "test")
    if train and test:
        return CompetitionFiles(train, test, _named(paths, "sample-submission"))
    archives = [path for path in paths if path.suffix == ".zip" and place.is_dir()]
    folders = [path for path in paths if depth and path.is_dir() and not _is_passed_over(path)]
    return _only([found for inner in archives + folders if (found := files_in(inner, max(0, depth - 1)))])


def _is_passed_over(folder: Path) -> bool:
    """A workspace's own copy of the pairs, and the sample inside a copy of the kit, are no competition's files."""
    return folder.name.startswith((".", "_")) or folder.name in ("prepared", "kit")


def _only(candidates: list[CompetitionFiles]) -> CompetitionFiles | None:
    if len(candidates) > 1:
        places = " and ".join(str(Path(str(files.train)).parent) for files in candidates)
        raise InputError(f"{places} each hold a competition's files; choose one with --data")
    return candidates[0] if candidates else None


def require_files_in(place: Path) -> CompetitionFiles:
    if not place.exists():
        raise InputError(f"{place}: no such folder or file. {WAYS_TO_GET_DATA}")
    if found := files_in(place, _DEPTH):
        return found
    if packed := [path for path in (place, *_listing(place)) if _OTHER_ARCHIVE.search(path.name) and path.is_file()]:
        raise InputError(f"{packed[0]} is a tar, 7z or RAR archive; unpack it (`tar xf`) and give --data its folder")
    missing = [f"{kind}.csv" for kind in ("train", "test") if not _named(_listing(place), kind)]
    raise InputError(f"{place} has no {' and no '.join(missing)}; {_NAME_THEM}")


def discover(data_folder: Path) -> CompetitionFiles | None:
    """The files in the workspace's data/, or else among Kaggle's inputs: a competition's, or those of any other."""
    if found := files_in(data_folder, _DEPTH):
        return found
    for pattern in ("competitions/*", "*", "datasets/*/*", "notebooks/*/*"):
        inputs = [place for place in sorted(kaggle_input().glob(pattern)) if place.name not in _MOUNTS]
        if found := _only([files for place in inputs if (files := files_in(place, _DEPTH))]):
            return found
    return None

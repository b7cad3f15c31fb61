"""Where things lie in a workspace, what they may be called, and the format of its records."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from kit.core.failures import InputError
from kit.core.files import clear_abandoned, read_json, real_path

if TYPE_CHECKING:
    from filelock import BaseFileLock

# Records are written in FORMAT. Only the manifest has a higher one, where releases that would misread the workspace
# must refuse it.
FORMAT, NEWEST_FORMAT = 1, 3
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")
# Only the kit's own commands put anything in these places.
RECORDS = ("prepared", "folds", "extras", "embeddings", "blends", "studies", "ledger.csv", "countries.csv")
DIALECT_PAIRS = "dialect/pairs.csv"


class DamagedRecord(InputError):
    """A record that --force may replace, unlike one of a newer format."""


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def check_name(name: str) -> str:
    if not is_name(name):
        raise InputError(
            f"the name {name!r} is not allowed; use up to 100 of a-z, 0-9, _ and -, not starting with _ or -"
        )
    return name


def as_name(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-_")[:100] or "model"


def check_format(where: object, version: int, newest: int = FORMAT) -> None:
    if version > newest:
        raise InputError(
            f"{where} has format {version}, but this release reads up to {newest}; "
            "upgrade the kit (`pip install --upgrade` with the wheel or git URL that you installed)"
        )


@dataclass(frozen=True)
class Workspace:
    root: Path
    # What messages call it, if it is a temporary copy of a zip's content.
    archive: Path | None = field(default=None, compare=False)

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Workspace":
        """A command's own workspace, less the half-written files that a killed one left."""
        root = Path(path).expanduser()
        if any(place.is_file() for place in (root, *root.parents)):
            raise InputError(f"the workspace {root} is a file; give --workspace a folder")
        places = (*RECORDS, "submissions", "cache", "dialect", "logs")
        clear_abandoned(chain(root.glob(".*.partial*"), *((root / place).rglob(".*.partial*") for place in places)))
        return cls(root)

    def __truediv__(self, relative: str) -> Path:
        return self.root / relative

    @property
    def assignment(self) -> Path:
        return self.root / "folds" / "assignment.csv"

    @property
    def manifest(self) -> Path:
        return self.root / "prepared" / "manifest.json"

    @property
    def holds_work(self) -> bool:
        return self.assignment.exists() or (self.root / "ledger.csv").exists()

    def shown(self, path: Path | None = None) -> Path:
        """A path in this workspace, or else its root, as the user knows it."""
        return (self.archive or self.root) / (path or self.root).relative_to(self.root)

    def submission(self, name: str) -> Path:
        return self.root / "submissions" / f"{check_name(name)}.csv"

    def lock(self, name: str) -> "BaseFileLock":
        """The operating system holds the lock, so a killed command leaves none behind."""
        from filelock import FileLock

        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".locks" / name)

    def command(self, module: str, *arguments: object) -> str:
        """A shell command for this workspace, to show in a message."""
        place = [] if self.root.resolve() == Path.cwd() else ["--workspace", self.root]
        return shlex.join(map(str, ["python", "-m", f"kit.{module}", *arguments, *place]))


def _recorded_submissions(workspace: Workspace) -> list[Path]:
    ledger = workspace / "ledger.csv"
    # Only its words are read, since a spreadsheet may have saved it with any encoding and separator.
    words = _NAME.findall(ledger.read_bytes().replace(b"\0", b"").decode("latin-1")) if ledger.is_file() else []
    names = {*words, *(folder.name for folder in (workspace / "blends").glob("*"))}
    return [file for file in (workspace / "submissions").glob("*") if file.stem in names or file.suffix != ".csv"]


def _protected(workspace: Workspace) -> list[Path]:
    """The places in and under which no output may land. Each may be a link to somewhere else."""
    places = [workspace / name for name in (*RECORDS, ".locks", "cache", DIALECT_PAIRS)]
    places += [inner for place in places for inner in place.glob("*") if inner.is_symlink()]
    # New files may be written into data/ and submissions/, but no input or recorded submission may be replaced.
    places += [*(workspace / "data").glob("*"), *_recorded_submissions(workspace)]
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        places += [workspace / source["path"] for source in read_json(workspace.manifest)["sources"].values()]
    return places


def check_output(
    workspace: Workspace, out: Path, *inputs: object, folder: bool = False, may_replace: Path | None = None
) -> None:
    """Refuse an output that would take the place of an input, or of any workspace's own files.

    Inputs that are no paths are passed over. `folder` says that the output is a folder to put files in.
    """
    real = real_path(out)
    if out.exists() and not (out.is_dir() if folder else out.is_file()):
        wanted = "a folder" if folder else "a file"
        raise InputError(f"the output {out} is {'a folder' if out.is_dir() else f'not {wanted}'}; name {wanted}")
    if blocking := next((parent for parent in real.parents if parent.is_file()), None):
        raise InputError(f"the output {out} cannot be written, since {blocking} is a file")
    if not folder and any(isinstance(given, Path) and real_path(given).is_relative_to(real) for given in inputs):
        raise InputError(f"the output {out} is the input itself; name another file")
    if may_replace and real == real_path(may_replace):
        return
    spelt = Path(os.path.abspath(out))
    ways = {real, *real.parents, *map(real_path, spelt.parents)}
    for owner in (workspace, *(other for other in map(Workspace, ways) if other.assignment.exists())):
        for place in _protected(owner):
            target = real_path(place)
            if target in ways or (real.is_file() and target.is_relative_to(real)):
                raise InputError(f"the output {out} would overwrite the workspace's own {place}; name another place")

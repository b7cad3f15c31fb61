"""A workspace that comes as a zip, such as a notebook's output."""

import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from kit.core.failures import InputError
from kit.data.tables import limits
from kit.workspace.layout import DIALECT_PAIRS, RECORDS, Workspace

NOTEBOOK_OUTPUT = "_output_.zip"
# Kaggle keeps 20 GB of a notebook's output.
MOST_BYTES = 32 << 30
MOST_FILES = 500_000
# Predictions shrink to a third and weights hardly at all, so a large zip that shrank more is no workspace.
_MOST_SHRINKING, _ALWAYS_UNPACKED_BYTES = 50, 64 << 20
_WANTED = (*RECORDS, "submissions", DIALECT_PAIRS)
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_NO_WORKSPACE = "is not a workspace: it has no folds/assignment.csv"


@contextmanager
def unpacked_workspace(path: Path) -> Iterator[Workspace]:
    """The workspace in a folder, in a zip, or in the one zip of a notebook's output. It is only for reading."""
    if Workspace(path).holds_work:
        yield Workspace(path)
        return
    if (path / NOTEBOOK_OUTPUT).is_file():
        path = path / NOTEBOOK_OUTPUT
    if not path.is_file():
        raise InputError(
            f"{path} {_NO_WORKSPACE}" if path.exists() else f"{path} is not a workspace: it does not exist"
        )
    with tempfile.TemporaryDirectory(prefix="kit-") as folder:
        try:
            _unpack(path, Path(folder))
        except (*_DAMAGE, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise InputError(
                f"{path} is not a workspace, nor a sound zip of one ({error}); if it is cut off, fetch it again"
            ) from None
        try:
            yield Workspace(Path(folder), archive=path)
        except InputError as error:
            error.args = (str(error).replace(folder, str(path)),)
            raise


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = _workspace_entries(path, archive)
        _check_size(path, entries, shutil.disk_usage(folder).free)
        for place, entry in entries.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            # zipfile stops at the size that the entry declares.
            with archive.open(entry) as packed, (folder / place).open("wb") as file:
                shutil.copyfileobj(packed, file, 1 << 20)


def _workspace_entries(path: Path, archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The workspace's own files by their place in it. It may lie in a folder of the zip."""
    files = {}
    for entry in archive.infolist():
        name = PureWindowsPath(entry.filename)  # It knows both kinds of slash, and drives.
        if name.anchor or ".." in name.parts:
            raise InputError(f"{path} holds {entry.filename!r}, which points outside the zip; nothing was unpacked")
        if not entry.filename.endswith(("/", "\\")):
            files[PurePosixPath(name.as_posix())] = entry
    roots = {name.parent.parent for name in files if name.parts[-2:] == ("folds", "assignment.csv")}
    roots = roots or {name.parent for name in files if name.name == "ledger.csv"}
    outermost = sorted(root for root in roots if not roots.intersection(root.parents))
    if not outermost:
        raise InputError(f"{path} {_NO_WORKSPACE}")
    if len(outermost) > 1:
        raise InputError(f"{path} holds several workspaces ({outermost[0]}, {outermost[1]}); unpack it and name one")
    wanted = [outermost[0] / place for place in _WANTED]
    return {
        name.relative_to(outermost[0]): entry for name, entry in files.items() if any(map(name.is_relative_to, wanted))
    }


def _check_size(path: Path, entries: dict[PurePosixPath, zipfile.ZipInfo], free: int) -> None:
    for place, entry in entries.items():
        if place.suffix in (".csv", ".json", ".log"):
            limits.check_size(f"{path}/{place}", entry.file_size, "unpacks to")
    size = sum(entry.file_size for entry in entries.values())
    most = min(MOST_BYTES, max(_ALWAYS_UNPACKED_BYTES, _MOST_SHRINKING * path.stat().st_size))
    if size > most or len(entries) > MOST_FILES:
        raise InputError(
            f"{path} unpacks to {size >> 20:,} MiB in {len(entries):,} files, over the limit of {most >> 20:,} MiB and "
            f"{MOST_FILES:,} files for a zip of its size. If you trust it, unpack it yourself and name the folder"
        )
    if size > free:
        raise InputError(
            f"{path} unpacks to {size >> 20:,} MiB, but {tempfile.gettempdir()} has only {free >> 20:,} MiB free; "
            "set TMPDIR to a larger disk"
        )

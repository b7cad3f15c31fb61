"""Writing that survives a kill or a full disk: every file is made beside its place and renamed into it."""

import codecs
import csv
import glob
import hashlib
import io
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

# A spreadsheet would run a cell that starts so. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")
_DRAFT = re.compile(r"(\..+\.[0-9a-f]{8}\.partial)(\.lock)?")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def give_usual_mode(path: Path) -> None:
    """safetensors writes files that only their owner can read. Give those under `path` the mode of any new file."""
    umask = os.umask(0o077)
    os.umask(umask)
    for file in (path, *path.rglob("*")):
        with suppress(OSError):  # Some file systems have no modes.
            if file.lstat().st_mode == stat.S_IFREG | 0o600:
                file.chmod(0o666 & ~umask)


def move_into_place(source: Path, target: Path) -> None:
    """Rename `source` to `target`. A folder in the way is deleted only once the new one stands."""
    give_usual_mode(source)
    with suppress(OSError):
        shutil.copymode(target, source)
    if not (source.is_dir() and target.is_dir()):
        source.replace(target)
        return
    with _beside(target) as displaced:
        target.rename(displaced)
        try:
            source.rename(target)
        except BaseException:
            displaced.rename(target)
            raise
        remove(displaced)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path for a new file or folder, which becomes `target` if the block succeeds. A link stays a link."""
    target = real_path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(target.parent.glob(f".{glob.escape(target.name)}.*.partial*"))
    with _beside(target) as draft:
        try:
            yield draft
            move_into_place(draft, target)
        finally:
            remove(draft)


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it raises nothing on a loop of links."""
    return Path(os.path.realpath(path))


@contextmanager
def _held(draft: Path, wait: float) -> Iterator[None]:
    """Whoever writes a draft holds its lock. The operating system frees that of a killed command."""
    from filelock import FileLock

    lock = draft.with_name(f"{draft.name}.lock")
    with ExitStack() as stack:
        held = FileLock(lock).acquire(timeout=wait)
        stack.callback(remove, lock)
        stack.enter_context(held)
        yield


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    with _held(draft, wait=-1):
        yield draft


def clear_abandoned(paths: Iterable[Path]) -> None:
    """Of these paths, remove the drafts that no running command holds."""
    for draft in {path.with_name(found[1]) for path in paths if (found := _DRAFT.fullmatch(path.name))}:
        with suppress(OSError), _held(draft, wait=0):  # It is held, or the folder is read-only.
            remove(draft)


def write_bytes(path: Path, content: bytes) -> None:
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return buffer.getvalue().encode()


def _guarded(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def unguarded(cell: str) -> str:
    """A cell of `spreadsheet_bytes` as it was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def spreadsheet_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV that a spreadsheet opens with no cell run as a formula."""
    content = csv_bytes([str(_guarded(name)) for name in header], (list(map(_guarded, row)) for row in rows))
    # Without a byte-order mark, Excel garbles Arabic.
    return content if content.isascii() else codecs.BOM_UTF8 + content


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_bytes(path, csv_bytes(header, rows))


def copy_writable(source: Path, target: Path) -> None:
    """Copy a file or a folder without its permissions, since the source may be read-only."""
    with staged(target) as draft:
        if source.is_file():
            shutil.copyfile(source, draft)
            return
        draft.mkdir()
        for file in filter(Path.is_file, source.rglob("*")):
            copy = draft / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def hash_files(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def hash_values(value: object) -> str:
    """The sha256 of a value's canonical JSON. Stored in workspaces, so it must never change."""
    digest = hashlib.sha256()
    for piece in _json_pieces(value):
        digest.update(piece.encode())
    return digest.hexdigest()


def _json_pieces(value: object) -> Iterator[str]:
    """A list goes in pieces, since it may hold one long text many times."""
    dump = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
    if not isinstance(value, list):
        yield dump(value)
        return
    yield "["
    step = 1 if len(value) < 10 else 100
    for start in range(0, len(value), step):
        yield "," * bool(start)
        yield from _json_pieces(value[start]) if step == 1 else [dump(value[start : start + step])[1:-1]]
    yield "]"

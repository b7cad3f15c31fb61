"""A file's bytes, out of any archive. Sizes are checked in a streaming pass before anything is kept in memory."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from kit.core.failures import InputError
from kit.data.tables import limits

ZIP, PARQUET, ARROW = b"PK\x03\x04", b"PAR1", b"\xff\xff\xff\xff"
_MOST_NESTED_ZIPS = 3
_NEXT_JSON_RECORD = re.compile(rb"\}\r?\n\{")


def archive_members(path: Path) -> list[Path]:
    """The files in a zip, each as a path below the zip's own. Empty for anything else, workbooks included."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [] if _is_workbook(archive) else [path / name for name in _file_names(archive)]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return []


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def _file_names(archive: zipfile.ZipFile) -> list[str]:
    names = (entry.filename for entry in archive.infolist() if not entry.is_dir())
    return [name for name in names if not name.startswith(("__MACOSX", "/")) and not Path(name).name.startswith(".")]


def file_on_disk(path: Path) -> Path:
    """The file itself, or the zip that `path` lies in."""
    return next((parent for parent in path.parents if parent.is_file()), path)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The content of a file that may be compressed, or lie in a zip."""
    from xopen import xopen

    outer = file_on_disk(path)
    member = path.relative_to(outer).as_posix() if outer != path else None
    with ExitStack() as stack:
        stream: Any = stack.enter_context(outer.open("rb"))
        for _ in range(_MOST_NESTED_ZIPS):
            if not stream.peek(4).startswith(ZIP) or _is_workbook(archive := zipfile.ZipFile(stream)):
                break
            stream, member = stack.enter_context(archive.open(_choose_member(path, archive, member))), None
        if member:
            raise InputError(f"{path}: no such file")
        stream.seek(0)
        # xopen trusts a suffix before the content. A browser leaves .gz on what it unpacks; a server may pack it twice.
        getattr(stream, "raw", stream).name = ""
        yield stack.enter_context(xopen(stack.enter_context(xopen(stream, "rb", threads=0)), "rb", threads=0))


def _choose_member(path: Path, archive: zipfile.ZipFile, member: str | None) -> str:
    names = _file_names(archive)
    if "content.xml" in names:
        raise InputError(f"{path} is an OpenDocument file; save it as .xlsx or as CSV UTF-8")
    if member in names or (member is None and len(names) == 1):
        return member or names[0]
    remedy = "name one file, as in ARCHIVE.zip/train.csv, or give the whole zip to --data"
    raise InputError(f"{path}: the zip holds {', '.join(names[:8]) or 'no file'}; {remedy}")


def _check_limits(name: str, stream: Any) -> None:
    size = feeds = returns = unbroken = values = 0
    start = b""
    while chunk := stream.read(1 << 20):
        start = start or (ARROW if chunk[:4] == ARROW else chunk.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:4])
        size += len(chunk)
        limits.check_size(name, size, "unpacks to")
        if start in (ZIP, PARQUET, ARROW):
            continue
        feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
        if start.startswith((b"[", b"{")) and not _NEXT_JSON_RECORD.search(chunk):  # Its lines mean nothing.
            values += sum(map(chunk.count, (b",", b"[", b"{")))
            limits.check_count(name, values, limits.MOST_JSON_VALUES, "values in one JSON document")
            breaks = (b'"', b",")
        else:
            limits.check_rows(name, max(feeds, returns))
            values, breaks = 0, (b"\n", b"\r")
        unbroken = 0 if any(sign in chunk for sign in breaks) else unbroken + len(chunk)
        if unbroken > limits.MOST_LINE_BYTES:
            raise limits.cell_too_long(f"{name} line {max(feeds, returns) + 1}")


def read_bytes(path: Path) -> bytes:
    outer = file_on_disk(path)
    if not outer.is_file():
        raise InputError(f"{path}: " + ("this is a folder; name a file in it" if outer.is_dir() else "no such file"))
    limits.check_size(str(path), outer.stat().st_size)
    with unpacked(path) as stream:
        _check_limits(str(path), stream)
    with unpacked(path) as stream:
        return stream.read()

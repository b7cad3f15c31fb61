"""Reading the files of word vectors that users have. Content decides the format, since `.bin` names three."""

import codecs
import io
import mmap
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.data.tables.unpack import archive_members, unpacked
from kit.embeddings.word_vectors import WordVectors

PICKLE_PREFIX = "aravec:"
_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*?\n")
_NOT_VECTORS = re.compile(r"^(readme|licen[cs]e)|\.(json|md)$", re.IGNORECASE)
_LONGEST_LINE = 1 << 20


def read_vectors(path: Path, *, allow_pickle: bool) -> WordVectors:
    """word2vec text or binary, GloVe, fastText .vec or .bin, each also compressed; or, on request, a gensim pickle."""
    try:
        vectors = _read(path, allow_pickle)
    except InputError:
        raise
    except Exception as error:  # gensim passes on whatever its parsers raise.
        reason = str(error) or type(error).__name__
        raise InputError(f"{path} cannot be read as word2vec, GloVe or fastText vectors ({reason})") from None
    if not vectors.matrix.size or not np.isfinite(vectors.matrix).all():
        raise InputError(f"{path} holds no vectors, or some that are not finite")
    return vectors


def _read(path: Path, allow_pickle: bool) -> WordVectors:
    from gensim import models, utils

    with unpacked(member := _vectors_in(path)) as stream:
        start = stream.read(_LONGEST_LINE)
    with unpacked(member) as stream:
        # fastText's first format has no magic number. It opens with the vectors' size, in four bytes.
        if start.startswith(_FASTTEXT_MAGIC) or (start[2:4] == b"\0\0" and any(start[:2])):
            with _on_disk(path, stream) as file:
                _check_words_end(file)
                return _from_gensim(models.fasttext.load_facebook_vectors(str(file)))
        if _is_binary_word2vec(start):
            load = models.KeyedVectors.load_word2vec_format
            with _on_disk(path, stream) as file:
                return _from_gensim(load(str(file), binary=True, unicode_errors="replace"))
        if not start.startswith(b"\x80"):
            return _from_text(path, stream)
    if not allow_pickle:
        raise InputError(
            f"{path} is a Python pickle, which can run code when loaded. "
            f"If you trust it, ask for it by name: --set embeddings={PICKLE_PREFIX}{path}"
        )
    loaded = (models.Word2Vec if b"Word2Vec" in start[:200] else utils.SaveLoad).load(str(path.absolute()))
    return _from_gensim(getattr(loaded, "wv", loaded))


def _vectors_in(path: Path) -> Path:
    """The file itself, or the one file of vectors in a zip."""
    if not (members := archive_members(path)):
        return path
    if len(fitting := [member for member in members if not _NOT_VECTORS.search(member.name)]) != 1:
        names = [member.relative_to(path).as_posix() for member in fitting]
        raise InputError(f"{path} holds {some(names) or 'no vectors'}; unpack it, and give one file")
    return fitting[0]


@contextmanager
def _on_disk(path: Path, stream: IO[bytes]) -> Iterator[Path]:
    """gensim reads a matrix straight from the file's descriptor, so it would take compressed bytes for numbers."""
    # It also trusts a suffix, which a browser leaves on a file that it has unpacked.
    if isinstance(getattr(stream, "raw", None), io.FileIO) and path.suffix.lower() not in (".gz", ".bz2", ".xz"):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        with (plain := Path(folder) / "vectors").open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield plain


def _check_words_end(file: Path) -> None:
    """gensim would wait for ever for the end of a word in a fastText file that is cut short."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        count_at, place = (64, 92) if content[:4] == _FASTTEXT_MAGIC else (56, 76)
        for _ in range(int.from_bytes(content[count_at : count_at + 4], "little")):
            if (end := content.find(b"\0", place)) < 0:
                raise EOFError("it is cut short")
            place = end + 10  # A count of eight bytes and a type follow the word.


def _from_gensim(vectors: Any) -> WordVectors:
    subwords = vectors if getattr(vectors, "bucket", 0) else None
    return WordVectors(vectors.key_to_index, vectors.vectors.astype(np.float32, copy=False), subwords)


def _is_binary_word2vec(start: bytes) -> bool:
    if not (header := _HEADER.match(start)):
        return False
    body = start[header.end() :]
    try:
        _row(body.partition(b"\n")[0], int(header[2]))
    except ValueError:
        return bool(re.search("[\0-\x08\ufffd]", body[:4096].decode(errors="replace")[:-1]))
    return False


def _row(line: bytes, size: int) -> tuple[str, np.ndarray]:
    """The numbers are counted from the right, because published files have blank words and words with spaces."""
    fields = line.rsplit(maxsplit=size)
    if len(fields) == size and line[:1].isspace():
        fields.insert(0, b"")
    if len(fields) != size + 1:
        raise ValueError(line)
    return fields[0].decode(errors="replace"), np.array(fields[1:], np.float32)


def _from_text(path: Path, stream: IO[bytes]) -> WordVectors:
    first = stream.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
    header = _HEADER.match(first)
    promised, size = map(int, header.groups()) if header else (None, max(1, len(first.split()) - 1))
    lines = chain([b"" if header else first], iter(lambda: stream.readline(_LONGEST_LINE), b""))
    rows: dict[str, int] = {}
    numbers, count = bytearray(), 0
    for number, line in enumerate(lines, 1):
        if count == promised:
            break
        if not line.strip():
            continue
        try:
            word, vector = _row(line, size)
        except ValueError:
            raise InputError(
                f"{path} line {number}: expected a word and {size} numbers in UTF-8, as in word2vec, GloVe and "
                f"fastText files, but found {line[:60].decode(errors='replace').strip()!r}"
            ) from None
        count += 1
        if word not in rows:
            rows[word] = len(rows)
            numbers += vector.tobytes()
    if promised and count < promised:
        log.warning(f"{path} holds {count:,} of the {promised:,} vectors that its first line promises")
    return WordVectors(rows, np.frombuffer(numbers, np.float32).reshape(len(rows), size))

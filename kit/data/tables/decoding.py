"""Bytes to text."""

import codecs
import re

from kit.core.failures import InputError

SAVE_AS_UTF8 = 'save the original again as "CSV UTF-8"'
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
_ENCODINGS = (
    *(*_UNICODE, "ascii", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"),
    *(*(f"cp{page}" for page in range(1250, 1259)), "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),  # Windows
    *("iso8859-6", "cp720", "cp866", "koi8-r", "mac-roman"),
)
# Long runs without a space are ids, numbers and titles. They would drown the few words that tell the code page.
_NOT_PROSE = re.compile(rb"(?<=[ -~\r\n])[!-~]{20,}(?=[ -~\r\n])")


def decode(name: str, content: bytes, given: str | None) -> tuple[str, str]:
    """The text and its encoding. `given` serves several files, so it does not apply to one that is plainly Unicode."""
    import chardet

    sample, allowed = _NOT_PROSE.sub(lambda run: b" " * len(run[0]), content), _UNICODE if given else _ENCODINGS
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=allowed, no_match_encoding=None)
    if not (encoding := found["encoding"] or given):
        raise InputError(f"{name} holds zero bytes or other binary data; {SAVE_AS_UTF8}, or give --encoding")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding; try utf-8, utf-16 or cp1256") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fault = f"damaged bytes, or an encoding other than {encoding}"
        raise InputError(f"{name} line {line}: {fault}; mend the line or {SAVE_AS_UTF8}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name} line {line}: holds zero bytes, so it is damaged or not text; {SAVE_AS_UTF8}")
    # Files that were joined carry a byte-order mark at each joint.
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").rstrip("\x1a")
    return text, codecs.lookup(encoding).name.replace("ascii", "utf-8").removesuffix("-sig")

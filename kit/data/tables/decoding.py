"""Bytes to text."""

import codecs

from kit.core.failures import InputError

SAVE_AS_UTF8 = 'save the original again as "CSV UTF-8"'
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")


def decode(name: str, content: bytes, given: str | None) -> tuple[str, str]:
    """The text and its encoding. `given` serves several files, so it does not apply to one that is plainly Unicode."""
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
        include_encodings=_UNICODE if given else None,
        no_match_encoding=None,
    )
    if not (encoding := found["encoding"] or given):
        raise InputError(f"{name} is not text: it holds zero bytes or other binary data; {SAVE_AS_UTF8}")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding; try utf-8, utf-16 or cp1256") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name} line {line}: damaged bytes, or an encoding other than {encoding}; mend the line or {SAVE_AS_UTF8}"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name} line {line}: holds zero bytes, so it is damaged or not text; {SAVE_AS_UTF8}")
    # Files that were joined carry a byte-order mark at each joint.
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").rstrip("\x1a")
    return text, codecs.lookup(encoding).name.replace("ascii", "utf-8").removesuffix("-sig")

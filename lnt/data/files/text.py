"""Detecting the encoding of a text file, and decoding it."""

import chardet

from lnt.errors import InputError
from lnt.spec.reading import setting

_WESTERN_PRIOR = 0.01
"""A table with few accented letters fits many encodings equally badly, and Windows-1252 is by far the commonest."""


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with a line feed at the end of each line, and the encoding that it was read in."""
    encoding = encoding or _detected(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        near = content[max(error.start - 20, 0) : error.end + 20].decode(encoding, "replace")
        raise InputError(
            f"line {line} has the byte 0x{content[error.start]:02X}, which is not {encoding}, near {near!r}; type that "
            f"character again, or name the file's encoding: for example, {setting('encoding', 'latin-1')}",
            ("encoding",),
        ) from None
    if "\0" in text:
        raise InputError("this is not a text file, as it holds NUL bytes; check the ending of its name", ("encoding",))
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), encoding


def _detected(content: bytes) -> str:
    guesses = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _WESTERN_PRIOR * (guess["encoding"] == "Windows-1252"))
    name = (best["encoding"] or "ascii").lower()
    return "utf-8" if name in ("ascii", "utf-8-sig") or (name[:3] != "utf" and _is_damaged_utf8(content)) else name


def _is_damaged_utf8(content: bytes) -> bool:
    """One stray byte makes chardet rule out UTF-8, and every other encoding would garble the rest of the file."""
    text = content.decode(errors="replace")
    return 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore"))

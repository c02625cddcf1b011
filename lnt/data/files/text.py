"""Detecting the encoding of a text file, and decoding it."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain

from lnt.errors import InputError
from lnt.spec.reading import setting

_SAMPLE_BYTES = 1 << 20
_WESTERN_PRIOR = 0.01
"""A table with few accented letters fits many encodings equally badly, and Windows-1252 is by far the commonest."""


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with a line feed at the end of each line, and the encoding that it was read in."""
    encoding = encoding or _detected(content)
    return "".join(decode_blocks([content], encoding)), encoding


def decode_blocks(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """The same for a file that is read a block at a time."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for count, block in enumerate(chain(blocks, [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            raise _undecodable(error, encoding, line) from None
        except UnicodeError:
            raise InputError(
                f"it has no byte order mark; {setting('encoding', f'{encoding}-le')}", ("encoding",)
            ) from None
        if "\0" in text:
            raise InputError(
                "this is not a text file, as it holds NUL bytes; check the ending of its name", ("encoding",)
            )
        if text:
            yield text if count else text.removeprefix("\ufeff")
        line += text.count("\n")


def _undecodable(error: UnicodeDecodeError, encoding: str, first_line: int) -> InputError:
    content = error.object
    line = first_line + content.count(b"\n", 0, error.start)
    near = content[max(error.start - 20, 0) : error.end + 20].decode(encoding, "replace")
    return InputError(
        f"line {line} has the byte 0x{content[error.start]:02X}, which is not {encoding}, near {near!r}; type that "
        f"character again, or name the file's encoding: for example, {setting('encoding', 'latin-1')}",
        ("encoding",),
    )


def detect_in_blocks(blocks: Iterable[bytes]) -> str:
    """The encoding of a long file. Only the lines that are not ASCII show it, wherever they are."""
    sample = unfinished = b""
    for block in blocks:
        # UTF-16 and UTF-32 have NUL bytes, and cannot be split at the byte of a line feed.
        if b"\0" in block:
            return _detected(block)
        lines, _, unfinished = (unfinished[-_SAMPLE_BYTES:] + block).rpartition(b"\n")
        if not lines.isascii():
            sample += b"".join(line + b"\n" for line in lines.split(b"\n") if not line.isascii())
        if len(sample) > _SAMPLE_BYTES:
            return _detected(sample)
    return _detected(sample + unfinished + b"\n")


def _detected(content: bytes) -> str:
    # Some encodings for Japanese and Korean use only ASCII bytes, with an escape code to change the script.
    if content.isascii() and b"\0" not in content and b"\x1b" not in content:
        return "utf-8"
    import chardet  # It is slow to import.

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

"""Putting users' text into a picture: as it was written, and no wider than its place."""

import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from lnt.report.plot import SIZE

_LATIN = ("Arial", "Liberation Sans")
_BROAD = ("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Hiragino Sans GB", "Arial Unicode MS")


@cache
def families() -> list[str]:
    """A PNG takes each letter from the first of these that has it. An SVG leaves that to its viewer."""
    installed = set(fontManager.get_font_names())
    return [*(name for name in (*_LATIN, "DejaVu Sans", *_BROAD) if name in installed), "sans-serif"]


def width_of(text: str, size: float = SIZE) -> float:
    return size * sum(map(_advance, text))


@cache
def _advance(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.1
    font = FontProperties(family=families(), size=100)
    padded, padding = (text_to_path.get_text_width_height_descent(f"|{own}|", font, False)[0] for own in (letter, ""))
    return (padded - padding) / 100


def fitted(text: str, width: float, size: float = SIZE) -> str:
    """One line that matplotlib shows literally. A long one loses its middle, as names often differ at the end."""
    # XML cannot hold control characters, and the marks of direction would turn the text around them.
    line = "".join(
        " " if letter.isspace() else letter if letter.isprintable() else "\ufffd"
        for letter in text[:100] + text[100:][-100:]
    )
    shown, kept = line, len(line)
    while kept > 1 and width_of(shown, size) > width:
        kept -= 1
        shown = f"{line[: kept - kept // 3]}…{line[len(line) - kept // 3 :]}"
    return shown.replace("$", r"\$")

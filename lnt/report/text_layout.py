"""Measuring, shortening and escaping users' text, so that it fits its place in a plot and is shown literally."""

import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from lnt.report.plot import SIZE

_LATIN_FONTS = ("Arial", "Liberation Sans")
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Hiragino Sans GB", "Arial Unicode MS")


@cache
def families() -> list[str]:
    """The fonts to use. A PNG takes each letter from the first that has it, and an SVG lets its viewer choose."""
    installed = set(fontManager.get_font_names())
    return [*(name for name in (*_LATIN_FONTS, "DejaVu Sans", *_CJK_FONTS) if name in installed), "sans-serif"]


def width_of(text: str, size: float = SIZE) -> float:
    return size * sum(map(_advance, text))


@cache
def _advance(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.1
    font = FontProperties(family=families(), size=100)
    padded, padding = (
        text_to_path.get_text_width_height_descent(f"|{middle}|", font, False)[0] for middle in (letter, "")
    )
    return (padded - padding) / 100


def fit_text(text: str, width: float, size: float = SIZE) -> str:
    """The text as one line of at most `width`, escaped for matplotlib.

    A long text loses its middle, since names often differ only at the end.
    """
    # Unprintable characters are replaced: SVG cannot hold control characters, and direction marks would reverse nearby
    # text.
    line = "".join(
        " " if letter.isspace() else letter if letter.isprintable() else "\ufffd"
        for letter in text[:100] + text[100:][-100:]
    )
    shown, kept = line, len(line)
    while kept > 1 and width_of(shown, size) > width:
        kept -= 1
        shown = f"{line[: kept - kept // 3]}…{line[len(line) - kept // 3 :]}"
    return shown.replace("$", r"\$")

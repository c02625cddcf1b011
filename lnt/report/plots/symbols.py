"""The plot of input images with the symbols that a solver layer read from them."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import plural
from lnt.report.plot import EDGE, GREEN, INK, RED, WIDTH, NoPlotError, Plot
from lnt.spec.plot_data import Reading, Symbol

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lnt.report.canvas import Canvas

_TILE, _STEP, _LINE, _HEADING = 40, 45, 64, 26
_ACROSS, _MOST_SIDE_BY_SIDE = 9, 3


def read(run: ExperimentDocuments) -> Plot:
    if not (readings := run.exhibits.readings):
        raise NoPlotError("only a solver layer reads symbols")
    caption = "Under each image is the symbol that was read. Wrong answers come first, and none is a test row."
    if any(symbol.truth for symbols in readings[0].symbols.values() for symbol in symbols):
        caption += " A misread symbol is followed by ≠ and the true one."
    alt = f"{plural(len(readings), 'row')}: " + "; ".join(
        f"{reading.answer[:40]} for {reading.label[:40]}" for reading in readings
    )
    _, columns, height = _layout(readings[0])
    lines = math.ceil(len(readings) / columns)
    return Plot("The symbols that it reads", caption, alt, partial(_draw, readings), 34 + height * lines)


def _layout(reading: Reading) -> tuple[list[tuple[int, int]], int, int]:
    """The (line, column) of each symbol of an example, how many examples fit side by side, and the height of one."""
    sizes = [len(symbols) for symbols in reading.symbols.values()]
    places, line, place = [], 0, 0
    for size in sizes:
        side = math.isqrt(size)
        across = side if side**2 == size and 2 < side <= _ACROSS else _ACROSS
        if place and place + size > across:
            line, place = line + 1, 0
        for _ in range(size):
            line, place = (line + 1, 0) if place == across else (line, place)
            places.append((line, place))
            place += 1
    wide = 1 + max(place for _, place in places)
    return places, min((_ACROSS + 1) // (wide + 1), _MOST_SIDE_BY_SIDE), _HEADING + _LINE * (line + 1)


def _draw(readings: list[Reading], canvas: "Canvas") -> None:
    places, columns, height = _layout(readings[0])
    axes = canvas.axes(left=0, right=0, bottom=0)
    axes.set(xlim=(0, WIDTH), ylim=(canvas.height, canvas.top), autoscale_on=False)
    axes.set_axis_off()
    for index, reading in enumerate(readings):
        x, y = EDGE + index % columns * WIDTH / columns, canvas.top + index // columns * height
        room = WIDTH / columns - 32
        if reading.answer == reading.label:
            canvas.text(x, y + 8, f"✓ {canvas.fit_text(reading.answer, room)}", color=GREEN)
        else:
            answer, label = (canvas.fit_text(text, 0.46 * room - 10) for text in (reading.answer, reading.label))
            canvas.text(x, y + 8, f"✕ {answer}, not {label}", color=RED)
        symbols = (symbol for group in reading.symbols.values() for symbol in group)
        for symbol, (line, place) in zip(symbols, places, strict=True):
            _tile(canvas, axes, symbol, x + place * _STEP, y + 20 + line * _LINE)


def _tile(canvas: "Canvas", axes: "Axes", symbol: Symbol, x: float, y: float) -> None:
    pixels = np.broadcast_to(np.frombuffer(symbol.pixels, np.uint8).reshape(symbol.shape), (*symbol.shape[:2], 3))
    axes.imshow(pixels, extent=(x, x + _TILE, y + _TILE, y), aspect="auto", interpolation="none")
    misread = symbol.truth not in (None, symbol.read)
    text = canvas.fit_text(f"{symbol.read}≠{symbol.truth}" if misread else symbol.read, _STEP)
    canvas.text(x + _TILE / 2, y + _TILE + 10, text, ha="center", color=RED if misread else INK, weight="bold")

"""Shares as a table of shaded cells."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.report.plot import EDGE, INK, SMALL, WIDTH, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lnt.report.canvas import Canvas

_SLANT: Look = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_ALL_NAMED, _SCALE = 12, 66


class Side(NamedTuple):
    title: str
    labels: Sequence[str]


def shaded(
    canvas: "Canvas",
    shares: NDArray[np.float64],
    down: Side,
    across: Side,
    span: tuple[float, float],
    worded: Callable[[int, int], str],
) -> "Axes":
    """Each cell says its value, unless cells are so small that a scale must do."""
    (rows, columns), names = shares.shape, [canvas.fitted(label, 104, SMALL) for label in down.labels]
    left = 36 + max(canvas.width_of(name, SMALL) for name in names)
    wide = (WIDTH - left - EDGE) / columns
    widest = max(canvas.width_of(canvas.fitted(label, WIDTH), SMALL) for label in across.labels) + 4
    slanted = columns <= _ALL_NAMED and wide < min(widest, 90)
    bottom = 42 + slanted * 0.7 * min(widest, 80)
    tall = (canvas.height - canvas.top - bottom) / rows
    words = {cell: worded(*cell) for cell in np.ndindex(rows, columns)} if wide > 18 and tall > 14 else {}
    if any(canvas.width_of(word.partition("\n")[0], SMALL) + 1 > wide for word in words.values()):
        words = {}

    axes = canvas.axes(left, EDGE if words else _SCALE, bottom)
    axes.set(xlabel=canvas.fitted(across.title, 260, SMALL), ylabel=canvas.fitted(down.title, tall * rows, SMALL))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    look: Look = {"edgecolors": "white"} if words else {"rasterized": True}
    cells = axes.pcolormesh(shares, cmap=canvas.shades, vmin=span[0], vmax=span[1], **look)
    axes.invert_yaxis()
    every = math.ceil(15 / tall)
    axes.set_yticks(np.arange(0.5, rows, every), names[::every])
    every = 1 if columns <= _ALL_NAMED else math.ceil(1.5 * widest / wide)
    names = [canvas.fitted(label, 80 if slanted else wide * every - 4, SMALL) for label in across.labels[::every]]
    axes.set_xticks(np.arange(0.5, columns, every), names, **_SLANT if slanted else {})

    for (row, column), word in words.items():
        colour = "white" if shares[row, column] > 0.3 * span[0] + 0.7 * span[1] else INK
        axes.text(column + 0.5, row + 0.5, word, ha="center", va="center", size=SMALL + 2 * (wide > 70), color=colour)
    if not words:
        scale = canvas.figure.colorbar(cells, canvas.axes(WIDTH - _SCALE + 8, _SCALE - 18, bottom))
        canvas.scale(scale.long_axis, "share")
    return axes

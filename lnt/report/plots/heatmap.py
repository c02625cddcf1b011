"""Drawing a heat map, for the confusion matrix and for sweeps."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lnt.report.plot import EDGE, INK, SMALL, WIDTH, Style, Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lnt.report.canvas import Canvas

_SLANT: Style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_MOST_LABELLED_COLUMNS, _COLORBAR_WIDTH = 12, 66


class HeatmapAxis(NamedTuple):
    title: str
    labels: Sequence[str]


def draw_heatmap(
    canvas: "Canvas",
    shares: NDArray[np.float64],
    down: HeatmapAxis,
    across: HeatmapAxis,
    span: tuple[float, float],
    format_value: Callable[[int, int], str],
    unit: Unit = "share",
) -> "Axes":
    """Draw the heat map. Each cell shows its value, or there is a colour bar if the cells are too small for text."""
    (rows, columns), names = shares.shape, [canvas.fit_text(label, 104, SMALL) for label in down.labels]
    left = 36 + max(canvas.width_of(name, SMALL) for name in names)
    wide = (WIDTH - left - EDGE) / columns
    widest = max(canvas.width_of(canvas.fit_text(label, WIDTH), SMALL) for label in across.labels) + 4
    slanted = columns <= _MOST_LABELLED_COLUMNS and wide < min(widest, 90)
    bottom = 42 + slanted * 0.7 * min(widest, 80)
    tall = (canvas.height - canvas.top - bottom) / rows
    words = {cell: format_value(*cell) for cell in np.ndindex(rows, columns)} if wide > 18 and tall > 14 else {}
    if any(canvas.width_of(word.partition("\n")[0], SMALL) + 1 > wide for word in words.values()):
        words = {}

    axes = canvas.axes(left, EDGE if words else _COLORBAR_WIDTH, bottom)
    axes.set(xlabel=canvas.fit_text(across.title, 260, SMALL), ylabel=canvas.fit_text(down.title, tall * rows, SMALL))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    style: Style = {"edgecolors": "white"} if words else {"rasterized": True}
    cells = axes.pcolormesh(shares, cmap=canvas.colormap, vmin=span[0], vmax=span[1], **style)
    axes.invert_yaxis()
    every = math.ceil(15 / tall)
    axes.set_yticks(np.arange(0.5, rows, every), names[::every])
    every = 1 if columns <= _MOST_LABELLED_COLUMNS else math.ceil(1.5 * widest / wide)
    names = [canvas.fit_text(label, 80 if slanted else wide * every - 4, SMALL) for label in across.labels[::every]]
    axes.set_xticks(np.arange(0.5, columns, every), names, **_SLANT if slanted else {})

    for (row, column), word in words.items():
        colour = "white" if shares[row, column] > 0.3 * span[0] + 0.7 * span[1] else INK
        axes.text(column + 0.5, row + 0.5, word, ha="center", va="center", size=SMALL + 2 * (wide > 70), color=colour)
    if not words:
        scale = canvas.figure.colorbar(cells, canvas.axes(WIDTH - _COLORBAR_WIDTH + 8, _COLORBAR_WIDTH - 18, bottom))
        canvas.scale(scale.long_axis, unit)
    return axes

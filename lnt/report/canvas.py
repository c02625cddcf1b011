"""Drawing plots with matplotlib. Margins are set by hand, since automatic layout would take longer than drawing."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from lnt.report.plot import EDGE, FAINT, INK, MUTED, SIZE, SMALL, SVG_ID, WIDTH, Plot, Style, Unit
from lnt.report.text_layout import families, fit_text, width_of

_LINE = 19
_STYLE = {
    "font.size": SIZE,
    "text.color": INK,
    "axes.edgecolor": "#8a94a6",
    "axes.labelcolor": MUTED,
    "axes.labelsize": SMALL,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "lines.linewidth": 2,
    "lines.markersize": 7,
    "lines.markeredgewidth": 1.4,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [("labelsize", SMALL), ("color", MUTED)]},
    "svg.fonttype": "none",
    "svg.hashsalt": "lnt",
}
_STYLING = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    """Apply lnt's style under a lock, and then restore the user's, since matplotlib's settings are global."""
    with (
        _STYLING,
        matplotlib.style.context(["default", _STYLE, {"font.family": families()}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class PlotFigure(Figure):
    """A matplotlib figure that can be saved in lnt's style, and that notebooks display."""

    def encoded(self, format: Literal["svg", "png"]) -> bytes:
        """The figure as an image file. The bytes are repeatable, and a PNG has twice the SVG's resolution."""
        with _styled():
            metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"] if format == "svg" else ["Software"])
            self.savefig(content := io.BytesIO(), format=format, dpi=144, metadata=metadata)
        return content.getvalue()

    def _repr_svg_(self) -> str:
        """Display the figure in a notebook, which would otherwise happen only after pyplot has been used."""
        return self.encoded("svg").decode()


def figure(plot: Plot) -> PlotFigure:
    with _styled():
        canvas = Canvas(plot.title, plot.height)
        plot.draw(canvas)
    return canvas.figure


class Canvas:
    """A figure that is laid out from the top: title, legend, axes. Pass any text from a user through `fit_text`."""

    fit_text, width_of = staticmethod(fit_text), staticmethod(width_of)
    colormap = LinearSegmentedColormap.from_list("shades", ["#eef3fb", "#8fb1e4", "#0f3f8c"])

    def __init__(self, title: str, height: int) -> None:
        self.figure, self.height = PlotFigure((WIDTH / 72, height / 72), gid=SVG_ID), height
        self.text(EDGE, 14, fit_text(title, 0.84 * WIDTH), weight="bold", size=14)
        self.top = 34

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Write text at a position in pixels from the top left."""
        self.figure.text(x / WIDTH, 1 - y / self.height, text, va="center_baseline", **style)

    def legend(self, entries: Sequence[tuple[str, Style]]) -> None:
        x = EDGE
        for label, style in entries:
            shown, sample = fit_text(label, 165, SMALL), 12 if style["linestyle"] == "none" else 26
            needed = sample + 6 + round(width_of(shown, SMALL))
            if x + needed > WIDTH:
                x, self.top = EDGE, self.top + _LINE
            along = [(x + step * sample / 2) / WIDTH for step in range(3)]
            self.figure.add_artist(Line2D(along, [1 - (self.top + 4) / self.height] * 3, markevery=[1], **style))
            self.text(x + sample + 6, self.top + 4, shown, size=SMALL)
            x += needed + 16
        self.top += _LINE + 4

    def axes(self, left: float = 58, right: float = 14, bottom: float = 46) -> Axes:
        height = self.height - self.top - bottom
        return self.figure.add_axes(
            (left / WIDTH, bottom / self.height, 1 - (left + right) / WIDTH, height / self.height)
        )

    def chart(self, x: str, y: str, x_unit: Unit = "number", y_unit: Unit = "share") -> Axes:
        axes = self.axes(left=66)
        axes.set(xlabel=fit_text(x, 330, SMALL), ylabel=y)
        axes.grid(axis="y")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        self.scale(axes.xaxis, x_unit)
        self.scale(axes.yaxis, y_unit)
        return axes

    def scale(self, axis: Any, unit: Unit, ticks: int = 5) -> None:
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=unit == "count"))
        axis.set_major_formatter(lambda value, _: _tick(round(value, 12), unit).replace("-", "\u2212"))

    def widen_range(self, axes: Axes, span: float) -> None:
        """Widen the y axis to at least `span`, so that noise in a score does not look like a real difference."""
        low, high = axes.get_ylim()
        if high - low < span:
            top = min((low + high + span) / 2, max(high, 1 + span / 20))
            axes.set_ylim(top - span, top)

    def area(self, axes: Axes, outlines: Sequence[Sequence[tuple[float, float]]], **style: Any) -> None:
        shape = Path.make_compound_path(*(Path(outline, closed=True) for outline in outlines))
        axes.add_artist(PathPatch(shape, transform=axes.transAxes, **style))


def _tick(value: float, unit: Unit) -> str:
    match unit:
        case "share":
            return f"{100 * abs(value):g}%" if 0 <= value <= 1 else ""
        case "gain":
            return f"{100 * value:+g}" if value else "0"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e8 and not value % 1 else f"{value or 0:.7g}"

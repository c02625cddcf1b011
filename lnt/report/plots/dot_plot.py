"""Drawing a dot plot: one row for each item, with its name on the left, a dot, and its value on the right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from lnt.report.formatting import times
from lnt.report.plot import BASELINE, EDGE, INK, MODEL, MUTED, WIDTH, Style, restyled
from lnt.spec.metric_info import METRIC_INFO, MetricInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lnt.report.canvas import Canvas

_ROW, _FRAME, _LEGEND, _BOTTOM = 26, 84, 23, 46


@dataclass(frozen=True)
class Dot:
    label: str
    value: float | None
    style: Style
    bounds: tuple[float, float] | None = None
    baseline: float | None = None
    text: str | None = None
    """What to write in place of the value."""


@dataclass(frozen=True)
class Dots:
    rows: Sequence[Dot]
    axis: str
    unit: Literal["share", "gain", "number"] = "share"
    """A share is shown in percent, a gain in points, and a number as a factor."""
    legend: Sequence[tuple[str, Style]] = ()
    metric: MetricInfo = METRIC_INFO["accuracy"]
    """If it is a loss, scores and gains are shown in nats."""

    @property
    def height(self) -> int:
        return _FRAME + _ROW * len(self.rows) + _LEGEND * bool(self.legend)

    @property
    def alt(self) -> str:
        return "; ".join(f"{dot.label}: {self._format(dot)}" for dot in self.rows)

    def _format(self, dot: Dot) -> str:
        formats: dict[str, Callable[[float | None], str | None]] = {
            "share": self.metric.format,
            "gain": self.metric.format_gain,
            "number": times,
        }
        return dot.text or formats[self.unit](dot.value) or "unknown"

    def draw(self, canvas: "Canvas") -> "Axes":
        """Row 0 is at the top."""
        if self.legend:
            canvas.legend([(label, restyled(style, linestyle="none")) for label, style in self.legend])
        labels = [canvas.fit_text(dot.label, 156) for dot in self.rows]
        axes = canvas.axes(left=EDGE + max(map(canvas.width_of, labels)) + 16, right=66, bottom=_BOTTOM)
        axes.set(ylim=(len(labels) - 0.5, -0.5), yticks=[], xlabel=self.axis, xmargin=0.08)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        canvas.scale(axes.xaxis, "number" if self.metric.is_loss else self.unit, ticks=4)
        step = (canvas.height - canvas.top - _BOTTOM) / len(labels)
        for row, (dot, label) in enumerate(zip(self.rows, labels, strict=True)):
            y = canvas.top + step * (row + 0.5)
            canvas.text(EDGE, y, label)
            canvas.text(WIDTH - EDGE, y, self._format(dot), ha="right", color=MUTED if dot.value is None else INK)
            if dot.value is not None:
                _draw(axes, dot, dot.value, row)
        return axes


MODEL_AND_BASELINE_LEGEND = [("Model", MODEL), ("Baseline", BASELINE)]


def _draw(axes: "Axes", dot: Dot, value: float, row: int) -> None:
    if dot.bounds:
        axes.plot(dot.bounds, [row, row], color=dot.style["color"], alpha=0.5, linewidth=3, solid_capstyle="butt")
    if dot.baseline is not None:
        style = restyled(BASELINE, linestyle="-", linewidth=1, markersize=10, markeredgewidth=1, markevery=[0])
        axes.plot([dot.baseline, value], [row, row], clip_on=False, **style)
    axes.plot(value, row, clip_on=False, **dot.style)

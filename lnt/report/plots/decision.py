"""The precision-recall curves, with the point that the decision chooses on each."""

from typing import TYPE_CHECKING

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import flags_and_misses
from lnt.report.plot import INK, SERIES, NoPlotError, Plot, Style, restyled

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

_MOST_CURVES = 4
_CHOSEN: Style = {
    "color": INK,
    "marker": "o",
    "linestyle": "none",
    "markersize": 13,
    "markerfacecolor": "none",
    "markeredgewidth": 2,
}


def precision_recall(run: ExperimentDocuments) -> Plot:
    if not (curves := run.metrics.precision_recall):
        raise NoPlotError("this experiment kept no probabilities of classes on validation rows")
    # More curves could not be told apart.
    curves, count = curves[:_MOST_CURVES], len(curves)
    styles = [restyled(style, markersize=4, linewidth=1.6) for style in SERIES]

    def draw(canvas: "Canvas") -> None:
        canvas.legend([*zip((curve.name for curve in curves), styles, strict=False), ("The decision", _CHOSEN)])
        axes = canvas.chart("Recall", "Precision", x_unit="share")
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
        for curve, style in zip(curves, styles, strict=False):
            axes.plot(
                [point.recall for point in curve.points], [point.precision or 0 for point in curve.points], **style
            )
            axes.plot(curve.chosen.recall, curve.chosen.precision or 0, clip_on=False, **_CHOSEN)

    caption = "On validation or out-of-fold rows, never test rows. A lower threshold moves the decision to the right."
    if len(curves) < count:
        caption += f" These are {len(curves)} of the {count} classes: those with a threshold of yours, then the rarest."
    alt = " ".join(f"The decision {flags_and_misses(curve, curve.chosen)}." for curve in curves)
    return Plot("Precision and recall", caption, alt, draw, 300)

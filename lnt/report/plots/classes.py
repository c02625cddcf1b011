"""The confusion matrix and the calibration plot."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import percent, plural
from lnt.report.plot import BASELINE, MODEL, NoPlotError, Plot, restyled
from lnt.report.plots.heatmap import HeatmapAxis, draw_heatmap
from lnt.spec.metrics import CalibrationBin

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

_MOST_CLASSES = 10
_HEIGHT = 340


def confusion(run: ExperimentDocuments) -> Plot:
    metrics = run.metrics
    if run.multi_label:
        raise NoPlotError("a confusion matrix needs one label a row; see each class's precision and recall")
    if not (metrics.confusion and metrics.classes):
        raise NoPlotError("the outputs are not classes")
    counts, names = np.array(metrics.confusion), [figures.name for figures in metrics.classes]
    errors, totals = counts * ~np.eye(len(counts), dtype=bool), counts.sum(axis=1, keepdims=True)
    shown = np.sort(np.lexsort([-totals[:, 0], -errors.sum(axis=0) - errors.sum(axis=1)])[:_MOST_CLASSES])
    rows = columns = [names[index] for index in shown]
    cells = counts[np.ix_(shown, shown)]
    caption = (
        f"The share of each true class that was predicted as each class, on {run.evaluation_rows}, over all seeds."
    )
    if len(shown) < len(names):
        cells, columns = np.hstack([cells, totals[shown] - cells.sum(axis=1, keepdims=True)]), [*rows, "(other)"]
        caption += f" These are the {len(shown)} of {len(names)} classes with the most errors."
    shares = cells / np.where(totals[shown], totals[shown], np.nan)
    true, predicted = np.unravel_index(errors.argmax(), errors.shape)
    alt = f"The commonest error takes {names[true]} for {names[predicted]}." if errors.any() else "There are no errors."

    def draw(canvas: "Canvas") -> None:
        def format_value(row: int, column: int) -> str:
            share, count = shares[row, column], cells[row, column]
            if len(shown) <= 4:
                return "no rows" if np.isnan(share) else f"{share:.1%}\n{count:,}"
            return "" if not count else "<1" if share < 0.005 else f"{100 * share:.0f}"

        draw_heatmap(
            canvas,
            shares,
            HeatmapAxis("True class", rows),
            HeatmapAxis("Predicted class", columns),
            (0, 1),
            format_value,
        )

    return Plot("Confusion matrix" + ", in %" * (len(shown) > 4), caption, alt, draw, _HEIGHT + 60 * (len(shown) > 6))


def calibration(run: ExperimentDocuments) -> Plot:
    if not (bins := run.metrics.calibration):
        raise NoPlotError("this kind of experiment reports no confidence")
    gap = f"Confidence and accuracy differ by {percent(run.metrics.calibration_error)} on average."
    caption = f"Below the dashed line the model is overconfident. A larger point has more rows. {gap}"
    caption += " Each class of each row counts as one answer, yes or no." * run.multi_label
    return Plot("Calibration", caption, f"{gap} There are {plural(len(bins), 'bin')}.", partial(_curve, bins), _HEIGHT)


def _curve(bins: list[CalibrationBin], canvas: "Canvas") -> None:
    confidence, accuracy, rows = np.array([[bin.confidence, bin.accuracy, bin.rows] for bin in bins]).T
    low = min(np.floor(10 * confidence.min()), 8) / 10
    canvas.legend([("Model", MODEL), ("Perfect", BASELINE | {"marker": ""})])
    axes = canvas.chart("Confidence", "Accuracy", x_unit="share")
    axes.plot([low, 1], [low, 1], **restyled(BASELINE, marker="", linewidth=1.4))
    axes.plot(confidence, accuracy, **restyled(MODEL, marker=""))
    axes.scatter(confidence, accuracy, 40 + 220 * rows / rows.sum(), MODEL["color"], edgecolors="white", zorder=3)

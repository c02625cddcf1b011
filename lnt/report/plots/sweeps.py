"""Plots of a sweep: a heat map, and a curve for each setting. They show validation scores, never test scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lnt.report.plot import BASELINE, MODEL, SERIES, NoPlotError, Plot, restyled, unit_of
from lnt.report.plots.dot_plot import MODEL_AND_BASELINE_LEGEND, Dot, Dots
from lnt.report.plots.grid import Grid
from lnt.report.plots.heatmap import HeatmapAxis, draw_heatmap

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas


def heat_map(grid: Grid) -> Plot:
    if len(axes := grid.by_influence()[:2]) < 2:
        raise NoPlotError("a heat map needs two paths with several values each")
    # The vertical axis has more room for labels, so it takes the setting that has names, or else more values.
    down, across = sorted(axes, key=lambda axis: (axis.numeric, -len(axis.values), grid.axes.index(axis)))
    rows, columns = grid.shown(down), grid.shown(across)
    scores, failed = (grid.best(array, down, across)[np.ix_(rows, columns)] for array in (grid.model, grid.failed))

    def draw(canvas: "Canvas") -> None:
        def format_value(row: int, column: int) -> str:
            score = scores[row, column]
            if np.isnan(score):
                return "✕" if failed[row, column] == 1 else ""
            return str(grid.metric.format(score)).removesuffix("%")

        sides = [
            HeatmapAxis(axis.title, [axis.labels[at] for at in shown])
            for axis, shown in ((down, rows), (across, columns))
        ]
        # The colour scale spans at least two points, so that noise does not look like a real difference.
        span = min(np.nanmin(scores), np.nanmax(scores) - 0.02), np.nanmax(scores)
        y, x = np.unravel_index(np.nanargmax(grid.metric.sign * scores), scores.shape)
        axes = draw_heatmap(canvas, scores, sides[0], sides[1], span, format_value, unit_of(grid.metric))
        frame = [x, x + 1, x + 1, x, x], [y, y, y + 1, y + 1, y]
        axes.plot(*frame, color="#f0a020", linewidth=2.5, clip_on=False, scalex=False, scaley=False)

    opening = f"A {'fainter' if grid.metric.is_loss else 'stronger'} shade is better, and the best is outlined."
    if np.isnan(scores).any():
        opening += " A cell with no shade has no result, and ✕ marks a failure."
    height = min(max(280, 130 + 28 * len(rows)), 480)
    return Plot(
        grid.title + ", in %" * (not grid.metric.is_loss),
        grid.caption(opening, down, across),
        grid.alt(down, across),
        draw,
        height,
    )


def curve(grid: Grid, path: str) -> Plot:
    ranked = grid.by_influence()
    if not (axis := next((axis for axis in ranked if axis.path == path), None)):
        raise NoPlotError(f"the grid has only one value for {path!r}")
    title, shown = f"Over {axis.title}", grid.shown(axis)
    model, baseline = (grid.best(scores, axis)[shown] for scores in (grid.model, grid.baseline))
    if not axis.numeric:
        scores = zip(shown, _known(model), _known(baseline), strict=True)
        rows = [Dot(axis.labels[at], score, MODEL, baseline=plain) for at, score, plain in scores]
        dots = Dots(rows, grid.title, metric=grid.metric, legend=MODEL_AND_BASELINE_LEGEND)
        caption = grid.caption("A line runs from the baseline to the model.", axis)
        return Plot(title, caption, grid.alt(axis), dots.draw, dots.height)

    split = [other for other in ranked if other is not axis and len(other.values) < len(SERIES)][:1]
    lines = [("Model", MODEL, model)]
    for other in split:
        labels = [f"{other.title} {label}" if other.numeric else label for label in other.labels]
        lines = [*zip(labels, SERIES, grid.best(grid.model, other, axis), strict=False)]
    if not np.isnan(baseline).all():
        lines.append(("Best baseline" if len(ranked) > 1 else "Baseline", BASELINE, baseline))

    def draw(canvas: "Canvas") -> None:
        canvas.legend([(label, style) for label, style, _ in lines])
        axes = canvas.chart(axis.title, grid.title, y_unit=unit_of(grid.metric))
        few = len(axis.values) <= 8
        for _, style, scores in lines:
            places = range(len(scores)) if few else axis.values
            axes.plot(places, scores, **restyled(style, linewidth=1.6, markersize=6 if len(scores) < 30 else 2))
        canvas.widen_range(axes, 0.02)
        if few:
            axes.set_xlim(-0.3, len(axis.values) - 0.7)
            axes.set_xticks(
                range(len(axis.values)), [canvas.fit_text(label, 330 / len(axis.values), 12) for label in axis.labels]
            )
        elif 0 < 100 * axis.values[0] <= axis.values[-1] and np.median(axis.values) < axis.values[-1] / 4:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")

    opening = "Means over seeds." + " A gap is a point with no result." * any(
        np.isnan(line).any() for *_, line in lines
    )
    return Plot(title, grid.caption(opening, axis, *split), grid.alt(axis), draw, 320)


def _known(scores: Sequence[float] | NDArray[np.float64]) -> list[float | None]:
    return [None if np.isnan(score) else float(score) for score in scores]

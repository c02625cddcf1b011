"""Plots of scores and of the gain over the baseline, with confidence intervals."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from lnt.report.documents import ComparisonDocuments, ExperimentDocuments
from lnt.report.formatting import percent
from lnt.report.plot import BASELINE, GREEN, INK, MODEL, MUTED, OTHER, RED, RULES, NoPlotError, Plot, Style, unit_of
from lnt.report.plots.dot_plot import Dot, Dots
from lnt.spec.comparison import Paired
from lnt.spec.metric_info import METRIC_INFO, MetricInfo
from lnt.spec.metrics import Bounds, Figures, Verdict

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

PREDICTORS: dict[str, tuple[str, Style]] = {
    "model_accuracy": ("Model", MODEL),
    "baseline_accuracy": ("Baseline", BASELINE),
    "all_columns_accuracy": ("All columns", OTHER),
    "teacher_accuracy": ("Teacher", OTHER),
    "rule_accuracy": ("Rules", RULES),
    "majority_vote_accuracy": ("Majority vote", RULES | {"markerfacecolor": "white"}),
}
_SEED: Style = {"color": MUTED, "marker": "o", "linestyle": "none", "markerfacecolor": "none", "markeredgewidth": 1}
_HEIGHT = 230


def verdict(run: ExperimentDocuments) -> Plot:
    if not (found := run.metrics.verdict):
        raise NoPlotError("there is no verdict, as no baseline was trained")
    sign = run.metric.sign
    by_seed = [
        sign * (seed["model_score"] - seed["baseline_score"])
        for seed in run.metrics.seeds or []
        if seed.model_score is not None
    ]
    return Plot(
        title="What the rules changed",
        caption=f"The model against the baseline, on {run.evaluation_rows}. A bar across zero is inconclusive.",
        alt=found.summary,
        draw=lambda canvas: _gain(canvas, found, run.metric, ("rules hurt", "rules helped"), by_seed),
        height=_HEIGHT,
    )


def paired_gain(pair: ComparisonDocuments) -> Plot:
    if not (paired := pair.comparison.paired):
        raise NoPlotError(pair.comparison.summary)
    return Plot(
        title="From the first to the second",
        caption="The second model against the first, on the same rows. A bar across zero is inconclusive.",
        alt=pair.comparison.summary,
        draw=lambda canvas: _gain(
            canvas, paired, METRIC_INFO[paired.metric], ("first is better", "second is better"), []
        ),
        height=_HEIGHT,
    )


def _gain(
    canvas: "Canvas", found: Verdict | Paired, metric: MetricInfo, sides: Sequence[str], seeds: list[float]
) -> None:
    colour = {"helped": GREEN, "hurt": RED, "inconclusive": MUTED}[found.outcome]
    limit = 1.25 * max(abs(found.low), abs(found.high), *map(abs, seeds), 0.005)
    if len(seeds) > 1:
        canvas.legend([("Mean", {"color": colour, "marker": "o", "linestyle": "-"}), ("Each seed", _SEED)])
    axes = canvas.axes(left=22, right=22)
    label = f"Gain in {metric.title}, in {metric.gain_unit}, with its 95% interval"
    axes.set(xlim=(-limit, limit), ylim=(0, 1), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    canvas.scale(axes.xaxis, unit_of(metric, gains=True), ticks=7)
    axes.axvspan(-limit, 0, color="#f5f6f9", linewidth=0)
    axes.axvline(0, color=INK, linewidth=1)
    axes.text(-0.04 * limit, 0.9, f"← {sides[0]}", ha="right", va="center", color=MUTED)
    axes.text(0.04 * limit, 0.9, f"{sides[1]} →", va="center", color=MUTED)
    axes.plot([found.low, found.high], [0.38, 0.38], color=colour, alpha=0.45, linewidth=9, solid_capstyle="butt")
    axes.plot(found.gain, 0.38, "o", color=colour, markersize=13)
    backing = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.15"}
    axes.text(
        found.gain,
        0.53,
        str(metric.format_gain(found.gain)),
        ha="center",
        size=17,
        weight="bold",
        color=colour,
        bbox=backing,
    )
    if len(seeds) > 1:
        axes.plot(seeds, [0.13] * len(seeds), **_SEED)


def accuracies(run: ExperimentDocuments) -> Plot:
    metrics = run.metrics
    dots = [
        _dot(metrics, metrics.intervals, name, *look) for name, look in PREDICTORS.items() if metrics[name] is not None
    ]
    caption = "Means over seeds, with 95% intervals. Even where bars overlap, the row-by-row gain can be clear."
    if 0 < (metrics.rule_coverage or 0) < 1:
        caption += f" The rules are evaluated only on the {percent(metrics.rule_coverage)} of rows where they fire."
    if run.multi_label and metrics.rule_coverage:
        caption += " Rules count as right if all that they say is right, which is easier than an exact match."
    return _plot(f"{run.accuracy.heading} on {run.evaluation_rows}", caption, dots, run.accuracy)


def compared_accuracies(pair: ComparisonDocuments) -> Plot:
    if not pair.comparison.same_rows:
        raise NoPlotError("the two were evaluated on different rows")
    sides = {"First": pair.comparison.first, "Second": pair.comparison.second}
    # Scores in two different metrics cannot share an axis, whereas every experiment has an accuracy.
    metrics = {side.metric for side in sides.values() if side.metric}
    metric, figure = (
        (METRIC_INFO[metrics.pop()], "score") if len(metrics) == 1 else (METRIC_INFO["accuracy"], "accuracy")
    )
    dots = [
        _dot(side, side.intervals, f"{name}_{figure}", f"{title} {name}", style)
        for name, style in (("model", MODEL), ("baseline", BASELINE))
        for title, side in sides.items()
    ]
    if all(dot.value is None for dot in dots):
        raise NoPlotError("neither experiment has succeeded")
    return _plot(f"{metric.heading} of each", "On the same test or out-of-fold rows, with 95% intervals.", dots, metric)


def _dot(figures: Figures, intervals: Mapping[str, Bounds] | None, name: str, label: str, style: Style) -> Dot:
    bounds = (intervals or {}).get(name)
    return Dot(label, figures[name], style, (bounds.low, bounds.high) if bounds else None)


def _plot(title: str, caption: str, rows: list[Dot], metric: MetricInfo) -> Plot:
    if all(row.value is None for row in rows):
        raise NoPlotError("the model was not evaluated on any labeled row")
    dots = Dots(rows, metric.heading, metric=metric)
    return Plot(title, caption, dots.alt, dots.draw, max(dots.height, _HEIGHT))

"""Line plots: scores and loss by epoch, and the results of the sensitivity and label-share diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lnt.report.documents import ComparisonDocuments, ExperimentDocuments
from lnt.report.plot import BASELINE, INK, MODEL, OTHER, RULES, NoPlotError, Plot, Style, Unit, unit_of
from lnt.spec.metric_info import MetricInfo
from lnt.spec.metrics import CurvePoint, Epoch, Sensitivity

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

_FEW, _LEAST_SPAN = 12, 0.05


@dataclass(frozen=True)
class Curve:
    label: str
    style: Style
    points: list[tuple[float, float]]


def learning(run: ExperimentDocuments) -> Plot:
    has_scores = any("model_score" in epoch for epoch in run.history)
    metric, figure = (run.metric, "score") if has_scores else (run.accuracy, "accuracy")
    curves = [
        _curve("Model", MODEL, run.history, f"model_{figure}"),
        _curve("Baseline", BASELINE, run.history, f"baseline_{figure}"),
        _curve("Model, on its training rows", OTHER, run.history, "training_accuracy"),
    ]
    caption = f"{'On validation or out-of-fold rows, as' if curves[0].points else 'As'} a mean over seeds."
    return _over_epochs(f"{metric.heading} in training", caption, curves, metric.heading, unit_of(metric))


def loss(run: ExperimentDocuments) -> Plot:
    curves = [
        _curve("Against the labels", MODEL, run.history, "supervised_loss"),
        _curve("Against the teacher", RULES, run.history, "distill_loss"),
    ]
    caption = "The loss of the model with rules, as a mean over seeds."
    if run.spec.kind == "feature_selection":
        caption += " The selector trains first. The jump is where the predictor starts on the chosen columns."
    return _over_epochs("Loss in training", caption, curves, "Loss", "number")


def compared_learning(pair: ComparisonDocuments) -> Plot:
    if not pair.comparison.same_rows:
        raise NoPlotError("the two were evaluated on different rows")
    sides = zip(("First", "Second"), (RULES, MODEL), pair.histories, strict=True)
    curves = [_curve(*side, "model_accuracy") for side in sides]
    caption = "Each model on its own validation or out-of-fold rows."
    return _over_epochs("Accuracy in training", caption, curves, "Accuracy", "share")


def _curve(label: str, style: Style, history: Sequence[Epoch], field: str) -> Curve:
    values = ((epoch["epoch"], dict(epoch).get(field)) for epoch in history)
    return Curve(label, style, [(epoch, value) for epoch, value in values if isinstance(value, float)])


def _over_epochs(title: str, caption: str, curves: list[Curve], y: str, unit: Unit) -> Plot:
    if not (curves := [curve for curve in curves if curve.points]):
        raise NoPlotError("no epoch has been measured")

    def draw(canvas: "Canvas") -> None:
        marked = [
            Curve(c.label, c.style | {"marker": ""} if len(c.points) > _FEW else c.style, c.points) for c in curves
        ]
        canvas.legend([(curve.label, curve.style) for curve in marked])
        axes = canvas.chart("Epoch", y, "count", unit)
        for curve in reversed(marked):
            axes.plot(*zip(*curve.points, strict=True), **curve.style)
        axes.set_xlim(0, 1.04 * max(2, *(curve.points[-1][0] for curve in curves)))
        if unit == "number":
            axes.set_ylim(0, 1.06 * max(value for curve in curves for _, value in curve.points) or 1)
        else:
            canvas.widen_range(axes, _LEAST_SPAN)

    ends = ((curve.label, *curve.points[-1]) for curve in curves)
    alt = "; ".join(f"{label}: {last:{'.1%' if unit == 'share' else '.3g'}} at epoch {at}" for label, at, last in ends)
    return Plot(title, caption, alt, draw)


def strength(run: ExperimentDocuments) -> Plot:
    curve = _sensitivity(run).strength

    def draw(canvas: "Canvas") -> None:
        # Each strength is twice the one before, so even spacing gives a logarithmic axis.
        axes = canvas.chart("Rule strength", f"Validation {run.metric.title}", y_unit=unit_of(run.metric))
        axes.plot([point.score for point in curve], **MODEL)
        axes.set_xticks(range(len(curve)), [f"{point.value:g}" for point in curve])
        canvas.widen_range(axes, _LEAST_SPAN)

    caption = "At 0 the rules are ignored. A curve that worsens to the right means that a lower strength is better."
    return Plot(f"{run.metric.heading} at each rule strength", caption, _alt(curve, "g", run.metric), draw)


def corruption(run: ExperimentDocuments) -> Plot:
    curve = _sensitivity(run).corruption

    def draw(canvas: "Canvas") -> None:
        axes = canvas.chart(
            "Rules made to name another class",
            f"Validation {run.metric.title}",
            y_unit=unit_of(run.metric),
            x_unit="share",
        )
        axes.plot([point.value for point in curve], [point.score for point in curve], **MODEL)
        canvas.widen_range(axes, _LEAST_SPAN)

    caption = "The flatter the curve, the less a wrong rule can cost. Each point is a mean of three draws."
    return Plot("If some rules were wrong", caption, _alt(curve, ".0%", run.metric), draw)


def _sensitivity(run: ExperimentDocuments) -> Sensitivity:
    if run.spec.kind != "distill":
        raise NoPlotError("only rule distillation has sensitivity curves")
    if not run.metrics.sensitivity:
        raise NoPlotError('sensitivity was not measured; rerun with "diagnostics": ["sensitivity"]')
    return run.metrics.sensitivity


def _alt(curve: list[CurvePoint], form: str, metric: MetricInfo) -> str:
    return "; ".join(f"{metric.format(point.score)} at {point.value:{form}}" for point in curve)


def shares(run: ExperimentDocuments) -> Plot:
    if not (curve := run.metrics.shares):
        raise NoPlotError('only a logic layer with "diagnostics": ["shares"] trains on shares of the labels')
    metric = run.metric

    def draw(canvas: "Canvas") -> None:
        axes = canvas.chart(
            "Share of the labels", f"Gain in {metric.title}, in {metric.gain_unit}", y_unit=unit_of(metric, gains=True)
        )
        axes.axhline(0, color=INK, linewidth=1)
        low, high = [point.low for point in curve], [point.high for point in curve]
        axes.vlines(range(len(curve)), low, high, MODEL["color"], alpha=0.5, linewidth=3)
        axes.plot([point.gain for point in curve], **MODEL)
        axes.set_xticks(range(len(curve)), [f"{point.share:.0%}" for point in curve])

    caption = (
        f"The model against the baseline, on {run.evaluation_rows}, with 95% intervals, when both have fewer labels."
    )
    alt = "; ".join(
        f"{metric.format_gain(point.gain)} {metric.gain_unit} with {point.share:.0%} of the labels" for point in curve
    )
    return Plot("The gain with fewer labels", caption, alt, draw)

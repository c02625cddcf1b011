"""How the quick model's score grew with the labels. Every point is estimated from the same rows, and none is chosen."""

from collections.abc import Sequence

import numpy as np

from lnt.data.splits import Rows
from lnt.evaluation.decisions import DecisionRule, rule_for_metric
from lnt.evaluation.label_posterior import draw_labels
from lnt.evaluation.metrics import stack_scores
from lnt.evaluation.predictions import Codes, LogProbs, Output, compared
from lnt.evaluation.thresholds import ThresholdRule, thresholds_for_metric
from lnt.projects.quick_model import MOST_LABELS, QuickModel
from lnt.projects.state import State
from lnt.rules.columns.firings import Floats
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.spec.projects import CurvePoint, Estimate, LearningCurve
from lnt.spec.rules import hard_formulas
from lnt.store.project_definition import Definition

_FEWEST_EVALUATED, _MOST_EVALUATED = 10, 2_000
_FEWEST_LABELS, _MOST_POINTS = 10, 6
_DRAWS, _ROWS = 200, 2_000
_FULL_RUN_MARGIN = 0.02
"""A point's interval is widened by this, as a full run scores somewhat differently from the quick model."""
_SMALL_GAIN = 0.02
"""Labels have stopped paying once doubling them clearly added less than this."""
_FEWEST_FOR_FLAT = 100
"""With fewer labels the rules can outweigh them, so a curve that is flat often rises later."""


def learning_curve(state: State) -> LearningCurve:
    metric, evaluated = state.definition.metric, _evaluation_rows(state)
    common = {"metric": metric, "evaluated_rows": len(evaluated)}
    if len(evaluated) < _FEWEST_EVALUATED or len(state.definition.classes.names) < 2:
        summary = f"A learning curve needs two classes, and labels on {_FEWEST_EVALUATED} random rows. Label more."
        return LearningCurve(**common, points=[], gain=None, outcome="unclear", summary=summary)
    model, most = QuickModel(state), min(len(state.labeled), MOST_LABELS)
    sizes = [size for step in reversed(range(_MOST_POINTS)) if (size := most >> step) >= _FEWEST_LABELS]
    fits = [_outputs_after(model, state, size, evaluated) for size in sizes]
    scores = drawn_scores(metric, fits, state.observations.answers(evaluated))
    points = [_point(metric, size, draws) for size, draws in zip(sizes, scores, strict=True)]
    if len(points) < 2:
        return LearningCurve(
            **common, points=points, gain=None, outcome="unclear", summary="Label more to see a trend."
        )
    gain = _estimate(METRIC_INFO[metric].sign * (scores[-1] - scores[-2]))
    change = METRIC_INFO[metric].describe_gain(
        gain.value, gain.low, gain.high, f"from {sizes[-2]:,} to {sizes[-1]:,} labels", "changes"
    )
    if gain.high < _SMALL_GAIN and most >= _FEWEST_FOR_FLAT and state.labels["code"].n_unique() > 1:
        outcome, finding = "flat", "More labels have stopped paying"
    elif gain.low > 0 and most == len(state.labeled):
        outcome, finding = "rising", "More labels still pay"
    else:
        outcome, finding = "unclear", "It is not yet clear whether more labels pay"
    return LearningCurve(**common, points=points, gain=gain, outcome=outcome, summary=f"{finding}: {change}.")


def _evaluation_rows(state: State) -> Rows:
    """Labels that the user picked by class are no fair sample either."""
    is_fair = ~state.is_chosen
    if state.definition.data.label_sampling == "by_class":
        is_fair = (state.labels["picked"] == "random").to_numpy()
    return state.labeled[is_fair][-_MOST_EVALUATED:]


def _outputs_after(model: QuickModel, state: State, size: int, evaluated: Rows) -> tuple[Output, Output]:
    """What the model of the first so many labels says of a sample of the table, and of the evaluation rows."""
    on_sample, held_out = model.cross_predict(state.labeled[:size], evaluated)
    decision_rule = _decision_rule(state.definition, on_sample)
    # The evaluation rows count with their held-out predictions, even if they are in the sample.
    on_sample = np.concatenate([on_sample[..., ~np.isin(model.teacher.rows, evaluated)], held_out], axis=-1)
    shown = np.random.default_rng(0).permutation(on_sample.shape[-1])[:_ROWS]
    return decision_rule.output(on_sample[..., shown]), decision_rule.output(held_out)


def _decision_rule(definition: Definition, log_probs: LogProbs) -> DecisionRule | ThresholdRule:
    if not definition.classes.multi_label:
        return rule_for_metric(definition.metric, log_probs)
    return ThresholdRule(
        classes=definition.classes.names,
        default_thresholds=thresholds_for_metric(definition.metric, np.exp(log_probs[1])),
        hard_formulas=hard_formulas(definition.rules),
    )


def drawn_scores(metric: Metric, fits: Sequence[tuple[Output, Output]], labels: Codes) -> list[Floats]:
    """For each fit, its score on the table under many plausible sets of labels, which are the same for all."""
    unlabeled, held_out = zip(*fits, strict=True)
    if metric == "accuracy" and labels.ndim == 2:
        return _drawn_exact_matches(held_out, labels)
    drawn = draw_labels(unlabeled, held_out, labels, _DRAWS)
    return [
        stack_scores(metric, drawn, *(np.broadcast_to(a, (_DRAWS, *a.shape)) for a in (one.predicted, one.log_probs)))
        for one in unlabeled
    ]


def _drawn_exact_matches(held_out: Sequence[Output], labels: Codes) -> list[Floats]:
    """The Bayesian bootstrap. Labels that are drawn class by class would miss that a row's errors come together."""
    is_right = np.array([compared(output.predicted, labels)[1] for output in held_out])
    # Two made-up rows, on which neighbouring fits differ, keep every interval from having no width.
    is_right = np.hstack([is_right, np.arange(len(held_out))[:, None] % 2 == [0, 1]])
    return list(is_right @ np.random.default_rng(0).dirichlet(np.ones(is_right.shape[1]), _DRAWS).T)


def _point(metric: Metric, size: int, draws: Floats) -> CurvePoint:
    found, highest = _estimate(draws), np.inf if METRIC_INFO[metric].is_loss else 1.0
    low, high = np.clip([found.low - _FULL_RUN_MARGIN, found.high + _FULL_RUN_MARGIN], 0, highest)
    return CurvePoint(labels=size, value=found.value, low=low, high=high)


def _estimate(draws: Floats) -> Estimate:
    """The value is the mean, so that a gain is exactly the difference between two points."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value=draws.mean(), low=low, high=high)

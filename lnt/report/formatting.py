"""Formatting numbers, settings and rules for people to read. An unknown value stays None."""

import json
from collections.abc import Sequence
from typing import Any

from lnt.spec.comparison import Comparison, Side
from lnt.spec.decision import Decision
from lnt.spec.metric_info import METRIC_INFO, Metric
from lnt.spec.metrics import Figures, OperatingPoint, PrecisionRecall, RuleFigures, SliceFigures
from lnt.spec.rules import ConditionalRule, GuessRule, LinearRule, NamedRule, ProbabilityRule, TermRule
from lnt.spec.sweeps import SweepRow

_LONGEST_VALUE = 80
_NAMES_SHOWN = 5


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def score(value: float | None, metric: Metric) -> str | None:
    return METRIC_INFO[metric].format(value)


def gain(value: float | None, metric: Metric) -> str | None:
    return METRIC_INFO[metric].format_gain(value)


def unclear(rule: RuleFigures) -> str | None:
    """Where an effect's interval spans zero, the estimate's sign says nothing, so this word stands in its place."""
    low, high = rule.effect_low or 0, rule.effect_high or 0
    return "unclear" if low <= 0 <= high and low < high else None


def effect(rule: RuleFigures, metric: Metric) -> str | None:
    return unclear(rule) or gain(rule.effect, metric)


def effect_range(rule: RuleFigures, metric: Metric) -> str | None:
    if rule.effect_low == rule.effect_high:
        return None
    return f"{gain(rule.effect_low, metric)} to {gain(rule.effect_high, metric)}"


def some_names(names: Sequence[str]) -> str:
    """The first few names, and the number of the others."""
    more = f" or {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more


def times(ratio: float | None) -> str | None:
    return None if ratio is None else f"{ratio:.{2 if ratio < 2 else 1}f}\u00d7"


def lift_range(rule: RuleFigures) -> str | None:
    return None if rule.lift is None else f"{times(rule.lift_low)} to {times(rule.lift_high)}".replace("\u00d7", "")


def brief(value: Any) -> str | None:
    """A value from a spec, shortened to fit a table cell. A list of rules is shown as their names."""
    if isinstance(value, list) and value and all(isinstance(item, dict) and item.get("name") for item in value):
        value = ", ".join(str(item["name"]) for item in value)
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def cell(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rule_text(rule: NamedRule) -> str:
    """A rule of any kind as one line of text."""
    match rule:
        case LinearRule(coefficients=factors):
            named = (
                factors
                if isinstance(factors, dict)
                else {f"feature {n}": factor for n, factor in enumerate(factors, 1)}
            )
            terms = [f"{factor:g} * {name}".removeprefix("1 * ") for name, factor in named.items() if factor]
            margin = " + ".join(terms or ["0"]).replace(" + -1 * ", " - ").replace(" + -", " - ")
            return f"{margin} > {0 - rule.bias:g} → {rule.positive_class}"
        case GuessRule(guess=column):
            return f"the class named in {column}"
        case ProbabilityRule(probabilities=columns):
            return str(brief(", ".join(f"P({name}) = {column}" for name, column in columns.items())))
        case ConditionalRule(when=when, then=then, then_not=then_not, otherwise=otherwise):
            if isinstance(rule, TermRule):
                found = f"{rule.column or 'the text'} has any of {plural(len(rule.terms), 'term')} {brief(rule.terms)}"
                when = found if when == "true" else f"({when}) and {found}"
            conclusion = brief(then) or f"not {brief(then_not)}"
            return f"{when} → {conclusion}" + (f", else {brief(otherwise)}" if otherwise else "")
    return ": ".join(filter(None, (getattr(rule, part, None) for part in ("when", "formula"))))


def class_rule_cells(rule: RuleFigures) -> dict[str, str | None]:
    """The figures of a rule between classes, by heading. A hard rule always holds, so it has no weight."""
    return {
        "Kind": "hard" if rule.hard else "soft",
        "Labels obey": percent(rule.accuracy),
        "By chance": percent(rule.base_rate),
        "Model obeys": percent(rule.agreement),
        "Weight": None if rule.hard or rule.learned_weight is None else f"{rule.learned_weight:.2f}",
    }


def slice_cells(figures: SliceFigures, metric: Metric) -> list[str | None]:
    """A slice's rows, the model's and the baseline's score, the gain and its interval."""
    info = METRIC_INFO[metric]
    gain, low, high = map(info.format_gain, (figures.gain, figures.low, figures.high))
    scores = map(info.format, (figures.model_score, figures.baseline_score))
    return [f"{figures.rows:,}", *scores, gain, gain and f"{low} to {high}"]


def flags_and_misses(curve: PrecisionRecall, point: OperatingPoint) -> str:
    """What a point of a precision-recall curve does, as a clause that begins with its verb."""
    precision = "" if point.precision is None else f" ({point.precision:.0%} rightly)"
    weighted = ", with the rows weighted to match the classes' true shares" if curve.reweighted else ""
    return (
        f"flags {point.flagged:,.0f} of {curve.rows:,} rows as {curve.name!r}{precision}, and misses "
        f"{point.missed:,.0f} of the {curve.positives:,.0f} that are ({point.recall:.0%} recall){weighted}"
    )


def decision_text(requested: Decision | None, fitted: Decision | None, multi_label: bool = False) -> str:
    if requested is None or fitted is None:
        if multi_label:
            return "Each class has a threshold that suits the metric. You can set another without a new run."
        return "The model chooses its class in the default way. You can set a threshold or costs without a new run."
    if fitted.costs:
        return f"The model chooses the class with the lowest expected cost, given the costs {brief(fitted.costs)}."
    (name, threshold), *others = fitted.by_class.items()
    text = f"The model predicts {name!r} where its probability is at least {threshold:.3g}"
    text += "".join(f", {name!r} from {threshold:.3g}" for name, threshold in others) + "."
    for goal, least in (("precision", requested.min_precision), ("recall", requested.min_recall)):
        text += f" That was fitted for a {goal} of at least {percent(least)}." if least else ""
    return text + " Any other class keeps its own threshold." * multi_label


def sweep_figures(rows: Sequence[SweepRow]) -> dict[str, list[str | None]]:
    """The columns of a sweep's ranking, by heading."""
    metrics = {row.metric for row in rows}
    title = METRIC_INFO[metrics.pop()].title if len(metrics) == 1 else "score"
    columns = {
        f"Validation {title}": [score((row.validation or Figures()).model_score, row.metric) for row in rows],
        "Model": [score(row.model_score, row.metric) for row in rows],
        "Gain": [gain(row.verdict.gain, row.metric) if row.verdict else None for row in rows],
    }
    if any(row.never_predicted for row in rows):
        columns["Never predicts"] = [some_names(row.never_predicted or []) or None for row in rows]
    return columns


def compared_scores(comparison: Comparison) -> list[tuple[str, Metric, float | None, float | None]]:
    """The lines of a comparison's table: a title, a metric, and the score of each experiment."""
    sides, paired = (comparison.first, comparison.second), comparison.paired
    if not comparison.same_rows:
        title = paired and f"Model, on the rows that they share: {METRIC_INFO[paired.metric].title}"
        return [(str(title), paired.metric, paired.first_score, paired.second_score)] if paired else []
    first, second = map(_titled_scores, sides)
    metrics = {side.metric for side in sides} | {"accuracy"}
    return [(*key, first.get(key), second.get(key)) for key in first | second if key[1] in metrics]


def _titled_scores(side: Side) -> dict[tuple[str, Metric], float | None]:
    by_metric: dict[Metric, dict[str, float | None]] = {}
    if side.metric:
        validation = (side.validation or Figures()).model_score
        by_metric[side.metric] = {"Model": side.model_score, "Baseline": side.baseline_score, "Validation": validation}
    by_metric.setdefault("accuracy", {"Model": side.model_accuracy, "Baseline": side.baseline_accuracy})
    for metric, found in (side.scores or {}).items():
        by_metric.setdefault(metric, {"Model": found.model, "Baseline": found.baseline})
    return {
        (f"{name}: {METRIC_INFO[metric].title}", metric): value
        for metric, values in by_metric.items()
        for name, value in values.items()
    }

"""Plots of each rule's lift, accuracy, effect and violations, with harmful rules first."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import percent, unclear
from lnt.report.plot import HARMFUL, INK, MODEL, NoPlotError, Plot, Style
from lnt.report.plots.dot_plot import MODEL_AND_BASELINE_LEGEND, Dot, Dots
from lnt.spec.metrics import RuleFigures, by_concern

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

_MOST_RULES = 12


def lifts(run: ExperimentDocuments) -> Plot:
    rules, note = _shown(run, lambda rule: rule.lift, "no rule has a lift on labeled rows")
    rows = [Dot(rule.name, rule.lift, _style(rule), _bounds(rule.lift_low, rule.lift_high)) for rule in rules]
    dots = Dots(rows, "Times the base rate", unit="number")

    def draw(canvas: "Canvas") -> None:
        axes = dots.draw(canvas)
        # A rare class can give one rule so long an interval that the other rules could not be told apart.
        limit = 1.5 * max(1.4, *(dot.value or 0 for dot in rows))
        axes.set_xlim(-0.04 * limit, limit)
        axes.axvline(1, color=INK, linewidth=1, zorder=1)

    caption = (
        f"Right of the line at 1, a rule is better than chance. The bars are 95% intervals.{_harmful_note(rules)}{note}"
    )
    return Plot("Lift of each rule", caption, dots.alt, draw, dots.height)


def accuracies(run: ExperimentDocuments) -> Plot:
    rules, note = _shown(run, lambda rule: rule.accuracy, "no rule has an accuracy on labeled rows")
    rows = [
        Dot(rule.name, rule.accuracy, _style(rule), _bounds(rule.accuracy_low, rule.accuracy_high)) for rule in rules
    ]
    dots = Dots(rows, "On its labeled rows")
    caption = f"With 95% intervals: a long bar means few labels.{_harmful_note(rules)}{note}"
    return Plot("Accuracy of each rule", caption, dots.alt, lambda on: dots.draw(on).set_xlim(-0.04, 1.04), dots.height)


def effects(run: ExperimentDocuments) -> Plot:
    absent = 'no effect was measured; rerun a distillation with "diagnostics": ["ablation"]'
    rules, note = _shown(run, lambda rule: rule.effect, absent, with_class_rules=True)
    rows = [
        Dot(rule.name, rule.effect, _style(rule), _bounds(rule.effect_low, rule.effect_high), text=unclear(rule))
        for rule in rules
    ]
    dots = Dots(rows, f"Gain in {run.metric.title}, in {run.metric.gain_unit}", unit="gain", metric=run.metric)

    def draw(canvas: "Canvas") -> None:
        axes = dots.draw(canvas)
        limit = 1.15 * max(0.01, *(abs(end) for dot in rows for end in dot.bounds or [dot.value or 0]))
        axes.set_xlim(-limit, limit)
        axes.axvline(0, color=INK, linewidth=1, zorder=1)
        for row, dot in enumerate(rows):
            if not dot.bounds:
                axes.plot([0, dot.value or 0], [row, row], color=dot.style["color"], zorder=1)

    uncertainty = (
        "The bars are 95% intervals." if any(dot.bounds for dot in rows) else "A change of a few labels is noise."
    )
    caption = f"The gain in validation {run.metric.title} from each rule. {uncertainty}{_harmful_note(rules)}{note}"
    return Plot("What each rule adds", caption, dots.alt, draw, dots.height)


def violations(run: ExperimentDocuments) -> Plot:
    rules, note = _shown(run, lambda rule: rule.baseline_violations, "only a logic layer counts violations")
    rows = [Dot(rule.name, rule.violations, MODEL, baseline=rule.baseline_violations) for rule in rules]
    dots = Dots(rows, "Broken, where it fires", legend=MODEL_AND_BASELINE_LEGEND)
    caption = f"A rule that the baseline already satisfies has little to add.{note}"
    if (validation := run.metrics.validation) and validation.model_violations is not None:
        caption += (
            f" Some rule is broken by {percent(validation.model_violations)} of the model's answers, "
            f"{percent(validation.baseline_violations)} of the baseline's "
            f"and {percent(validation.label_violations)} of the labels."
        )
    return Plot("How often each rule is broken", caption, dots.alt, lambda on: dots.draw(on).set_xlim(0), dots.height)


def _shown(
    run: ExperimentDocuments, figure: Callable[[RuleFigures], float | None], absent: str, with_class_rules: bool = False
) -> tuple[list[RuleFigures], str]:
    """A rule between classes has no lift, and its accuracy does not compare with that of a rule that names a class."""
    rules = by_concern(rule for rule in run.metrics.rules or [] if with_class_rules or rule.hard is None)
    if all(figure(rule) is None for rule in rules):
        raise NoPlotError(absent if run.metrics.rules else "the experiment has no table of rules")
    note = f" These are the {_MOST_RULES} of {len(rules):,} that most need a look." if len(rules) > _MOST_RULES else ""
    return rules[:_MOST_RULES], note


def _style(rule: RuleFigures) -> Style:
    return HARMFUL if rule.harmful else MODEL


def _bounds(low: float | None, high: float | None) -> tuple[float, float] | None:
    return None if low is None or high is None else (low, high)


def _harmful_note(rules: list[RuleFigures]) -> str:
    return " A cross marks a harmful rule." * any(rule.harmful for rule in rules)

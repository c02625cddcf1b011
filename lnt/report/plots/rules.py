"""What each rule is worth, the harmful ones first."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import percent
from lnt.report.plot import HARMFUL, INK, MODEL, Look, NoPlotError, Plot
from lnt.report.plots.dots import AGAINST_BASELINE, Dot, Dots
from lnt.spec.metrics import RuleFigures, by_concern

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

_MOST_RULES = 12


def accuracies(run: ExperimentDocuments) -> Plot:
    rules, note = _shown(run, lambda rule: rule.accuracy, "no rule has an accuracy on labeled rows")
    rows = [Dot(own.name, own.accuracy, _look(own), _bounds(own.accuracy_low, own.accuracy_high)) for own in rules]
    dots = Dots(rows, "On its labeled rows")
    caption = f"With 95% intervals: a long bar means few labels.{_crosses(rules)}{note}"
    return Plot("Accuracy of each rule", caption, dots.alt, lambda on: dots.draw(on).set_xlim(-0.04, 1.04), dots.height)


def effects(run: ExperimentDocuments) -> Plot:
    absent = 'no effect was measured; rerun a distillation with "diagnostics": ["ablation"]'
    rules, note = _shown(run, lambda rule: rule.effect, absent)
    rows = [Dot(own.name, own.effect, _look(own), _bounds(own.effect_low, own.effect_high)) for own in rules]
    dots = Dots(rows, f"Points of {run.measure}", gains=True)

    def draw(canvas: "Canvas") -> None:
        axes = dots.draw(canvas)
        reach = 1.15 * max(0.01, *(abs(end) for dot in rows for end in dot.bounds or [dot.value or 0]))
        axes.set_xlim(-reach, reach)
        axes.axvline(0, color=INK, linewidth=1, zorder=1)
        for row, dot in enumerate(rows):
            if not dot.bounds:
                axes.plot([0, dot.value or 0], [row, row], color=dot.look["color"], zorder=1)

    doubt = "The bars are 95% intervals." if any(dot.bounds for dot in rows) else "A change of a few labels is noise."
    caption = f"Validation {run.measure} with the rule, less that without it. {doubt}{_crosses(rules)}{note}"
    return Plot("What each rule adds", caption, dots.alt, draw, dots.height)


def violations(run: ExperimentDocuments) -> Plot:
    rules, note = _shown(run, lambda rule: rule.baseline_violations, "only a logic layer counts violations")
    rows = [Dot(rule.name, rule.violations, MODEL, baseline=rule.baseline_violations) for rule in rules]
    dots = Dots(rows, "Broken, where it speaks", key=AGAINST_BASELINE)
    caption = f"A rule that the baseline already keeps has little to add.{note}"
    if (held := run.metrics.validation) and held.model_violations is not None:
        caption += (
            f" Some rule is broken by {percent(held.model_violations)} of the model's answers, "
            f"{percent(held.baseline_violations)} of the baseline's and {percent(held.label_violations)} of the labels."
        )
    return Plot("How often each rule is broken", caption, dots.alt, lambda on: dots.draw(on).set_xlim(0), dots.height)


def _shown(
    run: ExperimentDocuments, figure: Callable[[RuleFigures], float | None], absent: str
) -> tuple[list[RuleFigures], str]:
    rules = by_concern(run.metrics.rules or [])
    if all(figure(rule) is None for rule in rules):
        raise NoPlotError(absent if rules else "the experiment has no table of rules")
    note = f" These are the {_MOST_RULES} of {len(rules):,} that most need a look." if len(rules) > _MOST_RULES else ""
    return rules[:_MOST_RULES], note


def _look(rule: RuleFigures) -> Look:
    return HARMFUL if rule.harmful else MODEL


def _bounds(low: float | None, high: float | None) -> tuple[float, float] | None:
    return None if low is None or high is None else (low, high)


def _crosses(rules: list[RuleFigures]) -> str:
    return " A cross marks a harmful rule." * any(rule.harmful for rule in rules)

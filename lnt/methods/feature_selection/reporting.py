"""From an experiment's fits to its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt.data.experiment_data import Rows
from lnt.evaluation.figures import Predictions, share
from lnt.evaluation.marks import Marks
from lnt.evaluation.report import metrics_document
from lnt.methods.feature_selection.fitting import Fit
from lnt.methods.feature_selection.recipe import Problem
from lnt.methods.feature_selection.selecting import Heed
from lnt.methods.feature_selection.selectors import Selectors
from lnt.methods.interface import Result
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.metrics import Epoch, FeatureFigures, Flag, RuleFigures
from lnt.training.stack import Layer

_CELLS = 2_000_000
_MOST_ROWS = 20_000
_SELECTED_SHARE = 0.1
_OVERRULED_VIOLATIONS = 0.25


@dataclass(frozen=True)
class Choices:
    """What one selector makes of some rows."""

    probabilities: NDArray[np.float32]
    selected: NDArray[np.bool_]
    met: NDArray[np.bool_]
    """Shape (rules, rows), or (rules, 1) with one selection for all."""

    @classmethod
    def of(cls, problem: Problem, selector: list[Layer], rows: Rows) -> Self:
        alone, family = Selectors(problem.family, [selector], problem.features.device), problem.family
        logits = alone.logits(problem.features.batch(rows[None]) if alone.per_row else alone.nothing)
        selection = family.selection(logits)[0].bool().cpu().numpy()
        probabilities = family.probabilities(logits)[0].mean(dim=1).cpu().numpy()
        return cls(probabilities, selection.mean(axis=1) >= _SELECTED_SHARE, problem.knowledge.met(selection))


def result(
    spec: FeatureSelectionExperiment,
    problem: Problem,
    fits: Sequence[Fit],
    history: list[Epoch],
    clashes: Sequence[Sequence[int]],
    approximated: Sequence[int],
) -> Result:
    data, names = problem.data, problem.data.schema.features
    kept = [fit for fit in fits if fit.trial.fold is None]
    held_out = {
        seed: [fit.judged for fit in fits if fit.trial.seed == seed and fit.trial.fold is not None]
        for seed in spec.seeds
    }
    split, most = data.splits[spec.seeds[0]], min(_CELLS // len(names), _MOST_ROWS)
    rows = np.random.default_rng(0).permutation(data.open_rows)[:most]
    choices = [Choices.of(problem, fit.outcome.selector, rows) for fit in kept]
    rules = _rule_table(problem, kept, choices, rows, {rule for clash in clashes for rule in clash})
    out_of_fold = {seed: Predictions.joined(parts) for seed, parts in held_out.items() if parts}
    evaluated = {fit.trial.seed: fit.judged for fit in kept} if len(split.test) else out_of_fold
    metrics = metrics_document(
        evaluated=evaluated,
        evaluated_on="test" if len(split.test) else "out_of_fold",
        validation=[fit.validation for fit in kept] if len(split.validation) else list(out_of_fold.values()),
        classes=data.schema.classes.names,
        rules=rules,
        warnings=[
            *data.schema.warnings,
            *data.warnings,
            *problem.knowledge.warnings,
            *_warnings(rules, clashes, approximated),
            *_disobedience([fit.outcome.heeded for fit in kept]),
        ],
        repeated=data.repeated,
    )
    metrics.features = _features(names, choices, [Choices.of(problem, fit.outcome.baseline, rows) for fit in kept])
    settled = problem.recipe.chosen() | ({"k": problem.family.size} if problem.family.size else {})
    chosen = [
        {
            "seed": fit.trial.seed,
            **settled,
            "rules_heeded": fit.outcome.heeded,
            "selected": list(compress(names, own.selected)),
        }
        for fit, own in zip(kept, choices, strict=True)
    ]
    return Result(spec, metrics, history, chosen, {fit.trial.seed: fit.model for fit in kept}, Marks.of(evaluated))


def _features(names: Sequence[str], guided: Sequence[Choices], baseline: Sequence[Choices]) -> list[FeatureFigures]:
    figures = {
        "name": names,
        "probability": np.mean([seed.probabilities for seed in guided], axis=0).tolist(),
        "selected": guided[0].selected.tolist(),
        "stability": np.mean([seed.selected for seed in guided], axis=0).tolist(),
        "baseline_probability": np.mean([seed.probabilities for seed in baseline], axis=0).tolist(),
    }
    return [FeatureFigures(**dict(zip(figures, own, strict=True))) for own in zip(*figures.values(), strict=True)]


def _rule_table(
    problem: Problem, kept: Sequence[Fit], choices: Sequence[Choices], rows: Rows, opposed: set[int]
) -> list[RuleFigures]:
    knowledge, open_rows = problem.knowledge, problem.data.open_rows
    met, violated = np.mean([seed.met for seed in choices], axis=0), np.stack([fit.violated for fit in kept])
    table = []
    for index, rule in enumerate(knowledge.rules):
        applies, sampled = problem.applies[index, open_rows], problem.applies[index, rows]
        speaks = index in knowledge.selecting_rules and sampled.any()
        satisfaction = float(np.broadcast_to(met[index], len(rows))[sampled].mean()) if speaks else None
        violations = share(violated[:, problem.pairs.unseen.rules == index].ravel())
        broken = (satisfaction is not None and satisfaction < 0.5) or (violations or 0) > _OVERRULED_VIOLATIONS
        flags: dict[Flag, bool] = {
            "never_fires": not applies.any(),
            "opposed": index in opposed,
            "overruled": broken and problem.guided and rule.weight > 0,
        }
        table.append(
            RuleFigures(
                name=str(rule.name),
                coverage=applies.mean(),
                support=np.count_nonzero(applies & (problem.data.labels[open_rows] >= 0)),
                satisfaction=satisfaction,
                violations=violations,
                flags=[flag for flag, raised in flags.items() if raised],
                **dict.fromkeys(["overlap", "conflict", "accuracy", "accuracy_low", "accuracy_high"]),
            )
        )
    return table


def _warnings(rules: Sequence[RuleFigures], clashes: Sequence[Sequence[int]], approximated: Sequence[int]) -> list[str]:
    def listed(indices: Sequence[int]) -> str:
        names = [repr(rules[index].name) for index in indices]
        *others, last = names if len(names) <= 20 else [*names[:19], f"{len(names) - 19} more"]
        return f"rules {', '.join(others)} and {last}" if others else f"rule {last}"

    warnings = [f"There is a contradiction in {listed(clash)}, so something has to give way." for clash in clashes]
    if overruled := [index for index, rule in enumerate(rules) if "overruled" in rule.flags]:
        by = "The data, or a rule that it sided with," if clashes else "The data"
        warnings.append(f"{by} overruled {listed(overruled)}. To insist on a rule, raise its weight.")
    if approximated:
        warnings.append(f"The teacher approximates {listed(approximated)}, too entangled to count exactly.")
    return warnings


def _disobedience(heeded: Sequence[Heed]) -> list[str]:
    deeds: dict[Heed, str] = {"gently": "hardly let them drop a column", "not at all": "selected without them"}
    return [
        f"Heeding the rules fully raised the held-out loss, so {heeded.count(way)} of {len(heeded)} seeds {deed}."
        for way, deed in deeds.items()
        if way in heeded
    ]

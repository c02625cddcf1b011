"""The parts of a result that are specific to feature selection: the columns, the rules and the warnings."""

from collections.abc import Sequence

import numpy as np

from lnt.evaluation.summary_statistics import share
from lnt.methods.feature_selection.fitting import SelectionFit
from lnt.methods.feature_selection.selector_training import Guidance
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.interface import Details
from lnt.spec.metrics import FeatureFigures, Flag, RuleFigures

_OVERRULED_VIOLATIONS = 0.25


def details(
    setup: SelectionSetup,
    finals: Sequence[SelectionFit],
    conflicts: Sequence[Sequence[int]],
    approximated: Sequence[int],
) -> Details:
    rules = _rule_table(setup, finals, {rule for conflict in conflicts for rule in conflict})
    warnings = [
        *setup.compiled.warnings,
        *_warnings(rules, conflicts, approximated),
        *_guidance_warnings([final.guidance for final in finals]),
    ]
    return Details({"rules": rules, "features": _features(setup.data.schema.features, finals)}, warnings)


def _features(names: Sequence[str], finals: Sequence[SelectionFit]) -> list[FeatureFigures]:
    guided, baseline = [final.selection for final in finals], [final.baseline_selection for final in finals]
    figures = {
        "name": names,
        "probability": np.mean([seed.probabilities for seed in guided], axis=0).tolist(),
        "selected": guided[0].selected.tolist(),
        "stability": np.mean([seed.selected for seed in guided], axis=0).tolist(),
        "baseline_probability": np.mean([seed.probabilities for seed in baseline], axis=0).tolist(),
    }
    return [FeatureFigures(**dict(zip(figures, values, strict=True))) for values in zip(*figures.values(), strict=True)]


def _rule_table(setup: SelectionSetup, finals: Sequence[SelectionFit], opposed: set[int]) -> list[RuleFigures]:
    compiled, non_test_rows = setup.compiled, setup.data.non_test_rows
    met, rows = np.mean([final.selection.met for final in finals], axis=0), setup.sample
    violated = np.stack([final.violated for final in finals])
    table = []
    for index, rule in enumerate(compiled.rules):
        applies, sampled = setup.applies[index, non_test_rows], setup.applies[index, rows]
        is_measured = index in compiled.selection_rules and sampled.any()
        satisfaction = float(np.broadcast_to(met[index], len(rows))[sampled].mean()) if is_measured else None
        violations = share(violated[:, setup.pairs.held_out.rules == index].ravel())
        broken = (satisfaction is not None and satisfaction < 0.5) or (violations or 0) > _OVERRULED_VIOLATIONS
        flags: dict[Flag, bool] = {
            "never_fires": not applies.any(),
            "opposed": index in opposed,
            "overruled": broken and setup.guided and rule.weight > 0,
        }
        table.append(
            RuleFigures(
                name=str(rule.name),
                coverage=applies.mean(),
                support=np.count_nonzero(applies & (setup.data.labels[non_test_rows] >= 0)),
                satisfaction=satisfaction,
                violations=violations,
                flags=[flag for flag, raised in flags.items() if raised],
            )
        )
    return table


def _warnings(
    rules: Sequence[RuleFigures], conflicts: Sequence[Sequence[int]], approximated: Sequence[int]
) -> list[str]:
    def listed(indices: Sequence[int]) -> str:
        names = [repr(rules[index].name) for index in indices]
        *others, last = names if len(names) <= 20 else [*names[:19], f"{len(names) - 19} more"]
        return f"rules {', '.join(others)} and {last}" if others else f"rule {last}"

    warnings = [f"There is a contradiction in {listed(conflict)}, so one must be broken." for conflict in conflicts]
    if overruled := [index for index, rule in enumerate(rules) if "overruled" in rule.flags]:
        by = "The data, or a contradicting rule," if conflicts else "The data"
        warnings.append(f"{by} overruled {listed(overruled)}. To enforce a rule, raise its weight.")
    if approximated:
        warnings.append(f"The teacher approximates {listed(approximated)}, since exact counting would take too long.")
    return warnings


def _guidance_warnings(levels: Sequence[Guidance]) -> list[str]:
    actions = {"gently": "weakened them where they drop a column", "not at all": "selected without them"}
    return [
        f"Following the rules fully raised the held-out loss, so {count} of {len(levels)} seeds {action}."
        for level, action in actions.items()
        if (count := levels.count(level))
    ]

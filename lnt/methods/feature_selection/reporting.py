"""The parts of a result that are specific to feature selection: the columns, the rules and the warnings."""

from collections.abc import Sequence

import numpy as np

from lnt.evaluation.figures import share
from lnt.methods.feature_selection.fitting import SelectionFit
from lnt.methods.feature_selection.preparation import SelectionSetup
from lnt.methods.feature_selection.selecting import Heed
from lnt.methods.interface import Details
from lnt.spec.metrics import FeatureFigures, Flag, RuleFigures

_OVERRULED_VIOLATIONS = 0.25


def details(
    setup: SelectionSetup, finals: Sequence[SelectionFit], clashes: Sequence[Sequence[int]], approximated: Sequence[int]
) -> Details:
    rules = _rule_table(setup, finals, {rule for clash in clashes for rule in clash})
    warnings = [
        *setup.knowledge.warnings,
        *_warnings(rules, clashes, approximated),
        *_disobedience([final.heeded for final in finals]),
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
    return [FeatureFigures(**dict(zip(figures, own, strict=True))) for own in zip(*figures.values(), strict=True)]


def _rule_table(setup: SelectionSetup, finals: Sequence[SelectionFit], opposed: set[int]) -> list[RuleFigures]:
    knowledge, non_test_rows = setup.knowledge, setup.data.non_test_rows
    met, rows = np.mean([final.selection.met for final in finals], axis=0), setup.sample
    violated = np.stack([final.violated for final in finals])
    table = []
    for index, rule in enumerate(knowledge.rules):
        applies, sampled = setup.applies[index, non_test_rows], setup.applies[index, rows]
        speaks = index in knowledge.selecting_rules and sampled.any()
        satisfaction = float(np.broadcast_to(met[index], len(rows))[sampled].mean()) if speaks else None
        violations = share(violated[:, setup.pairs.unseen.rules == index].ravel())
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

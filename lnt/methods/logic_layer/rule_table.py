"""Each rule's figures: how true it is of the labels, how often the networks break it, and what it adds."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.intervals import Interval
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.rule_table import rule_accuracy
from lnt.methods.logic_layer.fitting import Learner
from lnt.methods.logic_layer.preparation import LogicSetup
from lnt.methods.logic_layer.stage import Counts, Stage
from lnt.rules.columns.firings import Floats
from lnt.spec.metrics import Flag, RuleFigures

_SILENT_RHO = 0.05


def violation_counts(stage: Stage, predictions: Predictions) -> dict[str, Counts]:
    """How often the model, the baseline and the labels each break the rules."""
    examples = stage.examples(predictions.rows)
    classes = {name: output.predicted for name, output in predictions.outputs.items()} | {"label": predictions.labels}
    return {name: stage.count(examples, codes) for name, codes in classes.items()}


def rule_table(
    setup: LogicSetup, model: Learner, validation: Sequence[Predictions], rho: Floats, effects: Mapping[int, Interval]
) -> list[RuleFigures]:
    """`model` trained on all labels. No test row plays a part."""
    data, stage = setup.data, setup.stage
    everywhere, labels = stage.examples(data.non_test_rows), data.labels[data.non_test_rows]
    known, unlabeled = stage.examples(data.non_test_rows[labels >= 0]), stage.examples(data.non_test_rows[labels < 0])
    true = stage.count(known, data.labels[known.rows])
    # A condition may read the label, for which the model's answer stands in where there is none.
    labels[labels < 0] = model.output(unlabeled).predicted
    spoken = stage.count(everywhere, labels)
    kept = true.fired - true.broken
    flags: dict[Flag, NDArray[np.bool_]] = {
        "never_fires": spoken.fired == 0,
        "untested": (spoken.fired > 0) & (true.fired == 0),
        "unreliable": setup.unreliable_rules(known.rows),
        "silenced": (rho < _SILENT_RHO) & np.array([isinstance(own.rho, str) for own in setup.checked.rules], bool),
    }

    counts = [violation_counts(stage, predictions) for predictions in validation]

    def violations(network: str, rule: int) -> float | None:
        fired = fmean(seed[network].fired[rule] for seed in counts)
        return fmean(seed[network].broken[rule] for seed in counts) / fired if fired else None

    table = []
    for rule, name in enumerate(setup.checked.formulas):
        effect = effects.get(rule)
        table.append(
            RuleFigures(
                name=name,
                coverage=spoken.fired[rule] / max(spoken.instances[rule], 1),
                **rule_accuracy(kept[rule], true.fired[rule]),
                learned_weight=rho[rule],
                effect=effect.gain if effect else None,
                effect_low=effect.low if effect else None,
                effect_high=effect.high if effect else None,
                violations=violations("model", rule),
                baseline_violations=violations("baseline", rule),
                flags=[flag for flag, raised in flags.items() if raised[rule]],
            )
        )
    return table

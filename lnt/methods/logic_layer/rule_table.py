"""Each rule's figures: its accuracy on the labels, how often the networks violate it, and its effect."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.intervals import Interval
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.rule_table import rule_accuracy
from lnt.methods.logic_layer.encoded_frame import EncodedFrame, RuleCounts
from lnt.methods.logic_layer.learner import Learner
from lnt.methods.logic_layer.lifts import lifts
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.rules.columns.firings import Floats
from lnt.spec.metrics import Flag, RuleFigures

_SILENT_RHO = 0.05


def violation_counts(encoded: EncodedFrame, predictions: Predictions) -> dict[str, RuleCounts]:
    """How often the model, the baseline and the labels each break the rules."""
    examples = encoded.examples(predictions.rows)
    classes = {name: output.predicted for name, output in predictions.outputs.items()} | {"label": predictions.labels}
    return {name: encoded.count(examples, codes) for name, codes in classes.items()}


def rule_table(
    setup: LogicSetup, model: Learner, validation: Sequence[Predictions], rho: Floats, effects: Mapping[int, Interval]
) -> list[RuleFigures]:
    """`model` is the one that trained on all labels. No test row is used."""
    data, encoded = setup.data, setup.encoded
    all_rows, labels = encoded.examples(data.non_test_rows), data.labels[data.non_test_rows]
    known = encoded.examples(data.non_test_rows[labels >= 0])
    unlabeled = encoded.examples(data.non_test_rows[labels < 0])
    true = encoded.count(known, data.labels[known.rows])
    # A condition may read the label, so the model's prediction is used where a row has none.
    labels[labels < 0] = model.classes(unlabeled)
    overall = encoded.count(all_rows, labels)
    kept, evidence = true.fired - true.broken, lifts(setup, known.rows, overall)
    flags: dict[Flag, NDArray[np.bool_]] = {
        "never_fires": overall.fired == 0,
        "untested": (overall.fired > 0) & (true.fired == 0),
        "unreliable": evidence.worse_than_chance(),
        "silenced": (rho < _SILENT_RHO)
        & np.array([rule.rho in ("auto", "learned") for rule in setup.checked.rules], bool),
    }

    counts = [violation_counts(encoded, predictions) for predictions in validation]

    def violations(network: str, rule: int) -> float | None:
        fired = fmean(seed[network].fired[rule] for seed in counts)
        return fmean(seed[network].broken[rule] for seed in counts) / fired if fired else None

    table = []
    for rule, (name, lift) in enumerate(zip(setup.checked.compiled.formulas, evidence.figures(), strict=True)):
        effect = effects.get(rule)
        table.append(
            RuleFigures(
                name=name,
                coverage=overall.fired[rule] / max(overall.instances[rule], 1),
                **rule_accuracy(kept[rule], true.fired[rule]),
                **lift,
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

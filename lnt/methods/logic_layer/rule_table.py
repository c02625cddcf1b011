"""Each rule's figures: its accuracy on the labels, how often the networks violate it, and its effect."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows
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


def label_figures(setup: LogicSetup, rows: Rows, classes: NDArray[np.int64]) -> list[RuleFigures]:
    """The figures that the labels give. Coverage is measured on `rows`, as if those had these `classes`."""
    data, encoded = setup.data, setup.encoded
    known = data.non_test_rows[data.labels[data.non_test_rows] >= 0]
    true = encoded.count(encoded.examples(known), data.labels[known])
    overall = encoded.count(encoded.examples(rows), classes)
    kept, evidence = true.fired - true.broken, lifts(setup, known, overall)
    flags: dict[Flag, NDArray[np.bool_]] = {
        "never_fires": overall.fired == 0,
        "untested": (overall.fired > 0) & (true.fired == 0),
        "unreliable": evidence.worse_than_chance(),
    }
    return [
        RuleFigures(
            name=name,
            coverage=overall.fired[rule] / max(overall.instances[rule], 1),
            **rule_accuracy(kept[rule], true.fired[rule]),
            **lift,
            flags=[flag for flag, raised in flags.items() if raised[rule]],
        )
        for rule, (name, lift) in enumerate(zip(setup.checked.compiled.formulas, evidence.figures(), strict=True))
    ]


def rule_table(
    setup: LogicSetup, model: Learner, validation: Sequence[Predictions], rho: Floats, effects: Mapping[int, Interval]
) -> list[RuleFigures]:
    """`model` is the one that trained on all labels. No test row is used."""
    rows, encoded = setup.data.non_test_rows, setup.encoded
    classes = setup.data.labels[rows]
    # A condition may read the label, so the model's prediction is used where a row has none.
    classes[classes < 0] = model.classes(encoded.examples(rows[classes < 0]))
    counts = [violation_counts(encoded, predictions) for predictions in validation]

    def violations(network: str, rule: int) -> float | None:
        fired = fmean(seed[network].fired[rule] for seed in counts)
        return fmean(seed[network].broken[rule] for seed in counts) / fired if fired else None

    table = label_figures(setup, rows, classes)
    for rule, figures in enumerate(table):
        figures.learned_weight = float(rho[rule])
        figures.violations, figures.baseline_violations = violations("model", rule), violations("baseline", rule)
        if effect := effects.get(rule):
            figures.effect, figures.effect_low, figures.effect_high = effect.gain, effect.low, effect.high
        if rho[rule] < _SILENT_RHO and setup.checked.rules[rule].rho in ("auto", "learned"):
            figures.flags.append("silenced")
    return table

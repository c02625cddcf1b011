"""The lift of a logic layer's rules: how much more often the labels satisfy each than labels drawn at random would."""

import numpy as np

from lnt.data.splits import Rows
from lnt.evaluation.lift import Lifts, Rate, true_shares
from lnt.methods.logic_layer.encoded_frame import RuleCounts
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.rules.columns.firings import Floats

_SHUFFLED_WORDS, _MOST_SHUFFLES = 20_000, 10


def lifts(setup: LogicSetup, rows: Rows, overall: RuleCounts | None = None) -> Lifts:
    """From these labeled rows. The counts on all rows, if given, correct a table's lifts for over-sampled classes."""
    encoded, labels = setup.encoded, setup.data.labels[rows]
    examples = encoded.examples(rows)
    true = encoded.count(examples, labels)
    worth = float(len(rows))
    if setup.is_tagging:
        # A formula may relate several words, so its base rate is measured on shuffled tags.
        random, count = np.random.default_rng(0), min(_SHUFFLED_WORDS // len(rows) + 1, _MOST_SHUFFLES)
        shuffled = [encoded.count(examples, random.permutation(labels)) for _ in range(count)]
        among_labels = base = _satisfied(shuffled, np.ones(count))
    else:
        classes, counts = np.unique(labels, return_counts=True)
        as_each_class = [encoded.count(examples, np.full_like(labels, code)) for code in classes]
        among_labels = base = _satisfied(as_each_class, counts / len(rows))
        if overall:
            fired = [
                encoded.count(encoded.examples(rows[labels == code]), labels[labels == code]).fired for code in classes
            ]
            shares, worth = true_shares(counts, np.column_stack(fired), overall.fired / overall.instances.clip(1))
            base = _satisfied(as_each_class, shares)

    def rate(count: Floats, share: Floats) -> Rate:
        places = np.maximum(share * true.instances, count) * (share > 0)
        return Rate(count / places.clip(1e-9) * (share > 0), places)

    named, others = rate(true.fired - true.broken, among_labels), rate(true.broken, 1 - among_labels)
    return Lifts(named, others, Rate(base, worth), np.arange(len(base)))


def _satisfied(counts: list[RuleCounts], weights: Floats) -> Floats:
    """How often each rule holds where it fires, over several labelings with these weights."""
    fired, broken = weights @ [one.fired for one in counts], weights @ [one.broken for one in counts]
    return np.asarray((fired - broken) / fired.clip(1e-9))

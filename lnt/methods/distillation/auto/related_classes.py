"""Conditioning the teacher's probabilities on the rules between classes, by exact model counting.

The teacher gives each class a probability of its own, and so each set of labels their product. A hard rule removes the
sets that break it, and a soft one makes them less likely. Counting then gives each class's probability among the rest.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit, softmax

from lnt.data.label_space import LabelSpace
from lnt.methods.distillation.auto.kernel_model import LEAST_WEIGHT
from lnt.methods.distillation.auto.kernels import Dense
from lnt.rules.class_rules import ClassFormula, counting_plan
from lnt.rules.columns.firings import BoundRule
from lnt.rules.counting.counter import Counter
from lnt.spec.rules import DEFAULT_CONFIDENCE

_USUAL_STRENGTH = float(logit(DEFAULT_CONFIDENCE))
"""The log-odds against breaking a soft rule of weight 1, before any label is seen."""
_FACTORS, _PRIOR = np.array([-0.5, 0, 0.5, 1, 2]), np.array([0.1, 0.1, 0.2, 0.35, 0.25])
"""The multiples of that strength which a rule may truly have, and how likely each is. The first two are wrong rules."""
_DRAWS = 20
_SHARE_ROWS, _SHARE_STEPS = 300, 8
_ENTRIES_AT_ONCE = 2_000_000


class RelatedClasses:
    def __init__(
        self, rules: Sequence[BoundRule], space: LabelSpace, held_out: Dense, labels: NDArray[np.int64]
    ) -> None:
        """`held_out` has the teacher's log-probabilities for the rows of `labels`, in shape (rows, outcomes)."""
        self._space = space
        used = {index: rule.formula for index, rule in enumerate(rules) if rule.formula and rule.weight}
        applies = np.repeat(np.exp(held_out[:, -space.classes :].T), _DRAWS, axis=1)
        drawn = (np.random.default_rng(0).random(applies.shape) < applies).astype(np.int64)
        self.weights = {
            index: rules[index].weight * (1 if formula.hard else _trust(formula, drawn, labels))
            for index, formula in used.items()
        }
        """By the position of each rule between classes, on the scale of its `weight`."""
        strengths = [[0, _USUAL_STRENGTH * self.weights[index]] for index, formula in used.items() if not formula.hard]
        self._strengths = torch.tensor(strengths)
        self._counter = Counter(counting_plan(list(used.values()), space.classes))

    def conditioned(self, log_probs: Dense) -> Dense:
        """The outcomes are on the last axis."""
        flat = log_probs.reshape(-1, self._space.size)
        parts = np.array_split(flat, len(flat) * self._counter.plan.entries // _ENTRIES_AT_ONCE + 1)
        return np.vstack([self._marginals(part) for part in parts]).reshape(log_probs.shape)

    def offsets_keeping_shares(self, log_probs: Dense) -> Dense:
        """What to add to each outcome's logit so that conditioning makes no class rarer on these rows.

        `fraud -> card` would otherwise take away most of fraud's share wherever the teacher knows little about card.
        A class may grow, since the rules can show that it is commoner than it seemed.
        """
        rows, offsets = self._space.log_softmax(log_probs[:_SHARE_ROWS]), np.zeros(self._space.size, np.float32)
        shares, of_classes = np.exp(rows).mean(axis=0) + 1e-7, offsets[self._space.classes :]
        for _ in range(_SHARE_STEPS):
            step = self._space.logits(np.log(shares / np.exp(self.conditioned(rows + offsets)).mean(axis=0)))
            of_classes[:] = np.maximum(of_classes + step.clip(-1, 1), 0)
        return offsets

    def _marginals(self, log_probs: Dense) -> Dense:
        logits = [torch.from_numpy(self._space.grouped(log_probs.astype(np.float32))).mT]
        logits += [self._strengths.expand(len(log_probs), -1, -1)] if len(self._strengths) else []
        marginals = self._counter.marginals(logits)[0].mT.flatten(1).numpy()
        return np.log(marginals + 1e-7)


def _trust(formula: ClassFormula, drawn: NDArray[np.int64], labels: NDArray[np.int64]) -> float:
    """The factor on a soft rule's weight, from how often the labels break it. With no labels it is 1.

    Sets that are `drawn` from the teacher show how often that would happen without the rule.
    """
    expected, found = np.sum(~formula.holds(drawn)) / _DRAWS, np.sum(~formula.holds(labels))
    log_ratios = -_USUAL_STRENGTH * _FACTORS
    posterior = softmax(np.log(_PRIOR) + found * log_ratios - expected * np.exp(log_ratios))
    trust = float(posterior @ _FACTORS.clip(min=0) / (_PRIOR @ _FACTORS.clip(min=0)))
    return trust if trust > LEAST_WEIGHT else 0.0

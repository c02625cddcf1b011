"""Choosing rho on rows that a network without rules did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnt.methods.logic_layer.batches import Examples
from lnt.methods.logic_layer.preparation import LogicSetup
from lnt.rules.columns.firings import Floats

_USUAL_RHO = 1.0
_SPREAD_OF_SETS, _SPREAD_OF_RULES = 2.0, 0.7
"""The prior's deviations: of a rule set's mean from the usual value, and of a rule from that mean."""


@dataclass(frozen=True)
class Answers:
    examples: Examples
    logits: Tensor


def choose_rho(setup: LogicSetup, answers: Sequence[Answers], start: Floats, free: NDArray[np.bool_]) -> Floats:
    """The values that, added to the answers, make their labels likeliest. Only the `free` ones move.

    A prior draws them together, so a rule that few labels test gets the trust that the others have earned. A grid
    for each rule would follow those few labels, and take a pass over the rows for each rule and value.
    """
    if not free.any():
        return start
    stage, weights = setup.stage, np.array([rule.weight for rule in setup.checked.rules])

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        mean = values[free].mean()
        of_set, of_rules = (mean - _USUAL_RHO) / _SPREAD_OF_SETS, free * (values - mean) / _SPREAD_OF_RULES
        loss = (of_set**2 + of_rules @ of_rules) / 2
        gradient = free * of_set / (_SPREAD_OF_SETS * free.sum()) + of_rules / _SPREAD_OF_RULES
        rho = torch.tensor(weights * values, dtype=torch.float32, device=stage.device, requires_grad=True)
        for answer in answers:
            for batch in answer.examples.in_order():
                logits = stage.constrain(batch, answer.logits[batch.places], rho)[batch.mask]
                own = cross_entropy(logits, batch.take(setup.data.labels)[batch.mask], reduction="sum")
                loss += own.item()
                gradient += weights * torch.autograd.grad(own, rho)[0].cpu().numpy()
        return loss, gradient

    bounds = Bounds(np.where(free, 0, start), np.where(free, np.inf, start))
    best: Floats = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxfun": 60, "ftol": 1e-5}).x
    return best

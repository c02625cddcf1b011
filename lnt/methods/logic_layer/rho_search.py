"""Choosing each rule's strength, rho, on held-out predictions of a network that trained without rules."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from torch import Tensor

from lnt.methods.logic_layer.batches import Examples
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.rules.columns.firings import Floats

_PRIOR_MEAN = 1.0
_SET_STD, _RULE_STD = 2.0, 0.7
"""The prior's standard deviations: of the rules' mean rho around _PRIOR_MEAN, and of each rho around that mean."""


HeldOutLogits = tuple[Examples, Tensor]


def choose_rho(setup: LogicSetup, held_out: Sequence[HeldOutLogits], start: Floats, free: NDArray[np.bool_]) -> Floats:
    """The maximum a posteriori rho of each rule, given the held-out labels. Only the `free` ones change.

    A hierarchical prior pulls the values together, so a rule that few labels test gets about the rho of the others. A
    grid search for each rule would overfit those few labels, and take a pass over the rows for each rule and value.
    """
    encoded, weights = setup.encoded, np.array([rule.weight for rule in setup.checked.rules])

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        mean = values[free].mean()
        of_set, of_rules = (mean - _PRIOR_MEAN) / _SET_STD, free * (values - mean) / _RULE_STD
        loss = (of_set**2 + of_rules @ of_rules) / 2
        gradient = free * of_set / (_SET_STD * free.sum()) + of_rules / _RULE_STD
        rho = torch.tensor(weights * values, dtype=torch.float32, device=encoded.device, requires_grad=True)
        for examples, baseline_logits in held_out:
            for batch_loss in encoded.losses(examples, baseline_logits, setup.data.labels, rho):
                loss += batch_loss.item()
                gradient += weights * torch.autograd.grad(batch_loss, rho)[0].cpu().numpy()
        return loss, gradient

    bounds = Bounds(np.where(free, 0, start), np.where(free, np.inf, start))
    best: Floats = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxfun": 60, "ftol": 1e-5}).x
    return best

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
from lnt.spec.logic_layer import HARD_RHO

_PRIOR_MEAN = 1.0
_SET_STD, _RULE_STD = 2.0, 0.7
"""The prior's standard deviations: of the rules' mean rho around _PRIOR_MEAN, and of each rho around that mean."""
_LOG_SCALE_STD = 1.0


HeldOutLogits = tuple[Examples, Tensor]


def choose_rho(setup: LogicSetup, held_out: Sequence[HeldOutLogits], start: Floats, free: NDArray[np.bool_]) -> Floats:
    """The maximum a posteriori rho of each rule, given the held-out labels. Only the `free` ones change.

    A hierarchical prior pulls the values together, so a rule that few labels test gets about the rho of the others. A
    grid search for each rule would overfit those few labels, and take a pass over the rows for each rule and value.

    A table's logits are rescaled at the same time. Otherwise a rule that only repeats what an underconfident network
    knows would get a rho, and then do harm where it is wrong. The model's logits are not rescaled, so the values are
    divided by that scale, which keeps the balance between the network and the rules.
    """
    encoded, weights = setup.encoded, np.array([*(rule.weight for rule in setup.checked.rules), 1])
    # A given rho is scaled with the logits. A hard one is not, or one label that breaks it would forbid any scaling.
    is_scaled = torch.as_tensor(~free & (start < HARD_RHO), device=encoded.device)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        values, log_scale = point[:-1], point[-1]
        mean = values[free].mean()
        of_set, of_rules = (mean - _PRIOR_MEAN) / _SET_STD, free * (values - mean) / _RULE_STD
        loss = (of_set**2 + of_rules @ of_rules + (log_scale / _LOG_SCALE_STD) ** 2) / 2
        of_values = free * of_set / (_SET_STD * free.sum()) + of_rules / _RULE_STD
        gradient = np.append(of_values, log_scale / _LOG_SCALE_STD**2)
        weighted = torch.tensor(weights * point, dtype=torch.float32, device=encoded.device, requires_grad=True)
        for examples, baseline_logits in held_out:
            scale = weighted[-1].exp()
            logits, rho = baseline_logits * scale, weighted[:-1] * torch.where(is_scaled, scale, 1.0)
            for batch_loss in encoded.losses(examples, logits, setup.data.labels, rho):
                loss += batch_loss.item()
                gradient += weights * torch.autograd.grad(batch_loss, weighted, retain_graph=True)[0].cpu().numpy()
        return loss, gradient

    most_log_scale = 0 if setup.is_tagging else 3
    bounds = Bounds([*np.where(free, 0, start), 0], [*np.where(free, np.inf, start), most_log_scale])
    options = {"maxfun": 60, "ftol": 1e-5}
    best: Floats = minimize(loss_and_gradient, np.append(start, 0), jac=True, bounds=bounds, options=options).x
    return np.where(free, best[:-1] / np.exp(best[-1]), start)

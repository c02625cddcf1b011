"""The loss whose gradient comes from the SMT solver, for the gradients `unsat_core` and `maxsat`."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lnt.rules.smt.solving import Solver
from lnt.rules.theories.terms import Integers

_COST_STEPS = 1_000


def solver_loss(solver: Solver, logits: Sequence[Tensor], labels: Integers, maxsat: bool) -> Tensor:
    """Reinforce the bits z = [f > 0] where they give the label, and otherwise push some of them the other way.

    The gradient is sigmoid(f) - z in the first case. In the second it is sigmoid(f) - (1 - z) for the bits to flip, and
    0 for the rest. The bits to flip are a minimal unsat core or, with `maxsat`, those that weighted MaxSAT flips. A row
    whose label no inputs can give has an infinite loss and no gradient.
    """
    joined = torch.cat([part.flatten(1) for part in logits], dim=1)
    bits = (joined > 0).cpu().numpy()
    queries = list(zip(map(bytes, bits), solver.outputs.encode(labels), strict=True))
    to_flip = [solver.core_bits(*query) for query in queries]
    if maxsat:
        costs = (joined.detach().abs().softmax(dim=1) * _COST_STEPS).long().add(1).tolist()
        to_flip = [
            core and solver.repair_bits(*query, tuple(cost))
            for core, query, cost in zip(to_flip, queries, costs, strict=True)
        ]
    counts = np.array([-1 if found is None else len(found) for found in to_flip], np.int64)
    flipped = np.zeros_like(bits)
    flipped[np.arange(len(bits)).repeat(counts.clip(0)), list(chain.from_iterable(filter(None, to_flip)))] = True
    target, weight = (torch.from_numpy(mask).to(joined) for mask in (bits ^ flipped, flipped | (counts < 0)[:, None]))
    losses = binary_cross_entropy_with_logits(joined, target, weight, reduction="none").sum(dim=1)
    return losses.masked_fill(torch.from_numpy(counts == 0).to(joined.device), math.inf)

"""The gradients that come from the solver, `unsat_core` and `maxsat`, as a loss for every row."""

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


def blame(solver: Solver, logits: Sequence[Tensor], labels: Integers, cheapest: bool) -> Tensor:
    """Reinforce the bits z = [f > 0] where they give the label, and else push some of them the other way.

    The gradient is sigmoid(f) - z in the first case. In the second it is sigmoid(f) - (1 - z) for the bits to blame
    and 0 for the rest. To blame are a minimal unsat core or, if `cheapest`, the bits that weighted MaxSAT flips.
    A row whose label no inputs can give has an infinite loss and no gradient.
    """
    joined = torch.cat([own.flatten(1) for own in logits], dim=1)
    bits = (joined > 0).cpu().numpy()
    questions = list(zip(map(bytes, bits), solver.outputs.encode(labels), strict=True))
    culprits = [solver.core_bits(*question) for question in questions]
    if cheapest:
        costs = (joined.detach().abs().softmax(dim=1) * _COST_STEPS).long().add(1).tolist()
        culprits = [
            core and solver.repair_bits(*question, tuple(own))
            for core, question, own in zip(culprits, questions, costs, strict=True)
        ]
    counts = np.array([-1 if own is None else len(own) for own in culprits], np.int64)
    flipped = np.zeros_like(bits)
    flipped[np.arange(len(bits)).repeat(counts.clip(0)), list(chain.from_iterable(filter(None, culprits)))] = True
    target, weight = (torch.from_numpy(own).to(joined) for own in (bits ^ flipped, flipped | (counts < 0)[:, None]))
    losses = binary_cross_entropy_with_logits(joined, target, weight, reduction="none").sum(dim=1)
    return losses.masked_fill(torch.from_numpy(counts == 0).to(joined.device), math.inf)

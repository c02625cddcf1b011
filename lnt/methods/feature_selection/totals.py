"""The distribution of the number of selected columns, when each is selected independently."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_NEVER = -1e20


def total_log_weights(log_weights: Tensor, largest: int) -> Tensor:
    """From each column's log-weights for off and on, (rows, columns, 2), to those of each total, (rows, totals).

    The last total stands for `largest` and all above it. Halves are convolved level by level, so the work is
    linear in the columns.
    """
    while log_weights.shape[1] > 1:
        width = log_weights.shape[2]
        if log_weights.shape[1] % 2:
            padding = pad(log_weights.new_zeros(len(log_weights), 1, 1), (0, width - 1), value=_NEVER)
            log_weights = torch.cat([log_weights, padding], dim=1)
        first, second = log_weights.chunk(2, dim=1)
        # Reading padded rows one entry short shifts each by its number, which lines up the pairs with equal sums.
        pairs = pad(first[..., :, None] + second[..., None, :], (0, width), value=_NEVER)
        log_weights = pairs.flatten(2)[..., :-width].unflatten(2, (width, -1)).logsumexp(dim=2)
        if log_weights.shape[2] > largest + 1:
            log_weights = torch.cat([log_weights[..., :largest], log_weights[..., largest:].logsumexp(2, True)], dim=2)
    return log_weights[:, 0, : min(largest, log_weights.shape[2]) + 1]


def shift_to_total(logits: Tensor, total: int) -> Tensor:
    """What to add to each row's logits so that the expected number of selected columns is about `total`.

    The shift does not change the distribution given the total, but it keeps that total's probability from underflowing.
    """
    low, high = -logits.amax(dim=1, keepdim=True) - 20, -logits.amin(dim=1, keepdim=True) + 20
    for _ in range(12):
        middle = (low + high) / 2
        too_many = (logits + middle).sigmoid().sum(dim=1, keepdim=True) > total
        low, high = torch.where(too_many, low, middle), torch.where(too_many, middle, high)
    return high

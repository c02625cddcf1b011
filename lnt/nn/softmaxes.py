"""Reaching the logits of a softmax that is called as a function, or that is hidden inside torch's own attention."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode, redispatch_function

Change = Callable[[Tensor, int | None], Tensor]
"""Takes logits, and the dimension that their softmax runs along."""

_SOFTMAXES = {
    getattr(home, name) for home in (torch, Tensor, functional, torch.special) for name in ("softmax", "log_softmax")
}


class Softmaxes(TorchFunctionMode):
    """While it is entered, it asks `meet` at each softmax whether to change the logits, and how."""

    def __init__(self, meet: Callable[[], Change | None]) -> None:
        super().__init__()
        self._meet = meet
        self._heads: int | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            self._heads = args[4]
            with self:
                result = redispatch_function(func, types, args, kwargs)
            self._heads = None
            return result
        if func in _SOFTMAXES and (change := self._meet()):
            return self._softmax(func, change, *args, **kwargs)
        if func is functional.scaled_dot_product_attention and (change := self._meet()):
            return _attention(change, *args, **kwargs)
        return func(*args, **kwargs)

    def _softmax(
        self, func: Any, change: Change, input: Tensor, dim: int | None = None, *rest: Any, **named: Any
    ) -> Any:
        if self._heads:
            # MultiheadAttention folds its heads into the rows here, but not on its fused path. Rules see one shape.
            return func(change(input.unflatten(0, (-1, self._heads)), -1).flatten(0, 1), dim, *rest, **named)
        return func(change(input, dim), dim, *rest, **named)


def _attention(
    change: Change,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Fused attention never shows its logits. So they are worked out here, and go in as the mask of a blank query."""
    keys = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3) if enable_gqa else key
    logits = query @ keys.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        logits = logits.masked_fill(logits.new_ones(logits.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    if attn_mask is not None:
        logits = logits + attn_mask if attn_mask.is_floating_point() else logits.masked_fill(~attn_mask, -math.inf)
    return functional.scaled_dot_product_attention(
        torch.zeros_like(query), key, value, change(logits, -1), dropout_p, enable_gqa=enable_gqa
    )

"""Intercepting the logits of a softmax that no module hook can reach: a function call, or torch's fused attention."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode, redispatch_function

LogitTransform = Callable[[Tensor, int | None], Tensor]
"""Takes logits, and the dimension that their softmax runs along."""

_SOFTMAXES = {
    getattr(namespace, name)
    for namespace in (torch, Tensor, functional, torch.special)
    for name in ("softmax", "log_softmax")
}


class SoftmaxInterceptor(TorchFunctionMode):
    """A context that calls `on_softmax` at each softmax, and applies the transform that it returns, if any."""

    def __init__(self, on_softmax: Callable[[], LogitTransform | None]) -> None:
        super().__init__()
        self._on_softmax = on_softmax
        self._heads: int | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            self._heads = args[4]
            with self:
                result = redispatch_function(func, types, args, kwargs)
            self._heads = None
            return result
        if func in _SOFTMAXES and (transform := self._on_softmax()):
            return self._softmax(func, transform, *args, **kwargs)
        if func is functional.scaled_dot_product_attention and (transform := self._on_softmax()):
            return _attention(transform, *args, **kwargs)
        return func(*args, **kwargs)

    def _softmax(
        self, func: Any, transform: LogitTransform, input: Tensor, dim: int | None = None, *rest: Any, **named: Any
    ) -> Any:
        if self._heads:
            # MultiheadAttention merges its heads into the batch axis here, but not on its fused path. They are split
            # again, so that rules see the same shape on both.
            return func(transform(input.unflatten(0, (-1, self._heads)), -1).flatten(0, 1), dim, *rest, **named)
        return func(transform(input, dim), dim, *rest, **named)


def _attention(
    transform: LogitTransform,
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
    """Scaled dot-product attention with transformed logits.

    The fused kernel does not expose its logits. So they are computed here, and passed as the additive mask of a zero
    query.
    """
    keys = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3) if enable_gqa else key
    logits = query @ keys.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        logits = logits.masked_fill(logits.new_ones(logits.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    if attn_mask is not None:
        logits = logits + attn_mask if attn_mask.is_floating_point() else logits.masked_fill(~attn_mask, -math.inf)
    return functional.scaled_dot_product_attention(
        torch.zeros_like(query), key, value, transform(logits, -1), dropout_p, enable_gqa=enable_gqa
    )

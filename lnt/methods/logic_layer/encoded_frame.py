"""A frame encoded for a network and its rules, with the means to compute logits and count violations on its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lnt.data.splits import Rows
from lnt.methods.logic_layer.batches import Batch, Examples
from lnt.methods.logic_layer.checking import WORDS
from lnt.methods.logic_layer.networks import Encoder, network_inputs
from lnt.rules.logic.network import LogicNetwork, Run


@dataclass(frozen=True)
class RuleCounts:
    """For each rule, the number of places where it could apply, where it fires, and where it is violated."""

    instances: NDArray[np.float64]
    fired: NDArray[np.float64]
    broken: NDArray[np.float64]

    @property
    def violations(self) -> float | None:
        """The share of all firings that are violated."""
        return float(self.broken.sum() / self.fired.sum()) if self.fired.any() else None


class EncodedFrame:
    """`sentences` numbers the sentence of each row, and is None for a table."""

    def __init__(
        self, frame: pl.DataFrame, sentences: NDArray[np.int64] | None, encoder: Encoder, rules: LogicNetwork
    ) -> None:
        self.device, self.sentences, self._rules = rules.prototype.device, sentences, rules
        self.inputs = network_inputs(encoder, frame, self.device)
        self._conditions = rules.plan.conditions(frame, sentences)
        (self._layer,) = rules.plan.graph.layers

    def examples(self, rows: Rows) -> Examples:
        return Examples(rows, self.sentences, self.device)

    def constrain(self, batch: Batch, logits: Tensor, rho: Tensor) -> Tensor:
        return self._start(batch).constrain(self._layer.name, logits, rho)

    def _start(self, batch: Batch) -> Run:
        masks = {} if self.sentences is None else {WORDS: batch.mask}
        return self._rules.start(conditions=batch.take(self._conditions), masks=masks, ignore_padding=True)

    def logits(self, network: nn.Module, examples: Examples) -> Tensor:
        """The network's logits before the rules are applied, in shape (rows, classes)."""
        return self._for_each_row(examples, lambda batch: network(self.inputs, batch))

    def constrained(self, examples: Examples, logits: Tensor, rho: Tensor) -> Tensor:
        """Apply the rules to logits that came from `logits`."""
        if not rho.any():
            return logits
        return self._for_each_row(examples, lambda batch: self.constrain(batch, logits[batch.indices], rho))

    @torch.no_grad()
    def _for_each_row(self, examples: Examples, compute: Callable[[Batch], Tensor]) -> Tensor:
        found = torch.empty(len(examples.rows), self._layer.width or 0, device=self.device)
        for batch in examples.in_order():
            found[batch.indices[batch.mask]] = compute(batch)[batch.mask]
        return found

    @torch.no_grad()
    def count(self, examples: Examples, classes: NDArray[np.int64]) -> RuleCounts:
        """Count firings and violations if the rows had these classes. A number out of range matches no class."""
        totals = np.zeros((3, len(self._rules.plan.rules)))
        chosen = torch.as_tensor(classes[:, None] == np.arange(self._layer.width or 0), device=self.device)
        for batch in examples.in_order() if totals.size else []:
            tally = self._start(batch).count({self._layer.name: chosen[batch.indices].float()})
            totals += torch.stack([tally.instances, tally.fired, tally.broken]).sum(dim=1).cpu().numpy()
        return RuleCounts(*totals)

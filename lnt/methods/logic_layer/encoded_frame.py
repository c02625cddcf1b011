"""A frame encoded for the rules, with the means to compute logits and count violations on its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lnt.data.splits import Rows
from lnt.methods.logic_layer.batches import ROWS_AT_ONCE, Batch, Examples
from lnt.methods.logic_layer.decoding import Chain
from lnt.methods.logic_layer.layer_rules import WORDS, LayerRules
from lnt.rules.logic.network import LogicNetwork, Run
from lnt.rules.logic.transitions import tabulate

_PAIRS_AT_ONCE = 8_000_000
"""Decoding holds a score for each word and pair of tags."""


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
        self, frame: pl.DataFrame, sentences: NDArray[np.int64] | None, rules: LayerRules, circuit: LogicNetwork
    ) -> None:
        self.device, self.sentences, self._rules = circuit.prototype.device, sentences, circuit
        self._conditions, self.rule_features = rules.evaluate(frame, sentences)
        (self._layer,) = rules.plan.graph.layers
        self._classes, self._transitions = self._layer.width or 0, None
        if rules.plan.transitions and sentences is not None:
            conditions = dict(zip(rules.plan.graph.conditions, self._conditions.T, strict=True))
            self._transitions = tabulate(rules.plan.transitions, conditions, sentences, self._classes)
            self._tables = torch.as_tensor(self._transitions.broken, device=self.device).double()

    def examples(self, rows: Rows) -> Examples:
        return Examples(rows, self.sentences, self.device)

    def constrain(self, batch: Batch, logits: Tensor, rho: Tensor) -> Tensor:
        return self._start(batch).constrain(self._layer.name, logits, rho)

    def _start(self, batch: Batch) -> Run:
        masks = {} if self.sentences is None else {WORDS: batch.mask}
        return self._rules.start(conditions=batch.take(self._conditions), masks=masks, ignore_padding=True)

    def logits(self, network: nn.Module, inputs: Any, examples: Examples, rho: Tensor) -> Tensor:
        """The network's logits after the rules have added to them, in shape (rows, classes)."""

        def compute(batch: Batch) -> Tensor:
            logits: Tensor = network(inputs, batch)
            return self.constrain(batch, logits, rho) if rho.any() else logits

        return self._for_each_row(examples, compute)

    def classes(self, examples: Examples, logits: Tensor, rho: Tensor) -> NDArray[np.int64]:
        """The likeliest class of each row, or the likeliest tags of each sentence as a whole."""
        if not (len(logits) and self._decodes(rho)):
            return logits.argmax(dim=1).cpu().numpy()
        best = self._for_each_row(examples, lambda batch: self._chain(batch, logits[batch.indices], rho).best())
        return best.cpu().numpy()

    def log_probs(self, examples: Examples, logits: Tensor, rho: Tensor) -> Tensor:
        if not self._decodes(rho):
            return logits.log_softmax(dim=1)
        found = self._for_each_row(examples, lambda batch: self._chain(batch, logits[batch.indices], rho).marginals())
        return found.to(logits).clamp(torch.finfo(logits.dtype).tiny, 1).log()

    def losses(self, examples: Examples, logits: Tensor, labels: NDArray[np.int64], rho: Tensor) -> Iterator[Tensor]:
        """For each batch, the negative log-likelihood of its labels if the rules are added to these logits."""
        for batch in self._batches(examples):
            constrained, true = self.constrain(batch, logits[batch.indices], rho), batch.take(labels)
            if self._transitions:
                yield self._chain(batch, constrained, rho).loss(true)
            else:
                yield cross_entropy(constrained[batch.mask], true[batch.mask], reduction="sum")

    def _decodes(self, rho: Tensor) -> bool:
        return bool(self._transitions and rho.any() and rho[self._transitions.rules].any())

    def _chain(self, batch: Batch, logits: Tensor, rho: Tensor) -> Chain:
        assert self._transitions
        penalties = batch.take(self._transitions.applies) * rho[self._transitions.rules]
        # Hard rules add thousands to a sentence's score, and 32 bits would then round away the network's logits.
        return Chain(logits.double(), batch.mask, self._tables, penalties.double())

    def _batches(self, examples: Examples) -> Iterator[Batch]:
        rows = _PAIRS_AT_ONCE // self._classes**2 if self._transitions else ROWS_AT_ONCE
        return examples.in_order(min(rows, ROWS_AT_ONCE))

    @torch.no_grad()
    def _for_each_row(self, examples: Examples, compute: Callable[[Batch], Tensor]) -> Tensor:
        parts = [(batch.indices[batch.mask], compute(batch)[batch.mask]) for batch in self._batches(examples)]
        if not parts:
            return torch.empty(0, self._classes, device=self.device)
        indices, values = map(torch.cat, zip(*parts, strict=True))
        return values[indices.argsort()]

    @torch.no_grad()
    def count(self, examples: Examples, classes: NDArray[np.int64]) -> RuleCounts:
        """Count firings and violations if the rows had these classes. A number out of range matches no class."""
        totals = np.zeros((3, len(self._rules.plan.rules)))
        chosen = torch.as_tensor(classes[:, None] == np.arange(self._classes), device=self.device)
        for batch in examples.in_order() if totals.size else []:
            tally = self._start(batch).count({self._layer.name: chosen[batch.indices].float()})
            totals += torch.stack([tally.instances, tally.fired, tally.broken]).sum(dim=1).cpu().numpy()
        return RuleCounts(*totals)

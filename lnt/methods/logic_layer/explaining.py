"""Explaining a logic layer on a table. The columns explain the network's output, and the rules their change to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lnt.evaluation.predictions import Codes
from lnt.models.explanation.explainer import Explained, Explainer, Source, largest_first, score_of
from lnt.models.explanation.shapley import Floats, shapley_values

_ORDERS = 2
"""Rules add to the logits, so they hardly interact, and each order takes a pass through the network for each rule."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LogicExplainer(Explainer):
    rules: Sequence[Source]
    rho: Floats
    logits_on: Callable[[pl.DataFrame], Callable[[Floats], Floats]]
    """For some rows, the function from the rules' strengths to logits of shape (rows, classes)."""

    def explain(self, frame: pl.DataFrame, codes: Codes) -> Iterator[Explained]:
        if frame.is_empty():
            return
        rows = zip(super().explain(frame, codes), self._rule_values(frame, codes).tolist(), strict=True)
        for (score, base_score, contributions), values in rows:
            for rule, value in zip(self.rules, values, strict=True):
                if value:
                    contributions.append({"kind": "rule", "name": rule.name, "contribution": value})
            yield Explained(score + sum(values), base_score, largest_first(contributions))

    def rough_values(self, frame: pl.DataFrame, codes: Codes) -> Iterator[tuple[Source, Floats]]:
        yield from super().rough_values(frame, codes)
        yield from zip(self.rules, self._rule_values(frame, codes).T, strict=True)

    def _rule_values(self, frame: pl.DataFrame, codes: Codes) -> Floats:
        logits = self.logits_on(frame)

        def score(strengths: Floats) -> Floats:
            return np.hstack([score_of(codes, logits(rho)[:, None]) for rho in strengths[0]])

        # Each rule adds its own strength to a vector of strengths. Those vectors are the same for all rows.
        values = shapley_values(score, np.zeros_like(self.rho)[None], np.diag(self.rho)[None], _ORDERS)
        return values.round(9)

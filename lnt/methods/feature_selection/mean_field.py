"""A mean-field approximation for the clauses that share too many columns to be counted exactly."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lnt.methods.feature_selection.compiled_rules import Clause, CompiledRules
from lnt.rules.theories.terms import cells_of, evaluate

SAMPLES = 32


def mean_field_tilts(
    compiled: CompiledRules,
    clauses: Sequence[Clause],
    marginals: NDArray[np.float64],
    strengths: NDArray[np.float64],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """What selecting each column adds to log q, on average over selections drawn from the marginals.

    `marginals` and the result have shape (columns, rows), and `strengths` has shape (rules, rows).
    """
    # Every row gets the same random draws, so that its result does not depend on the other rows in the batch.
    drawn = (random.random((len(marginals), SAMPLES, 1)) < marginals[:, None]).astype(np.int64)
    totals, tilts = drawn.sum(axis=0), np.zeros_like(marginals)
    for rule, violation in clauses:
        cells = cells_of(violation)
        named = {cell: compiled.columns[cell] for cell in cells if cell is not compiled.total}
        touched = np.arange(len(marginals)) if len(named) < len(cells) else np.array(list(named.values()))
        off, on = (
            evaluate(
                violation,
                {cell: np.where(touched[:, None, None] == at, state, drawn[at]) for cell, at in named.items()}
                | {compiled.total: np.minimum(totals - drawn[touched] + state, compiled.total.high)},
            )
            for state in (0, 1)
        )
        tilts[touched] -= strengths[rule] * (on - off).mean(axis=1)
    return tilts

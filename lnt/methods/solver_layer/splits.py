"""The rows that train a seed's model and those that judge it, which hold no copy of the first unless marked."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from lnt.data.duplicates import Repeats
from lnt.data.files.arrays import numbers
from lnt.data.table import Table
from lnt.data.trials import OUTER_FOLDS
from lnt.methods.solver_layer.checking import symbols_name
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import row_count, take
from lnt.rules.theories.theory import Theory
from lnt.spec.data import Datasets


class Split(NamedTuple):
    training: Tensors
    """Without the true symbols."""
    judged: Tensors
    groups: NDArray[np.int64]
    """A number for each judged row, which it shares with its copies."""


class Splits:
    def __init__(self, theory: Theory, data: Datasets, tables: Mapping[str, Table]) -> None:
        parts = {role: _tensors(theory, tables[name]) for role, name in data.references.items()}
        self._theory, self._dataset = theory, parts["dataset"]
        self.validation, self.test = parts.get("validation"), parts.get("test")
        self.warnings: list[str] = []

        prints = pl.DataFrame({
            variable.name: [hash(row.tobytes()) for own in parts.values() for row in own[variable.name].float().numpy()]
            for variable in theory.inputs
        })  # fmt: skip
        repeats, roles = Repeats(prints), np.repeat(list(parts), list(map(row_count, parts.values())))
        known, validation, test = (np.flatnonzero(roles == role) for role in ("dataset", "validation", "test"))
        self.repeated = repeats.of(known, test)
        """Which test rows have the very inputs of a training row."""
        self._groups = np.arange(len(test)) if self.test else repeats.joined(np.arange(len(roles)), known)[known]
        if self.validation and (copies := repeats.of(known, validation)).any():
            self.warnings.append(f"{copies.sum():,} validation rows are copies of a training row, and are left out.")
            self.validation = None if copies.all() else take(self.validation, torch.from_numpy(~copies))

    def of(self, seed: int) -> Split:
        seen = {name: own for name, own in self._dataset.items() if name in self._theory.variables}
        if self.test:
            return Split(seen, self.test, self._groups)
        # Each seed takes another fold, so the five default seeds judge every row once, at no extra cost.
        folds = _folds(self._groups)
        held, kept = folds.pop(seed % len(folds)), np.concatenate(folds)
        return Split(take(seen, torch.tensor(kept)), take(self._dataset, torch.tensor(held)), self._groups[held])


def _folds(groups: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """The rows, with their groups shuffled and kept whole."""
    names, member = np.unique(groups, return_inverse=True)
    turns = np.argsort(np.random.default_rng(0).permutation(len(names)))[member]
    rows = np.argsort(turns, kind="stable")
    firsts = [own[0] for own in np.array_split(np.arange(len(names)), min(OUTER_FOLDS, len(names)))]
    return np.split(rows, np.searchsorted(turns[rows], firsts[1:]))


def _tensors(theory: Theory, table: Table) -> Tensors:
    inputs = [variable.name for variable in theory.inputs]
    values = [variable.name for variable in theory.outputs]
    values += [symbols_name(theory, variable) for variable in theory.inputs]
    arrays = {name: torch.tensor(numbers(name, table.frame[name])) for name in inputs + values if name in table.frame}
    return {name: own.long() if name in values else own for name, own in arrays.items()}

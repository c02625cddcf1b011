"""The arrays of a solver-layer experiment, with their rows numbered across the training, validation and test files."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from lnt.data.duplicates import guard_against_copies
from lnt.data.files.arrays import numbers
from lnt.data.splits import Observations, Rows, Split
from lnt.data.table import Table
from lnt.methods.solver_layer.checking import symbols_name
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import row_count, take
from lnt.rules.theories.theory import Theory
from lnt.spec.data import Datasets


def concatenated(arrays: Tensors, names: Iterable[str]) -> NDArray[np.int64]:
    """The cells of the named arrays, in shape (rows, cells)."""
    return torch.cat([arrays[name].reshape(len(arrays[name]), -1) for name in names], dim=1).numpy()


class Arrays:
    def __init__(self, theory: Theory, source: Datasets, tables: Mapping[str, Table]) -> None:
        self._theory = theory
        self._files = {role: _tensors(theory, tables[reference]) for role, reference in source.references.items()}
        self._roles = np.repeat(list(self._files), list(map(row_count, self._files.values())))
        outputs = [variable.name for variable in theory.outputs]
        self.outputs = np.concatenate([concatenated(file, outputs) for file in self._files.values()])

    def observations(self, labels: NDArray[np.int64], seeds: Sequence[int]) -> Observations:
        """Rows that have the very same inputs count as copies."""
        split = Split(*(np.flatnonzero(self._roles == role) for role in ("dataset", "unlabeled", "validation", "test")))
        hashes = pl.DataFrame({
            name: [hash(row.tobytes()) for file in self._files.values() for row in file[name].float().numpy()]
            for name in (variable.name for variable in self._theory.inputs)
        })  # fmt: skip
        data = Observations(labels=labels, groups=np.arange(len(labels)), splits=dict.fromkeys(seeds, split))
        # Validation rows only draw the training curve here, so a test row may repeat one of them.
        return guard_against_copies(data, hashes, known=split.labeled)

    def take(self, rows: Rows, names: Iterable[str] | None = None) -> Tensors:
        """Those of the named arrays that the file of the rows has. The rows must all come from one file."""
        role = self._roles[rows[0]]
        file, places = self._files[role], rows - np.argmax(self._roles == role)
        named = {name: file[name] for name in (file if names is None else names) if name in file}
        # A slice copies nothing, which matters for a large file of images.
        in_order = (np.diff(places) == 1).all()
        return take(named, slice(places[0], places[-1] + 1) if in_order else torch.from_numpy(places))


def _tensors(theory: Theory, table: Table) -> Tensors:
    inputs = [variable.name for variable in theory.inputs]
    values = [variable.name for variable in theory.outputs]
    values += [symbols_name(theory, variable) for variable in theory.inputs]
    arrays = {name: torch.tensor(numbers(name, table.frame[name])) for name in inputs + values if name in table.frame}
    return {name: array.long() if name in values else array for name, array in arrays.items()}

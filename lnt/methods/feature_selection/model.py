"""A model that selects columns separately for each row. With one selection for all rows, `NetworkModel` is used."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from pydantic import model_validator
from scipy import sparse

from lnt.data.features.matrices import Matrix
from lnt.methods.feature_selection.selectors import Family
from lnt.models.archive import Archive
from lnt.models.explanation.explainer import Explainer
from lnt.models.network import Linear, NetworkModel, TableManifest, as_arrays, as_layers, logits
from lnt.spec.prediction import Prediction
from lnt.training.devices import single_threaded

_SELECTOR = "selector."
_ROWS_AT_ONCE = 4_096


class PerRowManifest(TableManifest):
    family: Family

    @model_validator(mode="after")
    def _selects_its_columns(self) -> Self:
        width, members = len(self.featurizer.types), [column for group in self.family.groups for column in group]
        if self.family.width != width or not 0 <= self.family.size <= width or not set(members) <= set(range(width)):
            raise ValueError("the selector does not fit the columns")
        if self.family.size and self.family.groups:
            raise ValueError("a selector has groups or a size, not both")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class PerRowModel(NetworkModel):
    """The selector reads every column, and the predictor sees only those that it selects."""

    family: Family
    selector: list[Linear]

    def selected(self, rows: Any) -> NDArray[np.bool_]:
        """Shape (rows, columns), in the order of `columns`."""
        return self._selected(self._read_rows(rows, self.input_check()))

    def _selected(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        found = [self._select(self.featurizer.encode(part)) for part in frame.iter_slices(_ROWS_AT_ONCE)]
        return np.concatenate([np.empty((0, self.family.width), bool), *found])

    def _add_details(self, frame: pl.DataFrame, answers: list[Prediction]) -> None:
        for answer, selected in zip(answers, self._selected(frame).tolist(), strict=True):
            answer["selected"] = list(compress(self.columns, selected))

    def _explainer(self) -> Explainer:
        return replace(super()._explainer(), select=self._select)

    def _select(self, matrix: Matrix) -> NDArray[np.bool_]:
        switches = torch.from_numpy(logits(self.selector, matrix).T[None])
        with single_threaded():
            return self.family.selection(switches)[0].T.bool().numpy()

    def _encode(self, frame: pl.DataFrame) -> list[Matrix]:
        """The features of the columns that a row does not select are 0."""
        matrix = self.featurizer.encode(frame)
        selected, columns = self._select(matrix), np.asarray(self.featurizer.source_columns)
        if isinstance(matrix, np.ndarray):
            return [matrix * selected[:, columns]]
        rows = np.repeat(np.arange(frame.height), np.diff(matrix.indptr))
        values = matrix.data * selected[rows, columns[matrix.indices]]
        return [sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)]

    def to_archive(self) -> Archive:
        manifest = PerRowManifest(
            kind="per_row_selection", classes=self.classes, featurizer=self.featurizer, family=self.family
        )
        selector = {_SELECTOR + name: array for name, array in as_arrays(self.selector).items()}
        return Archive.of(manifest, as_arrays(self.layers) | selector)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        manifest, predictor = archive.manifest(PerRowManifest), dict(archive.arrays)
        selector = {
            name.removeprefix(_SELECTOR): predictor.pop(name) for name in archive.arrays if name.startswith(_SELECTOR)
        }
        width, family = manifest.featurizer.width, manifest.family
        layers = as_layers(predictor, width, len(manifest.classes))
        return cls(manifest.classes, manifest.featurizer, layers, family, as_layers(selector, width, family.switches))

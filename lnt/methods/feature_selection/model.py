"""A model that selects columns separately for each row. With one selection for all rows, `NetworkModel` is used."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import model_validator

from lnt.data.features.matrices import Matrix
from lnt.data.rows import read_rows
from lnt.methods.feature_selection.selectors import Family, Selectors
from lnt.models.archive import Archive
from lnt.models.network import NetworkModel, TableManifest, as_arrays, as_layers
from lnt.spec.prediction import Prediction
from lnt.training.devices import CPU, single_threaded
from lnt.training.inputs import Features, GatedFeatures
from lnt.training.stack import Layer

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
    selector: list[Layer]

    def selected(self, rows: Any) -> NDArray[np.bool_]:
        """Shape (rows, columns), in the order of `columns`."""
        frame = read_rows(rows, self.columns, self.featurizer.notation)
        found = [np.empty((0, self.family.width), bool)]
        for part in frame.iter_slices(_ROWS_AT_ONCE):
            inputs = Features(self.featurizer.encode(part), CPU).batch(np.arange(part.height)[None])
            with torch.inference_mode(), single_threaded():
                found.append(self._selectors.gates(inputs, part.height)[0].T.bool().numpy())
        return np.concatenate(found)

    def predictions(self, rows: Any) -> list[Prediction]:
        predictions = super().predictions(rows)
        for prediction, selected in zip(predictions, self.selected(rows).tolist(), strict=True):
            prediction["selected"] = list(compress(self.columns, selected))
        return predictions

    @cached_property
    def _selectors(self) -> Selectors:
        return Selectors(self.family, [self.selector], CPU)

    def _features(self, matrix: Matrix) -> Features:
        return GatedFeatures(Features(matrix, CPU), self._selectors.gates, torch.tensor(self.featurizer.source_columns))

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

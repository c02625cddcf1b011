"""A student that is a linear model, or a perceptron with tanh between its layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from pydantic import Field

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix, stack_columns
from lnt.errors import InputError
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.classifier import Model
from lnt.models.conditions import Condition, Conditions
from lnt.spec.base import each_once
from lnt.training.devices import CPU, single_threaded
from lnt.training.inputs import Features
from lnt.training.stack import Layer, Stack


class TableManifest(Manifest):
    kind: Literal["table", "per_row_selection"] = "table"
    classes: Annotated[list[str], Field(min_length=2), each_once("class")]
    featurizer: Featurizer
    conditions: list[Condition] = Field([], max_length=limits.MODEL_CONDITIONS)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkModel(Model):
    layers: list[Layer]
    conditions: Conditions | None = field(default=None, kw_only=True)
    """Their features follow those of the featurizer."""

    def _encode(self, frame: pl.DataFrame) -> Matrix:
        matrix = super()._encode(frame)
        return stack_columns([matrix, self.conditions.encode(frame)]) if self.conditions else matrix

    def _probabilities(self, matrix: Matrix) -> NDArray[np.float32]:
        with torch.inference_mode(), single_threaded():
            log_probs = self._stack.predict(self._features(matrix), np.arange(matrix.shape[0])[None])
            return log_probs.exp().numpy()[0, 0].T

    def _features(self, matrix: Matrix) -> Features:
        return Features(matrix, CPU)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of([self.layers], arms=1, device=CPU)

    def to_archive(self) -> Archive:
        stated = self.conditions.stated if self.conditions else []
        manifest = TableManifest(classes=self.classes, featurizer=self.featurizer, conditions=stated)
        return Archive.of(manifest, as_arrays(self.layers))

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        manifest = archive.manifest(TableManifest)
        width = manifest.featurizer.width + len(manifest.conditions)
        layers = as_layers(archive.arrays, width, len(manifest.classes))
        try:
            conditions = Conditions(manifest.conditions, manifest.featurizer.types) if manifest.conditions else None
        except InputError as error:
            raise damaged(f"a condition does not fit the columns ({error})") from None
        return cls(manifest.classes, manifest.featurizer, layers, conditions=conditions)


def as_arrays(layers: Sequence[Layer]) -> dict[str, NDArray[Any]]:
    return {
        f"{depth}.{part}": array.numpy() for depth, layer in enumerate(layers) for part, array in vars(layer).items()
    }


def as_layers(arrays: Mapping[str, NDArray[Any]], features: int, classes: int) -> list[Layer]:
    """The arrays as layers, each of which takes what the one before it gives."""
    names = [(f"{depth}.weight", f"{depth}.bias") for depth in range(max(len(arrays) // 2, 1))]
    if strays := arrays.keys() ^ {name for pair in names for name in pair}:
        raise damaged(f"the array {min(strays)[:80]!r} is missing or has no place")
    sizes = [features, *(arrays[bias].size for _, bias in names[:-1]), classes]
    for depth, (weight, bias) in enumerate(names):
        for name, shape in ((weight, (sizes[depth + 1], sizes[depth])), (bias, (sizes[depth + 1],))):
            found = arrays[name]
            if found.shape != shape or found.dtype != np.float32 or not len(found):
                raise damaged(f"the array {name!r} is {found.dtype} {found.shape} where float32 {shape} belongs")
    return [Layer(torch.tensor(arrays[weight]), torch.tensor(arrays[bias])) for weight, bias in names]

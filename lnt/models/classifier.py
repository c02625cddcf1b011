"""A classifier of table rows, with its preprocessing."""

import reprlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from pydantic import Field

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.rows import read_rows
from lnt.errors import InputError
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.loading import Predictor
from lnt.spec.base import each_once
from lnt.spec.data import ColumnType
from lnt.spec.prediction import Prediction
from lnt.training.devices import CPU, lean_cpu
from lnt.training.inputs import Features
from lnt.training.stack import Layer, Stack

_ROWS_AT_ONCE = 20_000


class TableManifest(Manifest):
    kind: Literal["table", "per_row_selection"] = "table"
    classes: Annotated[list[str], Field(min_length=2), each_once("class")]
    featurizer: Featurizer


class Classifier(Predictor):
    """Wherever a method takes `rows`, give a Polars or pandas frame, a mapping of columns or a list of rows."""

    classes: list[str]

    @abstractmethod
    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        """Shape (rows, classes), in the order of `classes`."""

    def predict(self, rows: Any) -> list[str]:
        """The likeliest class of each row."""
        return self._labels(self.predict_proba(rows))

    def predictions(self, rows: Any) -> list[Prediction]:
        return self._answers(self.predict_proba(rows))

    def _answers(self, probabilities: NDArray[np.float32]) -> list[Prediction]:
        if probabilities.size > limits.PROBABILITIES:
            raise InputError(
                f"the answer would hold {probabilities.size:,} probabilities, and the limit is "
                f"{limits.PROBABILITIES:,}; give fewer rows, or call the model's predict_proba"
            )
        return [
            {"label": label, "probabilities": dict(zip(self.classes, shares, strict=True))}
            for label, shares in zip(self._labels(probabilities), probabilities.tolist(), strict=True)
        ]

    def _labels(self, probabilities: NDArray[np.float32]) -> list[str]:
        return np.array(self.classes, object)[probabilities.argmax(axis=1)].tolist()


@dataclass(frozen=True, eq=False, repr=False)
class Model(Classifier):
    classes: list[str]
    featurizer: Featurizer
    layers: list[Layer]

    def __repr__(self) -> str:
        return f"<lnt.Model classes={self.classes} columns={reprlib.repr(list(self.columns))}>"

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """The columns that it reads. Any others are ignored."""
        return self.featurizer.types

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        frame = read_rows(rows, self.columns, self.featurizer.notation)
        probabilities = np.empty((frame.height, len(self.classes)), np.float32)
        for start in range(0, frame.height, _ROWS_AT_ONCE):
            part = frame.slice(start, _ROWS_AT_ONCE)
            features = self._features(part)
            with torch.inference_mode(), lean_cpu():
                log_probs = self._stack.predict(features, np.arange(part.height)[None])
                probabilities[start : start + part.height] = log_probs.exp().numpy()[0, 0].T
        return probabilities

    def _features(self, frame: pl.DataFrame) -> Features:
        return Features(self.featurizer.encode(frame), CPU)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of([self.layers], arms=1, device=CPU)

    def to_archive(self) -> Archive:
        return Archive.of(TableManifest(classes=self.classes, featurizer=self.featurizer), as_arrays(self.layers))

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        manifest = archive.manifest(TableManifest)
        layers = as_layers(archive.arrays, manifest.featurizer.width, len(manifest.classes))
        return cls(manifest.classes, manifest.featurizer, layers)


def as_arrays(layers: Sequence[Layer]) -> dict[str, NDArray[Any]]:
    return {f"{depth}.{part}": own.numpy() for depth, layer in enumerate(layers) for part, own in vars(layer).items()}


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

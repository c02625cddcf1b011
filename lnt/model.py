"""A trained classifier with its preprocessing, and its file: a zip of JSON and safetensors."""

import io
import zipfile
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
import safetensors.torch
import torch
from numpy.typing import NDArray
from pydantic import BaseModel

from lnt.data import cells
from lnt.data.features import Featurizer
from lnt.data.notation import standardise
from lnt.data.table import as_frame, conform
from lnt.errors import InputError
from lnt.training.devices import CPU
from lnt.training.inputs import Features
from lnt.training.stack import Layer, Stack


class Manifest(BaseModel):
    format: Literal[1] = 1
    classes: list[str]
    featurizer: Featurizer


@dataclass(frozen=True)
class Model:
    classes: list[str]
    featurizer: Featurizer
    layers: list[Layer]

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        """Shape (rows, classes). `rows` is a Polars or pandas frame, a mapping of columns or a list of rows."""
        frame = as_frame(rows)
        used = pl.DataFrame([cells.tidy(column) for column in frame if column.name in self.featurizer.types])
        typed = conform(standardise(used)[0], self.featurizer.types)
        features = Features(self.featurizer.encode(typed), CPU)
        with torch.inference_mode():
            return self._stack.predict(features, np.arange(frame.height)[None])[0, 0].T.exp().numpy()

    def predict(self, rows: Any) -> list[str]:
        """The likeliest class of each row."""
        return [self.classes[index] for index in self.predict_proba(rows).argmax(axis=1)]

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of([self.layers], arms=1, device=CPU)

    def to_bytes(self) -> bytes:
        tensors = {
            f"{depth}.{part}": tensor for depth, layer in enumerate(self.layers) for part, tensor in vars(layer).items()
        }
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            manifest = Manifest(classes=self.classes, featurizer=self.featurizer)
            archive.writestr(zipfile.ZipInfo("model.json"), manifest.model_dump_json())
            archive.writestr(zipfile.ZipInfo("weights.safetensors"), safetensors.torch.save(tensors))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                manifest = Manifest.model_validate_json(archive.read("model.json"))
                tensors = safetensors.torch.load(archive.read("weights.safetensors"))
            layers = [Layer(tensors[f"{i}.weight"], tensors[f"{i}.bias"]) for i in range(len(tensors) // 2)]
        except (zipfile.BadZipFile, KeyError, ValueError, safetensors.SafetensorError) as error:
            raise InputError(f"this is not an lnt model file, or it is damaged: {error}") from None
        return cls(manifest.classes, manifest.featurizer, layers)

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())


def load(path: str | PathLike[str]) -> Model:
    """Open a model file. Nothing in it is ever executed."""
    return Model.from_bytes(Path(path).read_bytes())

"""A student that is a linear model, or a perceptron with tanh between its layers. It runs without torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from lnt import limits
from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix, product
from lnt.errors import InputError
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.classifier import Model
from lnt.models.conditions import Condition, Conditions
from lnt.models.explanation.explainer import Explainer
from lnt.spec.base import each_once

if TYPE_CHECKING:
    from lnt.training.stack import Layer


@dataclass(frozen=True)
class Linear:
    """A trained layer, shaped as in `torch.nn.Linear`."""

    weight: NDArray[np.float32]
    bias: NDArray[np.float32]

    def __post_init__(self) -> None:
        # SciPy copies the transposed weights for each sparse product, unless they lie in this order.
        vars(self)["weight"] = np.asfortranarray(self.weight)

    def __call__(self, *inputs: Matrix) -> NDArray[np.float32]:
        """The inputs may come as several blocks of columns."""
        return product(inputs, self.weight.T) + self.bias


def from_torch(layers: Iterable["Layer"]) -> list[Linear]:
    return [Linear(layer.weight.numpy(), layer.bias.numpy()) for layer in layers]


def logits(layers: Sequence[Linear], *features: Matrix) -> NDArray[np.float32]:
    """From shape (rows, features) to shape (rows, classes)."""
    return _through_tanh(layers[1:], layers[0](*features))


def _through_tanh(layers: Sequence[Linear], values: NDArray[Any]) -> NDArray[np.float32]:
    for layer in layers:
        values = layer(np.tanh(values))
    return values


class TableManifest(Manifest):
    kind: Literal["table", "multi_label", "per_row_selection"] = "table"
    classes: Annotated[list[str], Field(min_length=2), each_once("class")]
    featurizer: Featurizer
    conditions: list[Condition] = Field([], max_length=limits.MODEL_CONDITIONS)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkModel(Model):
    layers: list[Linear]
    conditions: Conditions | None = field(default=None, kw_only=True)
    """Their features follow those of the featurizer."""

    def _encode(self, frame: pl.DataFrame) -> list[Matrix]:
        blocks = super()._encode(frame)
        return [*blocks, self.conditions.encode(frame)] if self.conditions else blocks

    def _probabilities(self, blocks: list[Matrix]) -> NDArray[np.float32]:
        # With classes on the first axis, the maximum and the sum are many times faster.
        scores = np.ascontiguousarray(logits(self.layers, *blocks).T)
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def _explainer(self) -> Explainer:
        first, *later = self.layers
        head = partial(_through_tanh, later) if later else None
        means = self.training.average_features
        return Explainer(self.featurizer, first.weight, first.bias, head, means, self.conditions)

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


def as_arrays(layers: Sequence[Linear]) -> dict[str, NDArray[Any]]:
    return {f"{depth}.{part}": array for depth, layer in enumerate(layers) for part, array in vars(layer).items()}


def as_layers(arrays: Mapping[str, NDArray[Any]], features: int, classes: int) -> list[Linear]:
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
    return [Linear(arrays[weight], arrays[bias]) for weight, bias in names]

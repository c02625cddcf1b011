"""Turning typed columns into a matrix. A fitted featurizer is plain JSON."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from lnt.data.features.encoders import Cycles, Folded, OneHot, Scaled, Steps
from lnt.data.features.matrices import Matrix, piled, side_by_side
from lnt.data.features.text_encoders import Embedding, TfIdf
from lnt.spec.data import ColumnType, Convention

_ROWS_AT_ONCE = 20_000

Encoder = Annotated[Scaled | Steps | Folded | Cycles | OneHot | TfIdf | Embedding, Field(discriminator="encoding")]


@dataclass(frozen=True)
class FeatureOptions:
    """One way to turn a table into features."""

    words: bool = True
    letters: bool = True
    steps: bool = False
    encoder: str | None = None
    folded: bool = False

    def fit(self, column: pl.Series, type: ColumnType) -> Iterator[Encoder]:
        if type in ("number", "date"):
            yield (scaled := Scaled.fit(column))
            if type == "number" and self.folded and column.drop_nulls().n_unique() > 2:
                yield Folded.fit(column, scaled.mean)
        if type == "number" and self.steps:
            yield Steps.fit(column)
        if type == "date":
            yield Cycles.fit(column)
        if type == "category":
            yield OneHot.fit(column)
        if type == "text" and self.words:
            yield TfIdf.fit(column, "words")
        if type == "text" and self.letters:
            yield TfIdf.fit(column, "letters")
        if type == "text" and self.encoder:
            yield Embedding.fit(column, self.encoder)


class Featurizer(BaseModel):
    types: dict[str, ColumnType]
    """The columns that it reads."""
    encoders: list[Encoder]
    notation: list[Convention] = []
    """The training table's, by which new rows are read too."""

    @model_validator(mode="after")
    def _encoders_fit_their_columns(self) -> Self:
        for encoder in self.encoders:
            if self.types.get(encoder.column) not in encoder.reads:
                raise ValueError(f"{encoder.encoding!r} needs {encoder.column!r} to be a {encoder.reads[0]} column")
        return self

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        types: dict[str, ColumnType],
        view: FeatureOptions | None = None,
        notation: Collection[Convention] = (),
    ) -> Self:
        view = view or FeatureOptions()
        encoders = [encoder for name in types for encoder in view.fit(frame[name], types[name])]
        return cls(types=types, encoders=encoders, notation=list(notation))

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def source_columns(self) -> NDArray[np.int64]:
        """For each feature, the position in `types` of the column that it comes from."""
        positions = {name: position for position, name in enumerate(self.types)}
        return np.repeat([positions[own.column] for own in self.encoders], [own.width for own in self.encoders])

    def only(self, columns: Collection[str]) -> Self:
        types = {name: type for name, type in self.types.items() if name in columns}
        encoders = [own for own in self.encoders if own.column in types]
        return type(self)(types=types, encoders=encoders, notation=self.notation)

    def encode(self, frame: pl.DataFrame) -> Matrix:
        """Sparse if any column is text or has many categories, and dense otherwise."""
        parts = (frame.slice(start, _ROWS_AT_ONCE) for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE))
        blocks = ([encoder.encode(part[encoder.column]) for encoder in self.encoders] for part in parts)
        return piled(map(side_by_side, blocks), frame.height)

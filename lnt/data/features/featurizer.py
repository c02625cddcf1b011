"""The featurizer, which turns a table's typed columns into a feature matrix. A fitted one is stored as JSON."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from lnt.data.features.encoders import Cycles, Folded, OneHot, Scaled, Steps
from lnt.data.features.matrices import Matrix, stack_columns, stack_rows
from lnt.data.features.text_encoders import Embedding, NamedEmbedding, TfIdf
from lnt.spec.data import ColumnType, Convention

_ROWS_AT_ONCE = 20_000

Encoder = Annotated[
    Scaled | Steps | Folded | Cycles | OneHot | TfIdf | Embedding | NamedEmbedding, Field(discriminator="encoding")
]


@dataclass(frozen=True)
class FeatureOptions:
    """Which optional encoders to use: word and character n-grams, embeddings, and distance from the mean."""

    words: bool = True
    letters: bool = True
    encoder: str | None = None
    folded: bool = False

    def fit(self, column: pl.Series, type: ColumnType) -> Iterator[Encoder]:
        if type in ("number", "date"):
            yield (scaled := Scaled.fit(column))
            if type == "number" and self.folded and column.drop_nulls().n_unique() > 2:
                yield Folded.fit(column, scaled.mean)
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
    """How the training table writes numbers and dates. New rows are read the same way."""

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
        options: FeatureOptions | None = None,
        notation: Collection[Convention] = (),
    ) -> Self:
        options = options or FeatureOptions()
        encoders = [encoder for name in types for encoder in options.fit(frame[name], types[name])]
        return cls(types=types, encoders=encoders, notation=list(notation))

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def source_columns(self) -> NDArray[np.int64]:
        """For each feature, the position in `types` of the column that it comes from."""
        positions = {name: position for position, name in enumerate(self.types)}
        return np.repeat(
            [positions[encoder.column] for encoder in self.encoders], [encoder.width for encoder in self.encoders]
        )

    def features_of(self, columns: Collection[str]) -> NDArray[np.bool_]:
        """A mask of the features that come from these columns."""
        return np.array([name in columns for name in self.types])[self.source_columns]

    def only(self, columns: Collection[str]) -> Self:
        types = {name: type for name, type in self.types.items() if name in columns}
        encoders = [encoder for encoder in self.encoders if encoder.column in types]
        return type(self)(types=types, encoders=encoders, notation=self.notation)

    def encode(self, frame: pl.DataFrame) -> Matrix:
        """Sparse if any column is text or has many categories, and dense otherwise."""
        parts = (frame.slice(start, _ROWS_AT_ONCE) for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE))
        return stack_rows((stack_columns(self.blocks(part)) for part in parts), frame.height)

    def blocks(self, frame: pl.DataFrame) -> list[Matrix]:
        """The features of each encoder, which `encode` joins."""
        return [encoder.encode(frame.get_column(encoder.column)) for encoder in self.encoders]

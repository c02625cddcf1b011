"""A table as lnt keeps it: tidy cells, and a profile of its columns."""

import io
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from lnt.data import cells
from lnt.data.notation import standardise
from lnt.data.profiling import profile_column
from lnt.data.reading import check_size, read_frame
from lnt.errors import InputError, located, unknown
from lnt.spec.data import ColumnType, Profile

_PROFILE_KEY = "lnt.profile"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    profile: Profile

    @classmethod
    def from_file(cls, content: bytes, name: str) -> Self:
        with located(subject=f"file {name!r}"):
            return cls.from_frame(read_frame(content, name))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        check_size(*frame.shape)
        frame = pl.DataFrame([cells.tidy(column) for column in frame])
        if frame.width:
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        if frame.is_empty():
            raise InputError("the table has no rows below its header")
        frame, doubts = standardise(frame)
        columns = {column.name: profile_column(column, doubts.get(column.name)) for column in frame}
        return cls(frame, Profile(rows=frame.height, columns=columns))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        self.frame.write_parquet(file, compression="lz4", metadata={_PROFILE_KEY: self.profile.model_dump_json()})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        profile = pl.read_parquet_metadata(io.BytesIO(content))[_PROFILE_KEY]
        return cls(pl.read_parquet(io.BytesIO(content)), Profile.model_validate_json(profile))


def as_frame(rows: Any, only: Container[str] | None = None) -> pl.DataFrame:
    """A Polars frame from a Polars or pandas frame, a mapping of columns, or a list of rows.

    Columns that are not among `only` may be left out.
    """
    if isinstance(rows, pl.DataFrame):
        return rows
    if not hasattr(rows, "items"):
        rows = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    try:
        return pl.DataFrame(
            [_series(str(name), own) for name, own in rows.items() if only is None or str(name) in only]
        )
    except (pl.exceptions.DuplicateError, pl.exceptions.ShapeError) as error:
        raise InputError(f"the columns do not make a table: {error}") from None


def _series(name: str, values: Any) -> pl.Series:
    if hasattr(values, "iloc"):
        # By way of NumPy, since Polars's own conversion of pandas's text columns needs pyarrow.
        plain = isinstance(values.dtype, np.dtype) and values.dtype != object
        values = values.to_numpy() if plain else values.to_numpy(dtype=object, na_value=None)
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Collection):
        raise InputError(f"column {name!r} is a single value; put one row in a list, as in [row]")
    return pl.Series(name, values, strict=False)


def conform(frame: pl.DataFrame, types: Mapping[str, ColumnType]) -> pl.DataFrame:
    """The columns that `types` names, each read as its type."""
    for name in types:
        if name not in frame:
            raise InputError(unknown("column", name, [other for other in frame.columns if other not in types]))
    return pl.DataFrame([cells.read_as(frame[name], type) for name, type in types.items()])

"""A table as lnt keeps it: tidy cells, and a profile of its columns."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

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


def as_frame(rows: Any) -> pl.DataFrame:
    """A Polars frame from a Polars or pandas frame, a mapping of columns, or a list of rows."""
    if isinstance(rows, pl.DataFrame):
        return rows
    if hasattr(rows, "iloc"):
        return pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in rows.items()])
    if isinstance(rows, Mapping):
        return pl.DataFrame(dict(rows), strict=False)
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)


def _from_pandas(column: Any) -> pl.Series:
    # By way of NumPy, since Polars's own conversion of text columns needs pyarrow.
    values = column.to_numpy()
    if values.dtype != object:
        return pl.Series(values)
    return pl.Series(column.to_numpy(dtype=object, na_value=None).tolist(), strict=False)


def conform(frame: pl.DataFrame, types: Mapping[str, ColumnType]) -> pl.DataFrame:
    """The columns that `types` names, each read as its type."""
    for name in types:
        if name not in frame:
            raise InputError(unknown("column", name, [other for other in frame.columns if other not in types]))
    return pl.DataFrame([cells.read_as(frame[name], type) for name, type in types.items()])

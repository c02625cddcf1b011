"""A table as lnt keeps it: tidy cells, and a profile of its columns."""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from types import NoneType
from typing import Any, Self

import numpy as np
import polars as pl

from lnt.data import arrays, cells
from lnt.data.conll import read_conll
from lnt.data.giveaways import as_labels, likely_labels
from lnt.data.notation import CONVENTIONS, reads_alone, standardise
from lnt.data.profiling import profile_column
from lnt.data.reading import read_frame
from lnt.data.sizes import check_size
from lnt.data.unpacking import decode, unpack
from lnt.errors import InputError, located, unknown
from lnt.spec.data import ColumnType, Convention, Profile

_PROFILE_KEY = "lnt.profile"
_WRITTEN = "lnt.written:"
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    profile: Profile
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    """The user's own spelling of the columns that were in a notation, such as `10%`. They may be classes after all."""

    @classmethod
    def from_file(cls, content: bytes, name: str) -> Self:
        with located(subject=f"file {name!r}"):
            content, name = unpack(content, name)
            if name.lower().endswith(".npz"):
                return cls.from_arrays(arrays.read_npz(content))
            if name.lower().endswith(".conll"):
                return cls(*read_conll(decode(content)))
            return cls.from_frame(read_frame(content, name))

    @classmethod
    def from_arrays(cls, given: Any) -> Self:
        return cls(*arrays.tabulate(by_column(given)))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        check_size(*frame.shape)
        frame = pl.DataFrame([cells.tidy(column) for column in frame])
        if frame.width:
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        frame = _without_totals(frame)
        if frame.is_empty():
            raise InputError("the table has no rows below its header")
        read = standardise(frame)
        written = {column.name: column for column in frame if column.dtype != read.frame[column.name].dtype}
        columns = {own.name: profile_column(own, frame[own.name], read.doubts.get(own.name)) for own in read.frame}
        as_label = as_labels(likely_labels(columns), read.frame, frame, columns)
        profile = Profile(rows=frame.height, columns=columns, notation=read.notation, as_label=as_label)
        return cls(read.frame, profile, written)

    def with_label(self, name: str) -> Self:
        """The table, with a profile that knows what would give this label away, however unlikely a label it seemed."""
        profile, name = self.profile, self.profile.label(name)
        if name in profile.as_label or name not in profile.columns or not profile.columns[name].values:
            return self
        found = as_labels([name], self.frame, self.frame.with_columns(**self.written), profile.columns)
        return replace(self, profile=profile.model_copy(update={"as_label": profile.as_label | found}))

    def column(self, name: str, type: ColumnType) -> pl.Series:
        """The cells to read as this type."""
        return self.frame[name] if type in ("number", "date") else self.written.get(name, self.frame[name])

    def frame_for(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        return self.frame.with_columns(self.column(name, types[name]) for name in self.written if name in types)

    def frame_for_any(self) -> pl.DataFrame:
        """For a model of unknown types: cells as they were written, unless it takes the whole file to read them."""
        return self.frame.with_columns(column for column in self.written.values() if reads_alone(column))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        whole = self.frame.hstack([column.alias(_WRITTEN + name) for name, column in self.written.items()])
        whole.write_parquet(file, compression="lz4", metadata={_PROFILE_KEY: self.profile.model_dump_json()})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        profile = Profile.model_validate_json(pl.read_parquet_metadata(io.BytesIO(content))[_PROFILE_KEY])
        whole, width = pl.read_parquet(io.BytesIO(content)), len(profile.columns)
        names = [name.removeprefix(_WRITTEN) for name in whole.columns[width:]]
        return cls(whole[:, :width], profile, {name: whole[_WRITTEN + name].alias(name) for name in names})


def _without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet's last row may add up the others. It says so in a word of its own, and has empty cells."""
    for column in frame:
        says_so = column.dtype == pl.String and len(column) > 2 and _TOTAL.fullmatch(column[-1] or "")
        if says_so and (column == column[-1]).sum() == 1 and None in frame.row(-1):
            return frame.head(-1)
    return frame


def as_frame(rows: Any) -> pl.DataFrame:
    """A Polars frame from anything that `by_column` takes."""
    if isinstance(rows, pl.DataFrame):
        return rows
    try:
        return pl.DataFrame([_series(name, values) for name, values in by_column(rows).items()])
    except pl.exceptions.ShapeError as error:
        raise InputError(f"the columns differ in length: {error}") from None


def by_column(rows: Any) -> dict[str, Any]:
    """The columns of a Polars or pandas frame, a mapping or a list of rows. Those of an array are x0, x1 and so on."""
    if isinstance(rows, pl.DataFrame):
        return rows.to_dict()
    if isinstance(rows, Mapping) or (hasattr(rows, "iloc") and rows.ndim == 2):
        columns = {str(name): values for name, values in rows.items()}
        if len(columns) < len(rows.keys()):
            raise InputError("two columns have the same name; rename or drop one")
        return columns
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return {f"x{index}": values for index, values in enumerate(rows.T)}
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        return {str(name): [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    raise InputError(
        "give a data frame, a mapping of columns, a list of rows that each map columns to values, "
        f"or an array of shape (rows, columns); this {type(rows).__name__} is none of them"
    )


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, str) or not isinstance(values, Collection):
        raise InputError(f"column {name!r} is a single value; put one row in a list, as in [row]")
    if hasattr(values, "iloc"):
        return _from_pandas(name, values)
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, np.ndarray) and values.dtype != object:
        # Polars takes no times that are counted in whole seconds.
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {str} or {float} <= kinds <= {float, int}:
        return pl.Series(name, values, pl.String if str in kinds else pl.Float64)
    # Polars would bend the values of a mixed column to one type, so that True beside 2 became 1.
    return cells.as_text(name, values)


def _from_pandas(name: str, column: Any) -> pl.Series:
    # By way of NumPy, since Polars's own conversion of text columns needs pyarrow.
    if isinstance(column.dtype, np.dtype):
        return _series(name, column.to_numpy())
    codes, distinct = column.factorize()
    # A missing cell has the code -1, which picks the null at the end.
    return _series(name, [*distinct.tolist(), None]).gather(codes)


def conform(frame: pl.DataFrame, types: Mapping[str, ColumnType], usual: Collection[Convention] = ()) -> pl.DataFrame:
    """The columns that `types` names, each read as its type, and by the `usual` conventions where in doubt."""
    for name in types:
        if name not in frame:
            raise InputError(unknown("column", name, [other for other in frame.columns if other not in types]))
    if usual:
        frame = frame.with_columns(
            standardise(frame[[name for name in types if types[name] in CONVENTIONS]], usual).frame
        )
    return pl.DataFrame([cells.read_as(frame[name], type) for name, type in types.items()])

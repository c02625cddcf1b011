"""A table as lnt keeps it: tidy cells, and a profile of its columns."""

import io
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import polars as pl

from lnt.data.columns import bulk, cells
from lnt.data.columns.notation import CONVENTIONS, reads_alone, standardise
from lnt.data.columns.profiling import profile_columns
from lnt.data.columns.units import symbols_of, units_in
from lnt.data.files import arrays
from lnt.data.files.conll import read_conll
from lnt.data.files.frames import by_column
from lnt.data.files.reading import read_frame
from lnt.data.files.sizes import check_size
from lnt.data.files.totals import without_totals
from lnt.data.files.unpacking import decode, unpack
from lnt.data.leakage import as_labels, likely_labels
from lnt.errors import InputError, located, unknown
from lnt.spec.data import ColumnType, Convention, Profile

_PROFILE_KEY = "lnt.profile"
_WRITTEN = "lnt.written:"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    profile: Profile
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    """The user's own spelling of the columns that were in a notation, such as `10%`. They may be classes after all."""

    @classmethod
    def from_file(cls, content: bytes, name: str, profiled: bool = True) -> Self:
        """Rows to predict need not be `profiled`, as the model knows their types. The profile then has no columns."""
        with located(subject=f"file {name!r}"):
            content, name = unpack(content, name)
            if name.lower().endswith(".npz"):
                return cls.from_arrays(arrays.read_npz(content))
            if name.lower().endswith(".conll"):
                return cls(*read_conll(decode(content)))
            return cls.from_frame(read_frame(content, name), profiled)

    @classmethod
    def from_arrays(cls, given: Any) -> Self:
        return cls(*arrays.tabulate(by_column(given)))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, profiled: bool = True) -> Self:
        check_size(*frame.shape)
        frame = without_totals(_tidy(frame))
        if frame.is_empty():
            raise InputError("the table has no rows below its header")
        units, given = units_in(frame), frame.to_dict()
        read, measured = standardise(frame, units), symbols_of(units)
        written = {
            own.name: given[own.name]
            for own in read.frame
            if own.name in measured or own.dtype != given[own.name].dtype
        }
        columns = profile_columns(read, given, measured) if profiled else {}
        as_label = as_labels(likely_labels(columns), read.frame, written, columns) if profiled else {}
        profile = Profile(rows=frame.height, columns=columns, notation=[*read.notation, *units], as_label=as_label)
        return cls(read.frame, profile, written)

    def with_label(self, name: str) -> Self:
        """The table, with a profile that knows what would give this label away, however unlikely a label it seemed."""
        profile, name = self.profile, self.profile.label(name)
        if name in profile.as_label or name not in profile.columns or not profile.columns[name].values:
            return self
        found = as_labels([name], self.frame, self.written, profile.columns)
        return replace(self, profile=profile.model_copy(update={"as_label": profile.as_label | found}))

    def column(self, name: str, type: ColumnType) -> pl.Series:
        """The cells to read as this type."""
        return self.frame[name] if type in ("number", "date") else self.written.get(name, self.frame[name])

    def columns(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        return pl.DataFrame([self.column(name, type) for name, type in types.items()])

    def frame_for(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """For a model of these types. Units stay, since only the model knows whether they are its own."""
        return self._as_written(name for name in self.written if types.get(name) in ("category", "text"))

    def frame_for_any(self) -> pl.DataFrame:
        """For a model of unknown types: cells as they were written, unless it takes the whole file to read them."""
        return self._as_written(name for name, column in self.written.items() if reads_alone(column))

    def _as_written(self, names: Iterable[str]) -> pl.DataFrame:
        return self.frame.with_columns(self.written[name] for name in {*names, *symbols_of(self.profile.notation)})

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


def _tidy(frame: pl.DataFrame) -> pl.DataFrame:
    """With tidy cells, and no empty rows."""
    for name, dtype in frame.schema.items():
        cells.check_flat(name, dtype)
        if re.fullmatch(r"\*|\^.*\$", name):
            raise InputError(f"the column name {name!r} would be taken for a pattern of names; rename it")
    frame = pl.DataFrame(list(bulk.each(cells.tidy, frame)))
    if frame.width and all(column.has_nulls() for column in frame):
        return frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    return frame


def conform(frame: pl.DataFrame, types: Mapping[str, ColumnType], usual: Collection[Convention] = ()) -> pl.DataFrame:
    """The columns that `types` names, each read as its type, and by the `usual` conventions where in doubt."""
    for name in types:
        if name not in frame:
            raise InputError(unknown("column", name, [other for other in frame.columns if other not in types]))
    if usual and (notated := [name for name in types if types[name] in CONVENTIONS]):
        frame = frame.with_columns(standardise(frame[notated], usual).frame)
    read = {}
    for type in dict.fromkeys(types.values()):
        columns = [frame[name] for name in types if types[name] == type]
        for column, parsed in zip(columns, bulk.each(partial(cells.parse, type=type), columns), strict=True):
            if len(odd := cells.misfits(column, parsed)):
                raise InputError(cells.misfit_message(column.name, type, odd[0]))
            read[column.name] = parsed
    return pl.DataFrame([read[name] for name in types])

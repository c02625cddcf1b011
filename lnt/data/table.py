"""A table as lnt keeps it: tidy cells, the place of each row in the user's file, and a profile of its columns."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.columns import bulk, cells, dates
from lnt.data.columns.notation import is_unambiguous
from lnt.data.leakage import check_as_labels
from lnt.spec.data import ColumnType, Profile, Unit

_PROFILE_KEY = "lnt.profile"
_WRITTEN, _PLACE = "lnt.written:", "lnt.place:"


@dataclass(frozen=True)
class Places:
    """Where a table's rows stand in its file."""

    rows: pl.Series | None = None
    """The position of each row among all rows under the header. None if no row was left out."""
    lines: pl.Series | None = None
    """The line on which each row starts. None if the format has no lines."""

    def file_row(self, row: int) -> int:
        return row if self.rows is None else self.rows[row]

    def describe(self, row: int) -> str:
        return f"row {self.file_row(row) + 1}" if self.lines is None else f"line {self.lines[row]}"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """The rows that hold data. Empty rows and totals are left out."""
    profile: Profile
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    """The user's own spelling of the columns that were in a notation, such as `10%`. They may be classes after all."""
    places: Places = Places()

    def with_label(self, name: str) -> Self:
        """The table, with a profile that knows which columns would leak this label."""
        profile, name = self.profile, self.profile.label(name)
        if name in profile.as_label or name not in profile.columns or not profile.columns[name].values:
            return self
        found = check_as_labels([name], self.frame, self.written, profile.columns)
        return replace(self, profile=profile.model_copy(update={"as_label": profile.as_label | found}))

    def column(self, name: str, type: ColumnType) -> pl.Series:
        """The cells to read as this type."""
        return self.frame[name] if type in ("number", "date") else self.written.get(name, self.frame[name])

    def take(self, rows: NDArray[np.int64]) -> Self:
        """The cells of some rows. The profile still describes the whole table."""
        return type(self)(self.frame[rows], self.profile, {name: text[rows] for name, text in self.written.items()})

    def typed(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """These columns of a training table, whose profile has shown that each can be read as its type."""
        read: dict[str, pl.Series] = {}
        for type in set(types.values()):
            columns = (self.column(name, type) for name in types if types[name] == type)
            read |= {column.name: column for column in bulk.each(partial(cells.parse, type=type), columns)}
        return pl.DataFrame([read[name] for name in types])

    def has_same_cells(self, other: Self, rows: NDArray[np.int64], names: Iterable[str]) -> bool:
        """Whether two tables agree in these rows and columns, though they may store a column in different forms."""
        mine, theirs = self.take(rows), other.take(rows)
        return all(
            mine.frame[name].equals(theirs.frame[name])
            or any(
                mine.typed({name: type}).equals(theirs.typed({name: type}))
                for type in {self.profile.columns[name].type, other.profile.columns[name].type}
            )
            for name in names
        )

    def identify(self, row: int) -> dict[str, Any]:
        """A row's position in the user's file, and its cell in the identifier column if there is one."""
        name = self.profile.identifier
        value = name and cells.as_written(self.column(name, "category")[row : row + 1])[0]
        return {"row": self.places.file_row(row), "identifier": {name: value} if value else {}}

    def new_rows(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """The rows to give a model of these types, which parses them by the conventions of its training table.

        A column is passed on as it was written, unless a cell such as `1,234` would be ambiguous without this file.
        """
        return self.frame.with_columns(
            written if types.get(name) in ("category", "text") or is_unambiguous(written) else self._unambiguous(name)
            for name, written in self.written.items()
        )

    def _unambiguous(self, name: str) -> pl.Series:
        """A column's values, in a form that leaves to the model what only it knows: the unit, and the century."""
        values, written, notation = self.frame[name], self.written[name], self.profile.notation
        if values.dtype == pl.String:
            return written
        if values.dtype == pl.Datetime:
            has_short_years = written.drop_nulls().str.contains(dates.TWO_DIGIT_YEAR).all()
            lacks_century = has_short_years and not dates.latest_year(notation)
            return values.dt.to_string("%d-%b-%y %T%.f") if lacks_century else values
        unit = next((each.symbol for each in notation if isinstance(each, Unit) and each.column == name), None)
        values = (100 * values).round_sig_figs(15) if unit == "%" else values
        # A fourth decimal keeps 1.234 from being taken for over a thousand.
        return values.cast(pl.String).str.replace(r"\.\d{3}$", "${0}0") + f" {unit}" if unit else values

    def to_predict(self, types: Mapping[str, ColumnType]) -> pl.DataFrame:
        """As `new_rows`, with a row for every row of the file. Those that hold no data are empty."""
        frame, rows = self.new_rows(types), self.places.rows
        if rows is None:
            return frame
        positions = pl.repeat(None, self.profile.file_rows or 0, dtype=pl.Int64, eager=True)
        return frame.select(pl.all().gather(positions.scatter(rows, np.arange(len(rows)))))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        extras = [column.alias(_WRITTEN + name) for name, column in self.written.items()]
        extras += [column.alias(_PLACE + name) for name, column in vars(self.places).items() if column is not None]
        metadata = {_PROFILE_KEY: self.profile.model_dump_json()}
        self.frame.hstack(extras).write_parquet(file, compression="lz4", metadata=metadata)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        profile = Profile.model_validate_json(pl.read_parquet_metadata(io.BytesIO(content))[_PROFILE_KEY])
        whole, width = pl.read_parquet(io.BytesIO(content)), len(profile.columns)
        extras = whole[:, width:]

        def under(prefix: str) -> dict[str, pl.Series]:
            names = [name.removeprefix(prefix) for name in extras.columns if name.startswith(prefix)]
            return {name: extras[prefix + name].alias(name) for name in names}

        return cls(whole[:, :width], profile, under(_WRITTEN), Places(**under(_PLACE)))

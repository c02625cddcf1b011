"""A project's table: its uploads joined into one, and copies of it that hold the current labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from lnt.data.classes import labels_in
from lnt.data.columns import cells
from lnt.data.label_cells import SEPARATOR
from lnt.data.label_set_leakage import with_label_checks
from lnt.data.label_sets import label_sets_of
from lnt.data.loading import table_from_frame
from lnt.data.rows import read_rows
from lnt.data.schema import Schema, resolve_schema
from lnt.data.splits import Rows
from lnt.data.table import Places, Table
from lnt.spec.data import ColumnProfile, ColumnType, TableData
from lnt.store import Store
from lnt.store.dataset_files import read_tables
from lnt.store.project_definition import Definition, Part, ProjectClasses

_CACHE_BYTES = 256 << 20
_ROW = "lnt.row"


@dataclass(frozen=True, eq=False)
class ProjectTable:
    """A *position* counts the rows that hold data. A row's *number*, which users see, counts empty rows too."""

    table: Table
    """It has one label column, which is empty."""
    uploaded: pl.Series
    """The labels that were uploaded, as `uploaded_labels` gives them."""

    @cached_property
    def numbers(self) -> Rows:
        rows = self.table.places.rows
        return np.arange(len(self.uploaded)) if rows is None else rows.to_numpy().astype(np.int64)

    @cached_property
    def uploaded_positions(self) -> Rows:
        return self.uploaded.is_not_null().arg_true().to_numpy().astype(np.int64)

    def positions(self, numbers: Sequence[int] | Rows) -> Rows:
        return np.searchsorted(self.numbers, np.asarray(numbers, np.int64))

    def unlabeled_data(self, definition: Definition) -> TableData:
        """The project's column choices, for this table alone."""
        alone = {"validation": None, "test": None, "classes": definition.classes.names}
        return as_written_by_lnt(definition.data).model_copy(update=alone)

    def schema(self, definition: Definition) -> Schema:
        data = self.unlabeled_data(definition)
        return resolve_schema(data, {data.dataset: self.table.profile}, definition.rules)


def as_written_by_lnt(data: TableData) -> TableData:
    """The column choices for tables from `with_labels`. Those have several labels only in the form `a|b`."""
    if not data.multi_label:
        return data
    gone = data.label_columns or ()
    return data.model_copy(
        update={
            "label_separator": SEPARATOR,
            "no_class": None,
            "label_columns": None,
            "ignore": [name for name in data.ignore if name not in gone],
            "types": {name: type for name, type in data.types.items() if name not in gone},
        }
    )


def part_of(dataset: str, table: Table) -> Part:
    count, kept = table.profile.file_rows or table.frame.height, table.places.rows
    empty = [] if kept is None else np.setdiff1d(np.arange(count), kept.to_numpy()).tolist()
    return Part(dataset=dataset, file_rows=count, empty_rows=empty)


@cached(
    # A table that is larger than the cache is kept too, on its own.
    LRUCache(_CACHE_BYTES, getsizeof=lambda loaded: min(loaded.table.frame.estimated_size(), _CACHE_BYTES)),
    key=lambda _, definition: (*(part.dataset for part in definition.parts), definition.data.model_dump_json()),
    lock=Lock(),
)
def load_table(store: Store, definition: Definition) -> ProjectTable:
    data, uploads = definition.data, read_tables(store.files, [part.dataset for part in definition.parts])
    first, *appended = (uploads[part.dataset] for part in definition.parts)
    table = with_labels(with_label_checks(first, data), data, [None] * first.frame.height)
    if data.multi_label:
        # The known classes show what separates the labels, as they did when the table was added.
        data = data.model_copy(update={"classes": definition.classes.spellings.names})
    labels = pl.concat(uploaded_labels(upload, data) for upload in (first, *appended))
    if appended:
        table = _joined(table, appended, definition.parts, ProjectTable(table, labels).schema(definition))
    return ProjectTable(table, labels)


def uploaded_labels(table: Table, data: TableData) -> pl.Series:
    """As text. Among numbers, a word such as `NA` is no label unless `data.classes` declares it."""
    if label_sets := label_sets_of(data, {"dataset": table.profile}, []):
        return label_sets.read(table).alias(data.label)
    if (name := table.profile.label(data.label)) not in table.frame:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True).alias(data.label)
    written = table.column(name, "category")
    text, is_mark = cells.parse(written, "category"), labels_in(written, table.profile.columns[name].type).is_null()
    return text.set(is_mark & ~text.is_in(data.classes or []).fill_null(False), None).alias(data.label)


def codes_of(labels: pl.Series, classes: ProjectClasses) -> pl.Series:
    codes = {name: classes.code(name) for name in labels.drop_nulls().unique()}
    return labels.replace_strict(codes, default=None, return_dtype=pl.String)


def _joined(first: Table, appended: Sequence[Table], parts: Sequence[Part], schema: Schema) -> Table:
    """Appended rows are read as the first table's columns are. They may lack a column that is not a feature."""
    types, optional = schema.types, schema.types.keys() - set(schema.features)
    frames, start = list[pl.DataFrame](), 0
    for upload, part in zip((first, *appended), parts, strict=True):
        frame = read_rows(upload.new_rows(types), types, schema.notation, optional) if frames else first.typed(types)
        numbers = np.delete(np.arange(part.file_rows), part.empty_rows) + start
        frames.append(frame.with_columns(pl.Series(_ROW, numbers)))
        start += part.file_rows
    joined = table_from_frame(pl.concat(frames))
    columns = {name: _as_type(joined.profile.columns[name], first.profile.columns[name], types[name]) for name in types}
    profile = first.profile.model_copy(update={"rows": joined.frame.height, "file_rows": start, "columns": columns})
    table = Table(joined.frame.drop(_ROW), profile, joined.written, Places(joined.frame[_ROW]))
    return with_columns(table, {schema.label: [None] * joined.frame.height})


def _as_type(joined: ColumnProfile, first: ColumnProfile, type: ColumnType) -> ColumnProfile:
    """More rows must not change what a column is taken for."""
    return joined.model_copy(update={"type": type, "identifier": first.identifier, "doubt": first.doubt})


def with_labels(table: Table, data: TableData, labels: pl.Series | Sequence[None]) -> Table:
    """The table with these labels in one column, in the place of all that held its own."""
    profile = table.profile
    if gone := {profile.label(name) for name in data.label_columns or ()}:
        columns = {name: column for name, column in profile.columns.items() if name not in gone}
        table = replace(
            table,
            frame=table.frame.drop(gone, strict=False),
            written={name: column for name, column in table.written.items() if name not in gone},
            profile=profile.model_copy(update={"columns": columns}),
        )
    return with_columns(table, {profile.label(data.label): labels})


def with_columns(table: Table, columns: Mapping[str, pl.Series | Sequence[None]]) -> Table:
    """The table with these columns of categories added, or put in the place of those with the same names."""
    added = [pl.Series(name, values, pl.String) for name, values in columns.items()]
    profiles = {}
    for column in added:
        counts = dict(sorted(column.drop_nulls().value_counts(name=_ROW).rows(), key=lambda one: (-one[1], one[0])))
        profiles[column.name] = ColumnProfile(
            name=column.name, type="category", missing=column.null_count(), distinct=len(counts), values=counts
        )
    return replace(
        table,
        frame=table.frame.with_columns(added),
        written={name: column for name, column in table.written.items() if name not in columns},
        profile=table.profile.model_copy(update={"columns": table.profile.columns | profiles, "upload_is_kept": False}),
    )

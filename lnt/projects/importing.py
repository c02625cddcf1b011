"""Reading labels from a table, such as an export that was filled in in a spreadsheet."""

from typing import get_args

import polars as pl

from lnt import limits
from lnt.data.columns import cells
from lnt.data.label_sets import ColumnForEachClass
from lnt.data.table import Table
from lnt.errors import InputError, located, unknown
from lnt.projects.state import State
from lnt.projects.tables import uploaded_labels
from lnt.spec.data import spelled_as_in
from lnt.spec.projects import LabelEdit, Picked
from lnt.store.project_definition import Definition


def imported_edits(state: State, source: Table, on: str | None) -> list[LabelEdit]:
    """An edit for each label that differs from the project's. An empty cell changes nothing."""
    classes, columns = state.definition.classes, source.profile.columns
    with located("dataset"):
        labels = _labels(state.definition, source)
    filled = labels.is_not_null().arg_true()
    keys, key_name, rows_by_key = _keys(state, source, on)
    picked, numbers = (
        _text(source, name) if name in columns else labels.clear(len(labels)) for name in ("picked", "row")
    )
    codes, edits = dict(state.labels.select("row", "code").rows()), dict[int, LabelEdit]()
    for line, key, name, how, number in zip(
        filled, *(column[filled] for column in (keys, labels, picked, numbers)), strict=True
    ):
        with located("dataset", subject=source.places.describe(line)):
            # An export puts an apostrophe before text that a spreadsheet would run as a formula.
            rows = rows_by_key.get(key) or rows_by_key.get((key or "").removeprefix("'"), [])
            # Appended rows may repeat an identifier. An export tells those apart by their numbers.
            rows = [row for row in rows if str(row) == number] or rows
            if len(rows) != 1:
                raise InputError(f"{len(rows) or 'no'} rows of the project have {key or ''!r} as their {key_name!r}")
            code = classes.code(name if classes.knows(name) else name.removeprefix("'"))
            edit = LabelEdit(row=rows[0], label=classes.label(code), picked=how if how in get_args(Picked) else None)
            if edits.setdefault(edit.row, edit).label != edit.label:
                raise InputError(f"an earlier line gives {key!r} another label; keep one")
    changed = [edit for edit in edits.values() if codes.get(edit.row) != classes.code(str(edit.label))]
    if len(changed) > limits.LABELS_AT_ONCE:
        raise InputError(
            f"it has {len(changed):,} new labels, and the limit is {limits.LABELS_AT_ONCE:,}", ("dataset",)
        )
    return changed


def _labels(definition: Definition, source: Table) -> pl.Series:
    """They are in the form of the project's uploads, or in that of an export."""
    classes, profile = definition.classes, source.profile
    data = definition.data.model_copy(update={"classes": classes.spellings.names})
    if any(profile.label(name) in profile.columns for name in data.label_columns or ()):
        ColumnForEachClass(data.label_sources).counts(profile)
        return uploaded_labels(source, data)
    label = next((name for name in map(profile.label, (data.label, "label")) if name in profile.columns), None)
    if label is None:
        raise InputError(f"the labels' table has {unknown('column', data.label_sources[0], profile.columns)}")
    labels = uploaded_labels(source, data.model_copy(update={"label": label, "label_columns": None}))
    if not classes.multi_label:
        return labels
    # A class that was added later may have the uploads' separator in its name.
    written = cells.parse(source.column(label, "category"), "category")
    is_exported = written.is_in([cell for cell in written.drop_nulls().unique() if classes.knows(cell)])
    return written.zip_with(is_exported.fill_null(False), labels)


def _keys(state: State, source: Table, on: str | None) -> tuple[pl.Series, str, dict[str, list[int]]]:
    """The source's identifying column, its name, and the numbers of the project's rows that have each of its values."""
    table, columns = state.table.table, source.profile.columns
    wanted = [on] if on else [name for name in (table.profile.identifier, "row") if name]
    name = next((name for name in wanted if spelled_as_in(columns, name) in columns), None)
    if name is None:
        raise InputError(f"the labels' table needs a column {' or '.join(map(repr, wanted))} to tell its rows", ("on",))
    if name not in table.frame and name != "row":
        raise InputError(f"the project's table has {unknown('column', name, table.frame.columns)}", ("on",))
    numbers, keys = pl.Series(state.table.numbers), _text(source, spelled_as_in(columns, name))
    is_cell = name in table.frame and (name != "row" or on or table.profile.identifier == "row")
    own = pl.DataFrame({"key": _text(table, name) if is_cell else numbers.cast(pl.String), "row": numbers})
    named = own.filter(pl.col("key").is_in(pl.concat([keys, keys.str.strip_prefix("'")]).implode()))
    return keys, name, dict(named.group_by("key").agg("row").rows())


def _text(table: Table, name: str) -> pl.Series:
    return cells.as_written(table.column(name, "category"))

"""From a file or a data frame to a table, with a notice of everything that was skipped or reinterpreted."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lnt.data.classes import merged_spellings
from lnt.data.columns import bulk, cells
from lnt.data.columns.notation import CONVENTIONS, standardise
from lnt.data.columns.profiling import profile_columns
from lnt.data.columns.units import units_in
from lnt.data.files import arrays
from lnt.data.files.conll import read_conll, read_sentences
from lnt.data.files.frames import as_frame, by_column
from lnt.data.files.nested import flattened
from lnt.data.files.raw import RawTable, listed, quoted
from lnt.data.files.reading import encoding_notices, read_file
from lnt.data.files.sizes import check_size
from lnt.data.files.text import decode
from lnt.data.files.unpacking import unpack
from lnt.data.labels import doubtful_labels
from lnt.data.leakage import check_as_labels, likely_labels
from lnt.data.table import Places, Table
from lnt.errors import InputError, located
from lnt.spec.data import ColumnProfile, Convention, LatestYear, MissingWords, Profile
from lnt.spec.files import read_bytes
from lnt.spec.reading import NO_OPTIONS, ReadOptions, log_notices

_MOST_EXAMPLES = 10


def table_from_path(path: Path, options: ReadOptions = NO_OPTIONS, profiled: bool = True) -> Table:
    """Read a file and log its notices, which Python prints to standard error by default."""
    table = table_from_file(read_bytes(path), path.name, options, profiled)
    log_notices(path.name, table.profile.notices)
    return table


def table_from_file(content: bytes, name: str, options: ReadOptions = NO_OPTIONS, profiled: bool = True) -> Table:
    """Rows to predict need not be `profiled`, as the model knows their types. The profile then has no columns."""
    table = _table_from_bytes(content, name, options, profiled)
    if profiled:
        table.profile.file_name, table.profile.sha256 = Path(name).name, hashlib.sha256(content).hexdigest()
    return table


def _table_from_bytes(content: bytes, name: str, options: ReadOptions, profiled: bool) -> Table:
    with located(subject=f"file {name!r}"):
        content, name = unpack(content, name)
        if name.lower().endswith(".npz"):
            return table_from_arrays(arrays.read_npz(content))
        if name.lower().endswith((".conll", ".sentences")):
            return _table_of_words(content, name, options)
        return table_from_raw(read_file(content, name, options), options, profiled)


def table_from_arrays(given: Any) -> Table:
    return Table(*arrays.tabulate(by_column(given)))


def table_from_frame(rows: Any, options: ReadOptions = NO_OPTIONS) -> Table:
    return table_from_raw(RawTable(as_frame(rows)), options, profiled=True)


def _table_of_words(content: bytes, name: str, options: ReadOptions) -> Table:
    text, encoding = decode(content, options.encoding)
    frame, profile = read_conll(text) if name.lower().endswith(".conll") else read_sentences(text)
    how_read = {"notices": encoding_notices(text, encoding), "options": options, "used": ReadOptions(encoding=encoding)}
    return Table(frame, profile.model_copy(update=how_read))


def table_from_raw(raw: RawTable, options: ReadOptions, profiled: bool, first_row: int = 0) -> Table:
    """Keep the rows that hold data, parse their numbers and dates, and profile the columns.

    Notices count rows from `first_row`.
    """
    notices = list(raw.notices)
    frame, places = _data_rows(raw, first_row, notices)
    if options.missing:
        frame = _without_words(frame, options.missing, notices)

    units, given = units_in(frame), _given_conventions(options)
    parsed = standardise(frame, units, given, raw.detected.get("separator", ""))
    notation = [*given, *_not_overridden(parsed.notation, given), *units]
    typed, original, with_unit = parsed.frame, frame.to_dict(), {unit.column for unit in units}
    written = {name: old for name, old in original.items() if name in with_unit or typed[name].dtype != old.dtype}

    columns = profile_columns(typed, original, with_unit, parsed.doubts, places.describe) if profiled else {}
    labels = likely_labels(columns) if profiled else []
    notices += _notation_notices(typed, written, columns)
    notices += _missing_mark_notices(columns)
    if labels:
        notices += merged_spellings(labels[0], columns[labels[0]].values or {})
    profile = Profile(
        rows=frame.height,
        file_rows=raw.frame.height,
        columns=columns,
        notation=notation,
        as_label=check_as_labels(labels, typed, written, columns) if profiled else {},
        notices=notices,
        options=options,
        used=ReadOptions(**raw.detected | _as_options(notation) | options.given()),
    )
    return Table(typed, profile, written, places)


def _not_overridden(detected: list[Convention], given: list[Convention]) -> list[Convention]:
    """The detected conventions, less any decimal mark or order of dates where the user gave one."""
    overridden = {each for choices in CONVENTIONS.values() if choices.intersection(given) for each in choices}
    return [convention for convention in detected if convention not in overridden]


def _as_options(notation: list[Convention]) -> dict[str, Any]:
    return {
        "decimal": next((each for each in notation if each in CONVENTIONS["number"]), None),
        "date_order": next((each for each in notation if each in CONVENTIONS["date"]), None),
    }


def _given_conventions(options: ReadOptions) -> list[Convention]:
    given: list[Convention | None] = [
        options.decimal,
        options.date_order,
        LatestYear(latest_year=options.latest_year) if options.latest_year else None,
        MissingWords(missing=tuple(options.missing)) if options.missing else None,
    ]
    return [convention for convention in given if convention]


def _data_rows(raw: RawTable, first_row: int, notices: list[str]) -> tuple[pl.DataFrame, Places]:
    """The rows that hold data, with tidy cells."""
    check_size(*raw.frame.shape)
    plain, changes = flattened(raw.frame)
    frame = pl.DataFrame(list(bulk.each(cells.tidy, plain)))
    notices += changes
    if trimmed := _trimmed_columns(plain, frame):
        notices.append(f"Trimmed spaces, or unified spaces and accents, in {listed('column', trimmed)}.")
    lines = None if raw.lines is None else pl.Series(raw.lines)
    is_empty = cells.is_empty_row(frame)
    if is_empty.any():
        empty = is_empty.arg_true()
        where = (
            listed("row", empty.cast(pl.Int64) + first_row + 1)
            if lines is None
            else listed("line", lines.gather(empty))
        )
        notices.append(f"Found no data on {where}. Empty rows are skipped, and still count in row numbers.")
    kept = ~is_empty.scatter(raw.skipped, True) if raw.skipped else ~is_empty
    if not kept.any():
        raise InputError("the table has no rows below its header")
    if kept.all():
        return frame, Places(None, lines)
    return frame.filter(kept), Places(kept.arg_true(), None if lines is None else lines.filter(kept))


def _trimmed_columns(before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
    """The text columns in which tidying did more than turn empty cells into nulls."""
    return [
        old.name
        for old, new in zip(before, after, strict=True)
        if old.dtype == pl.String and not old.equals(new) and not old.replace("", None).equals(new)
    ]


def _without_words(frame: pl.DataFrame, words: Collection[str], notices: list[str]) -> pl.DataFrame:
    columns = list(bulk.each(lambda column: cells.without_words(column, words), frame))
    if changed := [new.name for old, new in zip(frame, columns, strict=True) if new.null_count() > old.null_count()]:
        notices.append(f"Read {listed('word', words)} as missing in {listed('column', changed)}.")
    return pl.DataFrame(columns)


def _notation_notices(
    typed: pl.DataFrame, written: Mapping[str, pl.Series], columns: Mapping[str, ColumnProfile]
) -> Iterator[str]:
    parsed = [
        name for name in written if (columns[name].type in CONVENTIONS if columns else typed[name].dtype != pl.String)
    ]
    for name in parsed[:_MOST_EXAMPLES]:
        # The longest cell is the likeliest to show a thousands separator.
        row = written[name].str.len_bytes().set(typed[name].is_null(), None).arg_max() or 0
        value = cells.as_written(typed[name][row : row + 1])[0].removesuffix(" 00:00:00.000000")
        kind = "dates" if typed[name].dtype == pl.Datetime else "numbers"
        yield f"Read column {name!r} as {kind}: {quoted(written[name][row])} is {value.removesuffix('.000000')}."
    if others := parsed[_MOST_EXAMPLES:]:
        yield f"Read the numbers or dates in {listed('column', others)} likewise."


def _missing_mark_notices(columns: Mapping[str, ColumnProfile]) -> Iterator[str]:
    if marked := [column for column in columns.values() if column.marks]:
        marks = dict.fromkeys(mark for column in marked for mark in column.marks)
        unless = ", unless data.classes lists it as a class" if any(map(doubtful_labels, marked)) else ""
        names = listed("column", (column.name for column in marked))
        yield f"Read {listed('word', marks)} as missing in {names}{unless}."

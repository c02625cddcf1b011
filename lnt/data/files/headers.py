"""Finding the header of a CSV file or a sheet, below any titles and above any row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from lnt.data.files.contrasts import (
    Row,
    all_cells_are_new,
    filled,
    folded,
    has_number,
    looks_numeric,
    new_among_categories,
    with_columns,
    words_among_numbers,
)
from lnt.data.files.raw import listed, quoted
from lnt.errors import InputError
from lnt.spec.reading import ReadOptions, setting

HEAD_ROWS = 1_000
SAMPLE_ROWS = 50
_MOST_TITLES = 5
_COMMENT = re.compile(r"#\s|```|sep=")
_UNIT = re.compile(
    r"[kmcµ]?[gmlswv]|kwh?|h|min|sec|lbs?|oz|ft|eur|usd|gbp|chf|(year|month|week|day|hour|minute|second|unit)s"
    r"|[(\[].*[)\]]|.*([%/°$€£]|yy).*"
)
"""A common unit, anything in brackets, a ratio or the layout of a date."""
_YEAR = re.compile(r"\b(19|20)\d\d\b")


@dataclass(frozen=True)
class Header:
    names: Row
    start: int
    """The position of the row of names among the file's rows."""
    end: int
    """The position of the first row below the header."""
    header_row: int | str
    """The value of the option that gives this header."""
    notices: list[str]


def find_header(rows: Sequence[Row], lines: Sequence[int], options: ReadOptions) -> Header:
    """`rows` are the first rows of a file, and `lines` has the line on which each starts."""
    if not any(map(filled, rows)):
        raise InputError("the file is empty")
    if options.header_row == 0:
        start = next(at for at, row in enumerate(rows) if filled(row))
        return Header([None] * max(map(len, rows)), start, start, 0, [])
    if options.header_row is None:
        declared = {word.lower() for word in options.missing or ()}
        start = _below_titles(rows, _first_full_row(rows[:SAMPLE_ROWS], lines), lines)
        known = [
            [None if (cell or "").strip().lower() in declared else cell for cell in row]
            for row in rows[: start + SAMPLE_ROWS]
        ]
        _refuse_data_as_names(rows[start], [row for row in known[start + 1 :] if row != known[start]], lines[start])
        end = _below_units(known, start, lines)
    else:
        first, _, last = str(options.header_row).partition("-")
        if int(first) not in lines or not filled(rows[start := lines.index(int(first))]):
            raise InputError(
                f"header_row is {first}, but none of the first {HEAD_ROWS:,} rows has a cell on that line",
                ("header_row",),
            )
        end = sum(line <= int(last or first) for line in lines)
    notices = [
        f"Skipped {listed('line', (lines[at] for at in skipped))} {where}: {quoted(_text(rows[skipped[0]]))}."
        for where, positions in (("above the header", range(start)), ("under the column names", range(start + 1, end)))
        if (skipped := [at for at in positions if filled(rows[at])])
    ]
    header_row = lines[start] if end == start + 1 else f"{lines[start]}-{lines[end - 1]}"
    return Header(rows[start], start, end, header_row, notices)


def _text(row: Row) -> str:
    return ", ".join(filled(row))


def _first_full_row(rows: Sequence[Row], lines: Sequence[int]) -> int:
    """A title usually fills one cell of its row, or under half as many as the rows of the table."""
    counts = [len(filled(row)) for row in rows]
    for at, (row, following) in enumerate(pairwise(rows)):
        # pandas leaves its column of row numbers unnamed.
        counts[at] += bool(counts[at] and not row[0] and has_number(following[:1]))
    if max(counts) > 1:
        usual = median_high(count for count in counts if count > 1)
        return next(at for at, count in enumerate(counts) if count >= usual or count > max(1, usual / 2))
    # In a single column, only a comment sign tells a title from the name.
    texts = [*map(_text, rows), "", ""]
    first = next(
        (at for at, text in enumerate(texts) if text and (not _COMMENT.match(text) or looks_numeric(texts[at + 1]))), 0
    )
    title, gap, name = texts[first : first + 3]
    if " " in title and not gap and name.isidentifier() and texts.count(name) == 1:
        raise _title_or_header(rows[first], lines[first], lines[first + 2])
    return first


def _title_or_header(row: Row, line: int, other_header: int) -> InputError:
    return InputError(
        f"line {line} ({quoted(_text(row))}) could be a title or the header; if it is a title, "
        f"{setting('header_row', other_header)}; otherwise {setting('header_row', line)}",
        ("header_row",),
    )


def _below_titles(rows: Sequence[Row], top: int, lines: Sequence[int]) -> int:
    """A title may be as wide as a narrow table. Then a lower row looks like names, and those above it like titles."""
    if "label" in folded(rows[top]):
        return top
    for at in range(top + 1, min(top + 1 + _MOST_TITLES, len(rows) - 1)):
        names, below = filled(rows[at]), rows[at + 1 : at + SAMPLE_ROWS]
        titles = [row for row in rows[top:at] if filled(row)]
        if any(looks_numeric(title[0]) or not all_cells_are_new(title, [rows[at], *below]) for title in titles):
            break
        is_full = len(set(names)) >= max(2, len(filled(titles[0])))
        if not is_full or has_number(names) or not all_cells_are_new(rows[at], below):
            continue
        is_set_off = not filled(rows[at - 1]) and filled(below[0])
        are_shorter = all(len(filled(title)) < len(names) and title[0] for title in titles)
        are_comments = all(_COMMENT.match(_text(title)) for title in titles)
        are_captions = all(
            (has_number(title) and len(names) == 2) or filled(title)[0].endswith(":") for title in titles
        )
        if words_among_numbers(rows[at], below) and (is_set_off or are_shorter or are_comments or are_captions):
            return at
        if new_among_categories(rows[at], below) and (is_set_off or are_comments):
            return at
        if "label" in folded(names) or (is_set_off and are_shorter):
            return at
        if are_comments and not _COMMENT.match(names[0]):
            raise _title_or_header(rows[top], lines[top], lines[at])
    return top


def _refuse_data_as_names(row: Row, below: Sequence[Row], line: int) -> None:
    """In a file with no header, the first row is more like the rows below it than unlike them."""
    if "label" in folded(row) or words_among_numbers(row, below):
        return
    columns = list(with_columns(row, below))
    numbers = [
        cell
        for cell, column in columns
        if looks_numeric(cell) and looks_numeric(column[0]) and (_YEAR.search(column[0]) or not _YEAR.search(cell))
    ]
    # Columns may be named 0, 1, 2 and so on, or by rising figures such as wavelengths.
    figures = [float(cell) for cell in numbers if re.fullmatch(r"\d+(\.\d+)?", cell)]
    if figures in ([0, 1], [0, 1, 2], [0, 1, 2, 3]) or (len(figures) > 4 and figures == sorted(set(figures))):
        return
    alike = 2 * len(numbers) + sum(cell in column for cell, column in columns)
    words_over_sentences = sum(" " not in cell and all(" " in text for text in column) for cell, column in columns)
    if alike > words_over_sentences + len(new_among_categories(row, below)):
        raise InputError(
            f"line {line} ({quoted(_text(row))}) looks like data, not like column names; if the file has no header, "
            f"{setting('header_row', 0)}; otherwise {setting('header_row', line)}",
            ("header_row",),
        )


def _below_units(rows: Sequence[Row], start: int, lines: Sequence[int]) -> int:
    """The first row of data. A row of units or of dashes may stand between it and the names."""
    at = next((at for at in range(start + 1, len(rows)) if filled(rows[at])), None)
    if at is None or has_number(rows[at]):
        return start + 1
    row, below, width = rows[at], rows[at + 1 : at + SAMPLE_ROWS], len(filled(rows[start]))
    if all(re.fullmatch("-+", cell) for cell in filled(row)):
        return at + 1
    if not all_cells_are_new(row, below):
        return start + 1
    units, count = words_among_numbers(row, below), len(filled(folded(row)))
    has_unit = any(map(_UNIT.fullmatch, units))
    if has_unit and (len(units) == count < width or (width > 2 and (len(units) == count or len(set(units)) > 1))):
        return at + 1
    if has_unit or (units and count >= width) or len(new_among_categories(row, below)) > 1:
        first, second = lines[start], lines[at]
        raise InputError(
            f"line {second} ({quoted(_text(row))}) is unlike the rows below it; if it is part of the header, "
            f"{setting('header_row', f'{first}-{second}')}; if it holds the column names, "
            f"{setting('header_row', second)}; if it is data, {setting('header_row', first)}",
            ("header_row",),
        )
    return start + 1

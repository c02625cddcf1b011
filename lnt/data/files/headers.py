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
        start, end = _detect_header(rows, lines, options.missing or ())
    else:
        start, end = _given_header(rows, lines, options.header_row)
    notices = [
        *_skipped_notice(rows, lines, range(start), "above the header"),
        *_skipped_notice(rows, lines, range(start + 1, end), "under the column names"),
    ]
    header_row = lines[start] if end == start + 1 else f"{lines[start]}-{lines[end - 1]}"
    return Header(rows[start], start, end, header_row, notices)


def _detect_header(rows: Sequence[Row], lines: Sequence[int], missing_words: Sequence[str]) -> tuple[int, int]:
    """The `start` and `end` of the header, judged from the cells."""
    start = _below_titles(rows, _first_full_row(rows[:SAMPLE_ROWS], lines), lines)
    # A word that the user declared missing would otherwise make a row of data look like names or units.
    missing = {word.lower() for word in missing_words}
    sample = [
        [None if (cell or "").strip().lower() in missing else cell for cell in row]
        for row in rows[: start + SAMPLE_ROWS]
    ]
    below = [row for row in sample[start + 1 :] if row != sample[start]]
    _refuse_data_as_names(rows[start], below, lines[start])
    return start, _below_units(sample, start, lines)


def _given_header(rows: Sequence[Row], lines: Sequence[int], header_row: int | str) -> tuple[int, int]:
    """The `start` and `end` of the header on a line such as 3, or on a range of lines such as `3-4`."""
    first, _, last = str(header_row).partition("-")
    if int(first) not in lines or not filled(rows[lines.index(int(first))]):
        raise InputError(
            f"header_row is {first}, but none of the first {HEAD_ROWS:,} rows has a cell on that line",
            ("header_row",),
        )
    return lines.index(int(first)), sum(line <= int(last or first) for line in lines)


def _skipped_notice(rows: Sequence[Row], lines: Sequence[int], positions: range, where: str) -> list[str]:
    skipped = [at for at in positions if filled(rows[at])]
    if not skipped:
        return []
    return [f"Skipped {listed('line', (lines[at] for at in skipped))} {where}: {quoted(_text(rows[skipped[0]]))}."]


def _text(row: Row) -> str:
    return ", ".join(filled(row))


def _first_full_row(rows: Sequence[Row], lines: Sequence[int]) -> int:
    """The position of the first row that is about as wide as the table. A title usually fills far fewer cells."""
    counts = [len(filled(row)) for row in rows]
    for at, (row, following) in enumerate(pairwise(rows)):
        # pandas leaves its column of row numbers unnamed.
        counts[at] += bool(counts[at] and not row[0] and has_number(following[:1]))
    if max(counts) > 1:
        usual = median_high(count for count in counts if count > 1)
        return next(at for at, count in enumerate(counts) if count >= usual or count > max(1, usual / 2))
    return _name_of_single_column(rows, lines)


def _name_of_single_column(rows: Sequence[Row], lines: Sequence[int]) -> int:
    """The position of the name. In a single column, only a comment sign tells a title from the name."""
    texts = [*map(_text, rows), "", ""]
    first = next(
        (at for at, text in enumerate(texts) if text and (not _COMMENT.match(text) or looks_numeric(texts[at + 1]))), 0
    )
    title, gap, name = texts[first : first + 3]
    if " " in title and not gap and name.isidentifier() and texts.count(name) == 1:
        raise _title_or_header_error(rows[first], lines[first], lines[first + 2])
    return first


def _title_or_header_error(row: Row, line: int, other_header: int) -> InputError:
    return InputError(
        f"line {line} ({quoted(_text(row))}) could be a title or the header; if it is a title, "
        f"{setting('header_row', other_header)}; otherwise {setting('header_row', line)}",
        ("header_row",),
    )


def _below_titles(rows: Sequence[Row], top: int, lines: Sequence[int]) -> int:
    """The position of the column names: `top`, unless a lower row looks like names and those above it like titles.

    That happens where a title is as wide as a narrow table.
    """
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
            raise _title_or_header_error(rows[top], lines[top], lines[at])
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
    if _are_numbered_names(numbers):
        return
    signs_of_data = 2 * len(numbers) + sum(cell in column for cell, column in columns)
    words_over_sentences = sum(" " not in cell and all(" " in text for text in column) for cell, column in columns)
    signs_of_names = words_over_sentences + len(new_among_categories(row, below))
    if signs_of_data > signs_of_names:
        raise InputError(
            f"line {line} ({quoted(_text(row))}) looks like data, not like column names; if the file has no header, "
            f"{setting('header_row', 0)}; otherwise {setting('header_row', line)}",
            ("header_row",),
        )


def _are_numbered_names(numbers: Sequence[str]) -> bool:
    """Columns may be named 0, 1, 2 and so on, or by rising figures such as wavelengths."""
    figures = [float(cell) for cell in numbers if re.fullmatch(r"\d+(\.\d+)?", cell)]
    return figures in ([0, 1], [0, 1, 2], [0, 1, 2, 3]) or (len(figures) > 4 and figures == sorted(set(figures)))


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
    words, cell_count = words_among_numbers(row, below), len(filled(folded(row)))
    has_unit, all_are_over_numbers = any(map(_UNIT.fullmatch, words)), len(words) == cell_count
    if has_unit and all_are_over_numbers and cell_count < width:
        return at + 1
    if has_unit and width > 2 and (all_are_over_numbers or len(set(words)) > 1):
        return at + 1
    if has_unit or (words and cell_count >= width) or len(new_among_categories(row, below)) > 1:
        first, second = lines[start], lines[at]
        raise InputError(
            f"line {second} ({quoted(_text(row))}) is unlike the rows below it; if it is part of the header, "
            f"{setting('header_row', f'{first}-{second}')}; if it holds the column names, "
            f"{setting('header_row', second)}; if it is data, {setting('header_row', first)}",
            ("header_row",),
        )
    return start + 1

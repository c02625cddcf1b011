"""Finding the table among the titles, units and notes of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from lnt.data.files.contrasts import Row, folded, has_number, is_apart, is_number, over_classes, over_numbers
from lnt.errors import InputError

SAMPLE_ROWS = 50
_MOST_NOTES = 5
_NOTE = re.compile(r"[*\N{DAGGER}]|# |(sources?|notes?):", re.IGNORECASE)
_UNIT = re.compile(r"[^\W\d]{1,3}|[^\W\d]+s|[(\[].*|.*([%/°$€£]|yy).*")
"""A symbol, a plural, anything in brackets, a ratio or the layout of a date."""
_PREAMBLE = re.compile(r"# |```|sep=")


def header_position(rows: Sequence[Row]) -> int:
    """A title or a note fills at most one cell of its row, or under half as many as the rows below.

    A longer one shows when it is followed by a fuller row of words, with an empty row above or numbers below.
    """
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    below = [*rows[1:], []]
    for at, row in enumerate(rows):
        # pandas leaves its column of row numbers unnamed.
        filled[at] += bool(filled[at] and not row[0] and has_number(below[at][:1]))
    if max(filled) <= 1:
        return _name_of_one_column(rows)
    usual = median_high(count for count in filled if count > 1)
    first = next(at for at, count in enumerate(filled) if count >= usual or count > max(1, usual / 2))
    fullest = filled.index(max(filled))
    stands_out = not has_number(rows[fullest]) and (not filled[fullest - 1] or has_number(below[fullest]))
    is_near = fullest <= first + _MOST_NOTES and all(row[0] for row in rows[first:fullest] if any(row))
    return _below_full_titles(rows, fullest if stands_out and is_near else first)


def _name_of_one_column(rows: Sequence[Row]) -> int:
    """Every row is as full as the header here, so a title needs a mark, or several words and an empty row below."""
    lines = [*("".join(cell or "" for cell in row).strip() for row in rows), "", ""]
    starts = (at for at, line in enumerate(lines) if line and (not _PREAMBLE.match(line) or is_number(lines[at + 1])))
    first = next(starts, 0)
    title, gap, name = lines[first : first + 3]
    return first + 2 if " " in title and not gap and name.isidentifier() and lines.count(name) == 1 else first


def _below_full_titles(rows: Sequence[Row], top: int) -> int:
    """Over a narrow table a title may fill its row. The header then shows by being unlike the rows below it.

    So is a row of units. It takes one more sign: an empty row above, the name `label`, or a title's figure or colon.
    """
    if "label" in folded(rows[top]):
        return top
    for at in range(top + 1, min(top + 1 + _MOST_NOTES, len(rows) - 1)):
        row, above, below = folded(rows[at]), [folded(title) for title in rows[top:at] if title], rows[at + 1 :]
        is_full = sum(map(bool, row)) >= max(2, sum(map(bool, above[0])))
        if not is_full or has_number(row) or not is_apart(row, below):
            continue
        if any(is_number(title[0]) or not is_apart(title, [row, *below]) for title in above):
            break
        is_set_off = not any(rows[at - 1]) and any(below[0])
        is_captioned = all(has_number(title) or title[0].endswith(":") for title in above if any(title))
        numbers = over_numbers(row, below)
        if (numbers and is_captioned) or ((is_set_off or "label" in row) and (numbers or over_classes(row, below))):
            return at
    return top


def with_header(cells: pl.DataFrame, header: Row) -> pl.DataFrame:
    """Name the columns. One with no name goes if it is empty, and is named by position if not."""
    names = [(name or "").strip() for name in header]
    cells = _without_notes(_without_units(header, _without_repeats_of(header, cells)))
    named = [
        column.alias(name or f"column_{position}")
        for position, (name, column) in enumerate(zip(names, cells, strict=False), start=1)
        if name or (column.str.strip_chars() != "").any()
    ]
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; the first row must name each column once")
    return pl.DataFrame(named)


def _without_repeats_of(header: Row, cells: pl.DataFrame) -> pl.DataFrame:
    """Files that were joined end to end have it several times."""
    named = [(column, name) for column, name in zip(cells, header, strict=False) if name]
    if len(named) < 2 or has_number(header) or not (named[0][0] == named[0][1]).any():
        return cells
    return cells.filter(~pl.all_horizontal(column.eq_missing(name) for column, name in named))


def _without_units(header: Row, cells: pl.DataFrame) -> pl.DataFrame:
    """Units are words over numbers, as a header under a title is. They show by their gaps, or in a wider table.

    `unknown` over numbers is data, so one of the words must look like a unit. Dashes rule the header off.
    """
    rows = cells.head(SAMPLE_ROWS).rows()
    at = next((at for at, row in enumerate(rows) if any(row)), None)
    if at is None or has_number(rows[at]):
        return cells
    row, below = rows[at], rows[at + 1 :]
    if not "".join(filter(None, row)).strip("- "):
        return cells.slice(at + 1)
    if not (units := over_numbers(row, below)) or not is_apart(row, below):
        return cells
    filled, width = sum(map(bool, folded(row))), sum(map(bool, header))
    has_unit = any(map(_UNIT.fullmatch, units))
    if has_unit and (len(units) == filled < width or (width > 2 and (len(units) == filled or len(set(units)) > 1))):
        return cells.slice(at + 1)
    if has_unit or filled >= width:
        raise InputError(
            f"the row below the header has {units[0][:80]!r} above a column of numbers; "
            "delete the title or the units, so that one row of names is left, or mend that cell"
        )
    return cells


def _without_notes(cells: pl.DataFrame) -> pl.DataFrame:
    """Notes fill one cell with words, where the rows above fill more. So may an unlabeled text.

    Below numbers, it must be more than the bare word that a stray cell is. Elsewhere it takes two of these signs:
    a mark such as `*`, an empty row above, and a table of several features.
    """
    last = cells.tail(SAMPLE_ROWS).rows()
    filled = "".join(str(min(len(row) - row.count(None) - row.count(""), 2)) for row in last)
    notes = re.fullmatch(f"[02]*2(0*)((10*){{1,{_MOST_NOTES}}})", filled)
    if not notes or any(map(has_number, last[notes.start(2) :])):
        return cells
    first, above = last[notes.start(2)], last[: notes.start(1)]
    note = "".join(folded(first))
    signs = bool(_NOTE.match(note)) + bool(notes[1])
    is_out_of_place = over_numbers(first, above) and (signs or " " in note)
    is_note = is_out_of_place or signs + (cells.width > 2) >= 2 or note == "```"
    return cells.head(-len(notes[2])) if is_note else cells

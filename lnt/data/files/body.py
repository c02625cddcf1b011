"""The rows under the header of a CSV file or a sheet: naming their columns, and finding those that are not data."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.columns import cells
from lnt.data.columns.notation import standardise
from lnt.data.files.contrasts import Row, filled, folded, has_number, looks_numeric, words_among_numbers
from lnt.data.files.headers import SAMPLE_ROWS, Header
from lnt.data.files.raw import RawTable, listed, quoted
from lnt.spec.reading import ReadOptions, setting

_MOST_FOOTER_ROWS = 8
_SUMMARY = re.compile(
    r"((grand |sub)?(totals?|sum)|average|mean|summe|gesamt|totaa?le?|suma|somme|итого|всего|合计|合計|总计|합계):?"
)


def under_header(
    header: Header,
    body: pl.DataFrame,
    lines: NDArray[np.int64],
    options: ReadOptions,
    earlier: Iterable[pl.DataFrame] = (),
    is_last: bool = True,
    **detected: Any,
) -> RawTable:
    """`body` has every row below the header as text, and `lines` the line on which each starts.

    It may be one part of a file. Only the last can end in a footer, whose totals then include the `earlier` parts.
    """
    notices = list(header.notices)
    if options.last_row and (count := int((lines > options.last_row).sum())):
        notices.append(f"Skipped {count:,} row{'s' * (count > 1)} below line {options.last_row}.")
        body, lines = body.head(-count), lines[:-count]
    if repeats := _repeated_headers(header.names, body):
        notices.append(f"Skipped the header where it comes again, on {listed('line', lines[repeats])}.")
    footer = list(_footer(body, lines, earlier, notices)) if is_last and not options.last_row else []
    frame = _named(body, header, notices)
    return RawTable(frame, lines, [*repeats, *footer], notices, detected | {"header_row": header.header_row})


def _named(body: pl.DataFrame, header: Header, notices: list[str]) -> pl.DataFrame:
    """A column with no name is named by its position, or left out if it is empty too. A repeated name gets a number."""
    given = [(name or "").strip().replace("\r\n", "\n") for name in header.names]
    taken, columns, renamed = set(given), dict[str, pl.Series](), []
    for position, (name, column) in enumerate(zip(given, body, strict=False), start=1):
        if not name and not (column.str.strip_chars() != "").any():
            continue
        if not name or name in columns:
            name = f"{name or 'column'}_{position}"
            while name in taken:
                name += "_"
            renamed.append(name)
            taken.add(name)
        columns[name] = column.alias(name)
    if renamed:
        notices.append(f"Named {listed('column', renamed)} by position, as the header has no name, or a repeated one.")
    return pl.DataFrame(list(columns.values()))


def _repeated_headers(names: Row, body: pl.DataFrame) -> list[int]:
    """Files that were joined end to end have their header several times."""
    named = [(column, name) for column, name in zip(body, names, strict=False) if name]
    if len(named) < 2 or has_number(names):
        return []
    first_column, first_name = named[0]
    if not (first_column == first_name).any():
        return []
    return pl.select(pl.all_horizontal(column == name for column, name in named)).to_series().arg_true().to_list()


def _footer(
    body: pl.DataFrame, lines: NDArray[np.int64], earlier: Iterable[pl.DataFrame], notices: list[str]
) -> Iterator[int]:
    """The last rows that cannot be data: words in a column of numbers, or a row that says `Total` and holds a sum."""
    start = max(body.height - SAMPLE_ROWS, 0)
    rows = dict(enumerate(body.slice(start).rows(), start))
    captions = _trailing_captions(rows)
    above = [row for at, row in rows.items() if at not in captions]
    earlier_sums = cache(lambda: sum(map(_sums, earlier), np.zeros(body.width)))
    for at, caption in sorted(captions.items()):
        is_summary = _SUMMARY.fullmatch(caption)
        is_out_of_place = words_among_numbers(rows[at], above) and (is_summary or " " in caption)
        follows_empty_row = at - 1 in rows and not filled(rows[at - 1])
        described = f"line {lines[at]} ({quoted(', '.join(filled(rows[at])))})"
        if is_out_of_place or (is_summary and _ends_in_a_sum(body.head(at + 1), earlier_sums())):
            notices.append(f"Skipped {described} as {'totals' if is_summary else 'a footnote'}.")
            yield at
        elif at and body.width > 2 and (is_summary or follows_empty_row):
            advice = setting("last_row", int(lines[at]) - 1)
            notices.append(f"Read {described} as data. If the table ends above it, {advice}.")


def _trailing_captions(rows: Mapping[int, Row]) -> dict[int, str]:
    """By position, the text of each last row that has one text alone, or a word such as `Total` beside numbers."""
    captions = {}
    for at in [at for at in sorted(rows, reverse=True) if filled(rows[at])][:_MOST_FOOTER_ROWS]:
        texts = [cell for cell in filled(folded(rows[at])) if not looks_numeric(cell)]
        if len(texts) != 1 or (has_number(rows[at]) and not _SUMMARY.fullmatch(texts[0])):
            break
        captions[at] = texts[0]
    return captions


def _ends_in_a_sum(body: pl.DataFrame, earlier_sums: NDArray[np.float64]) -> bool:
    at = [at for at, column in enumerate(body) if looks_numeric(column[-1])]
    # The terms may have been rounded for display.
    return any(
        column[-1] and math.isclose(earlier + column[:-1].sum(), column[-1], rel_tol=1e-3)
        for column, earlier in zip(_as_numbers(body[:, at]), earlier_sums[at], strict=True)
    )


def _sums(body: pl.DataFrame) -> NDArray[np.float64]:
    return np.array([column.sum() for column in _as_numbers(body)], float)


def _as_numbers(body: pl.DataFrame) -> list[pl.Series]:
    figures = standardise(pl.DataFrame([cells.tidy(column) for column in body])).frame
    return [cells.parse(column, "number") for column in figures]

"""Reading the table in an Excel workbook. Its cells become text, as if it had been saved as CSV."""

from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl

from lnt.data.files.body import under_header
from lnt.data.files.contrasts import filled
from lnt.data.files.excel_formats import as_displayed, xls_formats
from lnt.data.files.headers import HEAD_ROWS, SAMPLE_ROWS, find_header
from lnt.data.files.raw import RawTable, listed, with_fourth_decimal
from lnt.data.files.unpacking import unreadable
from lnt.data.files.xlsx import Xlsx
from lnt.errors import InputError, unknown
from lnt.spec.reading import ReadOptions, setting

_SMALL_SHEET = 0.25
"""A sheet with under this share of the largest one's cells holds notes, unless it has the same columns."""


def read_workbook(content: bytes, options: ReadOptions) -> RawTable:
    xlsx = Xlsx(content) if content.startswith(b"PK") else None
    try:
        book = fastexcel.read_excel(content)
        name, sheet = _chosen_sheet(book, options.sheet)
        cells = _exact_cells(sheet, book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float"))
    except fastexcel.FastExcelError as error:
        raise unreadable("Excel", error) from None
    notices = xlsx.check_formulas(name) if xlsx else []
    if len(book.sheet_names) > 1:
        others = listed("sheet", (other for other in book.sheet_names if other != name))
        notices.insert(0, f"Read the sheet {name!r}, and skipped {others}.")
    cells = as_displayed(cells, xlsx.formats(name) if xlsx else xls_formats(content, name))
    lines = np.arange(cells.height) + 1
    header = find_header(cells.head(HEAD_ROWS).rows(), lines[:HEAD_ROWS].tolist(), options)
    table = under_header(header, cells.slice(header.end), lines[header.end :], options, sheet=name)
    return replace(
        table, frame=pl.DataFrame(map(_with_decimals_as_numbers, table.frame)), notices=notices + table.notices
    )


def _chosen_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, fastexcel.ExcelSheet]:
    names = book.sheet_names if wanted is None else [_sheet_name(wanted, book.sheet_names)]
    sheets = {name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names}
    frames = {name: sheet.to_polars() for name, sheet in sheets.items() if wanted or sheet.visible == "visible"}
    sizes = {name: sum(column.count() for column in frame) for name, frame in frames.items()}
    if not any(sizes.values()):
        raise InputError(f"the sheet {names[0]!r} has no cells" if wanted else "no visible sheet has any cells")
    largest = max(sizes, key=lambda name: sizes[name])
    headers = {name: max(map(filled, frames[name].head(SAMPLE_ROWS).rows()), key=len, default=[]) for name in frames}
    tables = [
        name for name in frames if sizes[name] >= _SMALL_SHEET * sizes[largest] or headers[name] == headers[largest]
    ]
    if len(tables) > 1:
        raise InputError(
            f"{listed('sheet', tables)} each hold a table; name one: for example, {setting('sheet', tables[0])}",
            ("sheet",),
        )
    return largest, sheets[largest]


def _sheet_name(wanted: str, names: list[str]) -> str:
    """The user gives a sheet's name, or its position counted from 1."""
    by_position = {str(position): name for position, name in enumerate(names, start=1)}
    if wanted not in names and wanted not in by_position:
        raise InputError(unknown("sheet", wanted, names), ("sheet",))
    return wanted if wanted in names else by_position[wanted]


def _exact_cells(texts: fastexcel.ExcelSheet, numbers: fastexcel.ExcelSheet) -> pl.DataFrame:
    """The cells as text, each column named by its position. fastexcel's own text rounds numbers to nine decimals."""
    return texts.to_polars().select(
        pl.when(pl.col(exact.name).cast(pl.Float64, strict=False) != exact)
        .then(exact.cast(pl.String))
        .otherwise(pl.col(exact.name))
        .alias(str(column.absolute_index))
        for exact, column in zip(numbers.to_polars(), texts.selected_columns, strict=True)
    )


def _with_decimals_as_numbers(column: pl.Series) -> pl.Series:
    """A sheet's 1.234 is a number and never means 1234, so a column of such cells is not left as text."""
    if not column.str.contains(r"\.\d\d[1-9]$").any():
        return column
    numbers = column.cast(pl.Float64, strict=False)
    is_exact = numbers.null_count() == column.null_count() and not column.str.contains(r"^0\d|\.\d*0$").any()
    return numbers if is_exact else with_fourth_decimal(column)

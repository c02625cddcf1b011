"""Excel stores the postcode 02134 and the time 12:30 as plain numbers. Only a cell's format says what they are."""

import io
import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import polars as pl
import xlrd

from lnt.data.files.unpacking import unreadable

BUILT_IN_FORMATS = dict.fromkeys(("18", "19", "20", "21", "45", "47"), "h:mm") | {"46": "[h]:mm"}
"""The formats of times, which a workbook names by number alone."""
_LONGEST_TIME = 367
"""In days. A larger number that shows only its time of day also has a date."""


class FormattedCell(NamedTuple):
    row: int
    column: int
    value: float
    format: str


def changes_the_reading(format: str) -> bool:
    return bool(_digit_mask(format)) or _is_time(format)


@cache
def _digit_mask(format: str) -> str | None:
    """Such as `00000` or `000-00-0000`."""
    mask = re.sub(r'[\\"]', "", format)
    return mask if re.fullmatch(r"0[0\- ]{0,40}0", mask) else None


@cache
def _is_time(format: str) -> bool:
    codes = re.sub(r'"[^"]*"|\\.|\[(?![hms]+\])[^]]*\]|am/pm', "", format.lower())
    return bool(re.search(r"[hs]|\[m", codes)) and not re.search("[dy]", codes)


def xls_formats(content: bytes, sheet: str) -> list[FormattedCell]:
    """The numbers of a sheet in an .xls file whose format changes how they read."""
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
        formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
        rows = book.sheet_by_name(sheet).get_rows()
    except Exception as error:  # xlrd raises many classes on a damaged file.
        raise unreadable(".xls", error) from None
    return [
        FormattedCell(row, column, cell.value, formats[cell.xf_index])
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        if isinstance(cell.value, float) and changes_the_reading(formats[cell.xf_index])
    ]


def as_displayed(cells: pl.DataFrame, formatted: list[FormattedCell]) -> pl.DataFrame:
    """The cells of a sheet, whose columns are named by position, with the formatted ones as the sheet shows them."""
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for cell in formatted:
        if 0 <= cell.value < 1e15 and cell.row < cells.height and (text := _displayed(cell.value, cell.format)):
            texts[str(cell.column)][cell.row] = text
    return cells.with_columns(
        cells[name].scatter(list(by_row), list(by_row.values())) for name, by_row in texts.items() if name in cells
    )


def _displayed(value: float, format: str) -> str | None:
    if mask := _digit_mask(format):
        digits = str(int(value)).zfill(mask.count("0"))
        fits = value.is_integer() and len(digits) == mask.count("0")
        return mask.replace("0", "{}").format(*digits) if fits else None
    if value < _LONGEST_TIME or re.search(r"\[[hms]", format.lower()):
        minutes, seconds = divmod(round(value * 86_400), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return None

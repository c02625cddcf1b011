"""Applying Excel's number formats, since it stores the postcode 02134 and the time 12:30 as plain numbers."""

import io
import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import polars as pl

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
    return bool(_digit_masks(format)) or _is_time(format)


@cache
def _digit_masks(format: str) -> list[str]:
    """The sections of a format that pad a code with zeros, such as `000-00-0000`, with `{}` for each digit."""
    masks = []
    for section in re.sub(r"\[[^]]*\]", "", format).split(";"):
        parts = re.findall(r'"[^"{}]*"|\\[^{}]|.', section)
        codes = "".join(part for part in parts if len(part) == 1)
        if re.fullmatch(r"[(\- ]*0[0#()\- ]{1,40}", codes):
            masks.append("".join("{}" if part in "0#" else part.strip('"').removeprefix("\\") for part in parts))
    return [mask for mask in masks if mask.count("{}") > 1]


@cache
def _is_time(format: str) -> bool:
    codes = re.sub(r'"[^"]*"|\\.|\[(?![hms]+\])[^]]*\]|am/pm', "", format.lower())
    return bool(re.search(r"[hs]|\[m", codes)) and not re.search("[dy]", codes)


def xls_formats(content: bytes, sheet: str) -> list[FormattedCell]:
    """The numbers of a sheet in an .xls file whose format changes how they read."""
    import xlrd  # It is slow to import, and few files need it.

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
        if abs(cell.value) < 1e15 and cell.row < cells.height and (text := _displayed(cell.value, cell.format)):
            texts[str(cell.column)][cell.row] = text
    return cells.with_columns(
        cells[name].scatter(list(by_row), list(by_row.values())) for name, by_row in texts.items() if name in cells
    )


def _displayed(value: float, format: str) -> str | None:
    if masks := _digit_masks(format):
        digits = str(int(value))
        mask = next((mask for mask in masks if mask.count("{}") >= len(digits)), None)
        return mask.format(*digits.zfill(mask.count("{}"))) if mask and value.is_integer() and value >= 0 else None
    if value < _LONGEST_TIME or re.search(r"\[[hms]", format.lower()):
        minutes, seconds = divmod(round(abs(value) * 86_400), 60)
        return f"{'-' * (value < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return None

"""Reading the table in an Excel workbook. Its cells become text, as if it had been saved as CSV."""

import fastexcel
import polars as pl

from lnt import limits
from lnt.data.files.headers import SAMPLE_ROWS, header_position, with_header
from lnt.data.files.sizes import check_size, check_unpacked
from lnt.data.files.unpacking import open_zip, read_member, unreadable
from lnt.errors import InputError, located

_ASIDE = 0.25
"""A sheet with under this share of the largest one's cells holds notes, unless it has the same columns."""
_FILLED_CELL = r"(?s)<(?:\w+:)?c\s[^>]*[^/>]>.*?</(?:\w+:)?c>"


def read_workbook(content: bytes) -> pl.DataFrame:
    _inspect(content)
    try:
        book = fastexcel.read_excel(content)
        sheets = {name: cells for name in book.sheet_names if (cells := _cells(book, name)).height}
    except fastexcel.FastExcelError as error:
        raise unreadable(".xlsx", error) from None
    if not sheets:
        raise InputError("no visible sheet has any cells")
    starts = {name: header_position(cells.head(SAMPLE_ROWS).rows()) for name, cells in sheets.items()}
    headers = {name: cells.row(starts[name]) for name, cells in sheets.items()}
    sizes = {name: sum(column.count() for column in cells) for name, cells in sheets.items()}
    main = max(sizes, key=lambda name: sizes[name])
    tables = [name for name in sheets if sizes[name] >= _ASIDE * sizes[main] or headers[name] == headers[main]]
    if len(tables) > 1:
        raise InputError(f"the sheets {tables[:10]} each hold a table; hide all but one, or save each on its own")
    return with_header(sheets[main].slice(starts[main] + 1), headers[main])


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, dtypes="string")
    if sheet.visible != "visible":
        return pl.DataFrame()
    # As text, a number is rounded to nine decimals.
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    return sheet.to_polars().select(
        pl.when(pl.col(exact.name).cast(pl.Float64, strict=False) != exact)
        .then(exact.cast(pl.String))
        .otherwise(pl.col(exact.name))
        for exact in numbers
    )


def _inspect(content: bytes) -> None:
    """Refuse what fastexcel would die of or misread.

    It reserves the whole rectangle round a sheet's cells, copies a shared text for each cell that shows it,
    and takes a formula that was never calculated for an empty cell.
    """
    with open_zip(content, ".xlsx") as archive:
        parts = {name: read_member(archive, name) for name in archive.namelist()}
    texts = parts.get("xl/sharedStrings.xml", b"").split(b"</si>")
    lengths = pl.Series(list(map(len, texts)))
    shared = 0
    for name, xml in parts.items():
        cells = pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
        places = cells.str.extract(r'\sr="([A-Z]+\d+)"').drop_nulls()
        if "worksheets/" in name and len(places):
            _check_extent(places)
            _check_formulas(cells)
            used = cells.str.extract(r't="s"[^>]*><[^>]*>(\d+)').cast(pl.Int64, strict=False)
            shared += int(lengths.gather(used.filter(used < len(lengths))).sum())
    check_unpacked(shared)


def _check_extent(places: pl.Series) -> None:
    row = int(places.str.extract(r"(\d+)").cast(pl.Float64).clip(upper_bound=1e18).to_numpy().max())
    letters = max(places.str.extract("([A-Z]{1,9})").unique(), key=lambda letters: (len(letters), letters))
    column = sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
    with located(subject=f"a sheet reaches row {row:,} and column {letters}"):
        check_size(row, column, limits.SHEET_CELLS)


def _check_formulas(cells: pl.Series) -> None:
    formulas = cells.filter(cells.str.contains(r"<(\w+:)?f[\s>]"))
    bare = formulas.filter(~formulas.str.contains(r't="str"|<(\w+:)?v>[^<]'))
    if len(bare):
        place = bare.str.extract(r'\sr="(\w+)"')[0]
        raise InputError(f"the formula in {place} was never calculated; open the file in a spreadsheet and save it")

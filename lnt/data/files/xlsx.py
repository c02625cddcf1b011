"""What fastexcel does not tell about an .xlsx file, read from its XML: sizes, formulas and number formats."""

from pathlib import PurePosixPath
from xml.etree import ElementTree

import polars as pl

from lnt import limits
from lnt.data.files.excel_formats import BUILT_IN_FORMATS, FormattedCell, changes_the_reading
from lnt.data.files.raw import listed
from lnt.data.files.sizes import check_size, check_unpacked
from lnt.data.files.unpacking import open_zip, read_member, unreadable
from lnt.errors import InputError, located

_FILLED_CELL = r"(?s)<(?:\w+:)?c\s[^>]*[^/>]>.*?</(?:\w+:)?c>"
_ADDRESS = r'\sr="([A-Z]+\d+)"'


class Xlsx:
    """Opening it refuses a file that would take fastexcel too much memory.

    fastexcel reserves the whole rectangle round a sheet's cells, and copies a shared text for each cell that shows it.
    """

    def __init__(self, content: bytes) -> None:
        with open_zip(content, ".xlsx") as archive:
            self._parts = {name: read_member(archive, name) for name in archive.namelist()}
        self._cells = {
            PurePosixPath(name).name: pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
            for name, xml in self._parts.items()
            if "worksheets/" in name
        }
        for cells in self._cells.values():
            _check_extent(cells.str.extract(_ADDRESS).drop_nulls())
        check_unpacked(self._shared_text_bytes())

    def _shared_text_bytes(self) -> int:
        """The size of the shared texts, each counted once for every cell that shows it."""
        lengths = pl.Series(list(map(len, self._parts.get("xl/sharedStrings.xml", b"").split(b"</si>"))))
        total = 0
        for cells in self._cells.values():
            used = cells.str.extract(r't="s"[^>]*><[^>]*>(\d+)').cast(pl.Int64, strict=False)
            total += int(lengths.gather(used.filter(used < len(lengths))).sum())
        return total

    def check_formulas(self, sheet: str) -> list[str]:
        """Refuse a formula that was never calculated, and give a notice of those that gave an error."""
        cells = self._cells_of(sheet)
        formulas = cells.filter(cells.str.contains(r"<(\w+:)?f[\s>]"))
        if len(bare := formulas.filter(~formulas.str.contains(r't="str"|<(\w+:)?v>[^<]'))):
            place = bare.str.extract(_ADDRESS)[0]
            raise InputError(f"the formula in {place} was never calculated; open the file in a spreadsheet and save it")
        errors = cells.filter(cells.str.contains(r'^[^>]*\st="e"')).str.extract(_ADDRESS)
        return [f"Read errors such as #DIV/0! as missing, in {listed('cell', errors)}."] if len(errors) else []

    def formats(self, sheet: str) -> list[FormattedCell]:
        """The numbers of the sheet whose format changes how they read."""
        styles = self._formats_by_style()
        if not styles:
            return []
        cells = self._cells_of(sheet)
        cells = cells.filter(cells.str.extract(r'^[^>]*\ss="(\d+)"').is_in(list(styles)))
        cells = cells.filter(~cells.str.contains(r'^[^>]*\st="[^n]'))
        fields = (r'\sr="[A-Z]+(\d{1,9})"', r'\sr="([A-Z]{1,9})', r'\ss="(\d+)"', r"v>(-?\d+(?:\.\d+)?(?:[eE]-\d+)?)<")
        found = pl.DataFrame({field: cells.str.extract(field) for field in fields}).drop_nulls()
        return [
            FormattedCell(int(row) - 1, _column_number(letters) - 1, float(value), styles[style])
            for row, letters, style, value in found.iter_rows()
        ]

    def _formats_by_style(self) -> dict[str, str]:
        """The number format of each style, where that format changes how a number reads."""
        codes = {element.get("numFmtId"): element.get("formatCode") for element in self._find("styles.xml", "numFmt")}
        used = (style.get("numFmtId", "0") for style in self._find("styles.xml", "cellXfs/{*}xf"))
        formats = {str(at): codes.get(id) or BUILT_IN_FORMATS.get(id, "") for at, id in enumerate(used)}
        return {style: code for style, code in formats.items() if changes_the_reading(code)}

    def _cells_of(self, sheet: str) -> pl.Series:
        links = {
            link.get("Id"): link.get("Target", "") for link in self._find("_rels/workbook.xml.rels", "Relationship")
        }
        for entry in self._find("workbook.xml", "sheet"):
            for key, link in entry.items():
                if entry.get("name") == sheet and key.endswith("}id"):
                    return self._cells.get(PurePosixPath(links.get(link, "")).name, pl.Series(dtype=pl.String))
        raise InputError(
            f"the sheet {sheet!r} is missing from the workbook; open the file in a spreadsheet and save it"
        )

    def _find(self, part: str, tag: str) -> list[ElementTree.Element]:
        try:
            return ElementTree.fromstring(self._parts.get(f"xl/{part}", b"<none/>")).findall(f".//{{*}}{tag}")
        except ElementTree.ParseError as error:
            raise unreadable(".xlsx", error) from None


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _check_extent(places: pl.Series) -> None:
    if places.is_empty():
        return
    row = int(places.str.extract(r"(\d+)").cast(pl.Float64).clip(upper_bound=1e18).to_numpy().max())
    letters = max(places.str.extract("([A-Z]{1,9})").unique(), key=_column_number)
    with located(subject=f"a sheet reaches row {row:,} and column {letters}"):
        check_size(row, _column_number(letters), limits.SHEET_CELLS)

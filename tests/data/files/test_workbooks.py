import io
from contextlib import contextmanager
from datetime import datetime

import pytest
import xlsxwriter
import xlwt

from lnt import InputError, limits
from lnt.data.loading import table_from_file
from lnt.data.rows import read_rows
from lnt.spec.reading import ReadOptions

ROWS = [["x", "label"], *([n, "ab"[n % 2]] for n in range(20))]


@contextmanager
def workbook(file, **sheets):
    with xlsxwriter.Workbook(file, {"default_date_format": "mm/dd/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
        yield book


def read(change=lambda book: None, **sheets):
    file = io.BytesIO()
    with workbook(file, **sheets) as book:
        change(book)
    table = table_from_file(file.getvalue(), "book.xlsx")
    return read_rows(table.frame, {name: column.type for name, column in table.profile.columns.items()})


def test_cells_keep_their_values_whatever_their_neighbours_hold():
    rows = [
        ["Loans"],
        [],
        [None, "size", "code", "opened", 2024],
        [None, 1e-12, "007", datetime(2024, 2, 1), True],
        [],
        [None, " 0.1234567890123", 12, "2024-03-01", False],
        [None, "NA", "B2", datetime(2024, 2, 1, 12, 30), None],
    ]
    assert read(data=rows).to_dict(as_series=False) == {
        "size": [1e-12, 0.1234567890123, None],
        "code": ["007", "12", "B2"],
        "opened": [datetime(2024, 2, 1), datetime(2024, 3, 1), datetime(2024, 2, 1, 12, 30)],
        "2024": ["true", "false", None],
    }


def test_a_formula_gives_its_value_and_an_error_is_missing():
    def add(book):
        book.worksheets()[0].write_formula("A2", "=3*4", value=12)
        book.worksheets()[0].write_formula("A3", "=1/0", value="#DIV/0!")

    assert read(add, data=ROWS)["x"][:3].to_list() == [12, None, 2]


def test_a_formula_that_was_never_calculated_is_not_taken_for_a_missing_cell():
    with pytest.raises(InputError, match="the formula in A2 was never calculated"):
        read(lambda book: book.worksheets()[0].write_formula("A2", "=3*4", value=""), data=ROWS)


def test_notes_and_empty_or_hidden_sheets_are_passed_over():
    sheets = {"about": [["Made in May"]], "data": ROWS, "old": ROWS[:12], "blank": []}
    assert read(lambda book: book.worksheets()[2].hide(), **sheets).height == 20


@pytest.mark.parametrize("other", [[["y", "z"], *ROWS[1:]], ROWS[:2]], ids=["as large", "same columns"])
def test_two_sheets_with_tables_are_not_chosen_between(other):
    with pytest.raises(InputError, match=r"sheets 'first', 'second' each hold a table"):
        read(first=ROWS, second=other)


def test_a_far_cell_is_refused_before_the_rectangle_round_it_is_reserved():
    with pytest.raises(InputError, match=r"row 10,000 and column XFD: .* 163,840,000 cells"):
        read(lambda book: book.worksheets()[0].write("XFD10000", 1), data=ROWS)


def test_a_text_that_many_cells_share_counts_for_each(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="more than the limit of 1 MiB"):
        read(data=[["x"], *[["long " * 6_000]] * 40])


def test_a_sheet_can_be_named_and_the_others_are_noticed():
    with workbook(file := io.BytesIO(), first=ROWS, second=ROWS[:5]):
        pass
    for sheet in ("second", 2):
        profile = table_from_file(file.getvalue(), "book.xlsx", ReadOptions(sheet=sheet)).profile
        assert (profile.rows, profile.notices) == (4, ["Read the sheet 'second', and skipped sheet 'first'."])
    with pytest.raises(InputError, match="no sheet 'secnod'; did you mean 'second'"):
        table_from_file(file.getvalue(), "book.xlsx", ReadOptions(sheet="secnod"))


FORMATTED = {
    "zip": ("00000", 2134, "02134"),
    "ssn": (r"000\-00\-0000", 1234567, "001-23-4567"),
    "sections": ("[<=99999]00000;00000-0000", 21340001, "02134-0001"),
    "prefixed": (r"\D\-00000;@", 1067, "D-01067"),
    "behind": ("[h]:mm", -0.25, "-06:00:00"),
    "start": ("h:mm", 0.53125, "12:45:00"),
    "worked": ("[h]:mm", 1.25, "30:00:00"),
    "stamp": ("h:mm", 45322.5, datetime(2024, 1, 31, 12)),
    "weight": ("0.000", 1.234, 1.234),
}


@pytest.mark.parametrize("ending", ["xlsx", "xls"])
def test_a_code_or_a_time_is_read_as_its_format_shows_it(ending):
    file = io.BytesIO()
    book = xlsxwriter.Workbook(file) if ending == "xlsx" else xlwt.Workbook()
    sheet = book.add_worksheet() if ending == "xlsx" else book.add_sheet("data")
    for column, (name, (code, value, _)) in enumerate(FORMATTED.items(), start=2):
        style = book.add_format({"num_format": code}) if ending == "xlsx" else xlwt.easyxf(num_format_str=code)
        sheet.write(3, column, name)
        sheet.write(4, column, value, style)
    book.close() if ending == "xlsx" else book.save(file)
    table = table_from_file(file.getvalue(), f"book.{ending}", ReadOptions(decimal=","))
    typed = table.typed({name: column.type for name, column in table.profile.columns.items()})
    assert typed.row(0, named=True) == {name: shown for name, (_, _, shown) in FORMATTED.items()}
    assert table.places.describe(0) == "line 5"

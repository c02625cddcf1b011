import io
from contextlib import contextmanager
from datetime import datetime

import pytest
import xlsxwriter

from lnt import InputError, limits
from lnt.data.table import Table, conform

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
    table = Table.from_file(file.getvalue(), "book.xlsx")
    return conform(table.frame, {name: column.type for name, column in table.profile.columns.items()})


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
    with pytest.raises(InputError, match=r"the sheets \['first', 'second'\] each hold a table"):
        read(first=ROWS, second=other)


def test_a_far_cell_is_refused_before_the_rectangle_round_it_is_reserved():
    with pytest.raises(InputError, match=r"row 10,000 and column XFD: .* 163,840,000 cells"):
        read(lambda book: book.worksheets()[0].write("XFD10000", 1), data=ROWS)


def test_a_text_that_many_cells_share_counts_for_each(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="more than the limit of 1 MiB"):
        read(data=[["x"], *[["long " * 6_000]] * 40])

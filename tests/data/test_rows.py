from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lnt import InputError
from lnt.data.rows import read_rows

NEW_YEAR = datetime(2024, 1, 1)
READINGS = {
    "number": [
        (3, 3), (0.1, 0.1), (" 2.50 ", 2.5), ("1.234", 1.234), ("1,5", 1.5), ("1.234,5", 1234.5), ("$1,234.50", 1234.5),
        ("1,234,567", 1234567), ("12%", 0.12), (Decimal("0.3"), 0.3), (np.float32(0.1), 0.1), (1e-30, 1e-30),
        (None, None), ("", None), ("N/A", None), (float("nan"), None), (pd.NA, None),
    ],
    "date": [
        ("2024-01-01", NEW_YEAR), ("2024-01-01T01:00:00+01:00", NEW_YEAR), ("01/01/2024", NEW_YEAR),
        ("31/01/2024", datetime(2024, 1, 31)), ("1/31/2024 2:30 PM", datetime(2024, 1, 31, 14, 30)),
        ("1 Jan 2024", NEW_YEAR), (date(2024, 1, 1), NEW_YEAR), (NEW_YEAR.replace(tzinfo=UTC), NEW_YEAR),
        (pd.NaT, None),
    ],
    "category": [
        (" a ", "a"), (7, "7"), (7.0, "7"), ("007", "007"), (True, "true"), ("NA", "NA"), ("1,234", "1,234"),
        ("10%", "10%"), ("", None), (None, None),
    ],
}  # fmt: skip


def read(rows, type):
    return read_rows(rows, {"x": type})["x"].to_list()


@pytest.mark.parametrize("type", READINGS)
def test_a_cell_reads_the_same_alone_among_other_rows_and_among_other_columns(type):
    cells, expected = map(list, zip(*READINGS[type], strict=True))
    assert [read([{"x": cell}], type)[0] for cell in cells] == expected
    assert read([{"x": cell} for cell in cells], type) == expected
    row = {str(at): cell for at, cell in enumerate(cells)}
    assert read_rows([row, {}], dict.fromkeys(row, type)).rows() == [tuple(expected), (None,) * len(row)]


@pytest.mark.parametrize("shape", [pl.DataFrame, list])
def test_of_several_columns_the_one_at_fault_is_named(shape):
    with pytest.raises(InputError, match="column 'y' must hold numbers"):
        read_rows(shape([{"x": "1", "y": "one", "z": "1"}]), dict.fromkeys("xyz", "number"))


@pytest.mark.parametrize(
    ("type", "cells", "message"),
    [
        ("number", ["1,234", "0,5"], "'1,234', which can be read in two ways"),
        ("date", ["31/01/2024", "01/02/2024"], "'01/02/2024', which can be read in two ways"),
        ("date", ["01-02-24"], "must hold dates"),
        ("date", [20240131], "must hold dates"),
        ("number", [1, True], "must hold numbers"),
        ("number", [float("inf")], "must hold numbers"),
        ("text", [{"a": 1}], "'x': it holds a dict"),
    ],
)
def test_a_cell_with_two_readings_or_none_is_refused(type, cells, message):
    with pytest.raises(InputError, match=message):
        read([{"x": cell} for cell in cells], type)


def test_a_frame_keeps_to_one_notation_as_a_file_does():
    assert read(pl.DataFrame({"x": ["31/01/2024", "01/02/2024"]}), "date")[1] == datetime(2024, 2, 1)
    with pytest.raises(InputError, match="two ways"):
        read(pl.DataFrame({"x": ["03/01/2024", "01/02/2024"]}), "date")


@pytest.mark.parametrize(
    ("type", "column", "expected"),
    [
        ("number", pd.Series([1, None], dtype="Int64"), [1, None]),
        ("number", pd.Series([0.1, np.nan], dtype="float32"), [0.1, None]),
        ("number", pd.Series([1, "2.5", None], dtype=object), [1, 2.5, None]),
        ("category", pd.Series(["a ", np.nan], dtype="category"), ["a", None]),
        ("category", pd.Series([1.0, np.nan]), ["1", None]),
        ("category", pd.Series([2, True, "x"], dtype=object), ["2", "true", "x"]),
        ("text", pd.Series([None, None], dtype="string"), [None, None]),
        ("date", pd.Series([NEW_YEAR, None], dtype="datetime64[s]"), [NEW_YEAR, None]),
        ("date", pd.Series([datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))), None]), [NEW_YEAR, None]),
    ],
)
def test_the_types_of_pandas_are_read(type, column, expected):
    assert read(pd.DataFrame({"unused": [[0]] * len(column), "x": column}), type) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pl.DataFrame({"x1": [1], "z": [1]}), "no column 'x', 'y'; is 'x1' meant to be 'x'"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "same name"),
        ({"x": 1, "y": 2}, "put one row in a list"),
        ({"x": [1, 2], "y": [1, 2, 3]}, "differ in length"),
        ([[1, 2]], "each row must map"),
        ("rows.csv", "this str is none of them"),
    ],
)
def test_rows_of_the_wrong_shape_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_rows(rows, {"x": "number", "y": "number"})


@pytest.mark.parametrize("shape", [pl.DataFrame, list])
def test_new_rows_follow_the_notation_of_the_training_table(shape):
    rows = shape([{"n": "1.234", "m": 1.234, "day": "01/02/2024", "serial": 45322.5}])
    types = {"n": "number", "m": "number", "day": "date", "serial": "date"}
    expected = (1234, 1.234, datetime(2024, 2, 1), datetime(2024, 1, 31, 12))
    assert read_rows(rows, types, [",", "day"]).row(0) == expected


@pytest.mark.parametrize(("other", "read_as"), [("1.234", 1234), (1.234, 1.234), ("1.5", 1.5), ("1,5", 1.5)])
def test_under_decimal_commas_a_listed_thousand_is_one_beside_any_other_cell(other, read_as):
    rows = [{"x": "1.000"}, {"x": " -12.500"}, {"x": other}]
    assert read_rows(rows, {"x": "number"}, [","])["x"].to_list() == [1_000, -12_500, read_as]


@pytest.mark.parametrize("rows", [[{"a": "cut \ud83d"}], [{"a": 1}, {"a": "cut \ud83d"}], {"a": ["cut \ud83d"]}])
def test_a_lone_surrogate_is_refused_with_the_text_around_it(rows):
    with pytest.raises(InputError, match=r"'cut \\ud83d' holds a lone surrogate"):
        read_rows(rows, {"a": "text"})

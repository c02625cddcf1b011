import io
from datetime import datetime
from uuid import UUID

import numpy as np
import polars as pl
import pytest

import lnt.data.columns.cells
from lnt import InputError, limits
from lnt.data.loading import table_from_file, table_from_frame
from lnt.data.rows import read_rows
from lnt.data.table import Table
from tests.data.loading import table_data

CLEAN = 'city,price,opened,label\nZürich,1234.5,2024-01-31,yes\n"Bonn, West",,2024-02-01,no\nNA,7.25,,\n'
EXPECTED = {
    "city": ["Zürich", "Bonn, West", "NA"],
    "price": [1234.5, None, 7.25],
    "opened": [datetime(2024, 1, 31), datetime(2024, 2, 1), None],
    "label": ["yes", "no", None],
}
GERMAN = "city;price;opened;label\nZürich;1.234,5;31.01.2024;yes\nBonn, West;;01.02.2024;no\nNA;7,25;;\n"


def read(content, name="table.csv"):
    table = table_from_file(content.encode() if isinstance(content, str) else content, name)
    table = Table.from_bytes(table.to_bytes())
    types = {column.name: column.type for column in table.profile.columns.values()}
    return read_rows(table.frame, types).to_dict(as_series=False)


def profile(*cells, name="x"):
    return table_from_frame(pl.DataFrame({name: cells, "other": 1})).profile.columns[name]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(CLEAN.encode("cp1252"), id="windows-1252"),
        pytest.param(GERMAN, id="semicolons and decimal commas"),
        pytest.param(GERMAN.replace(";", "\t"), id="tabs"),
        pytest.param("Shops in 2024,,,\n\n" + CLEAN, id="a title"),
        pytest.param(CLEAN.replace("\nNA", "\n\n,,,\nNA") + "\n\n", id="empty rows"),
        pytest.param(CLEAN.replace(",yes", ", yes ").replace(",price", ", price"), id="spaces"),
        pytest.param(CLEAN.replace(",yes", ', "yes"').replace(",price", ', "price"'), id="spaces before quotes"),
        pytest.param(CLEAN.replace("01-31", "01-31 00:00:00 UTC"), id="a named zone"),
        pytest.param(CLEAN.replace('West",', 'West" ,'), id="spaces after quotes"),
        pytest.param("Shops, by city, 2024\nBy:,Ann,\n\n" + CLEAN, id="titles of several cells"),
        pytest.param(CLEAN.replace("label\n", "label\n,EUR,,\n"), id="units"),
        pytest.param(CLEAN.replace("label\n", "label\nname,EUR,yyyy-mm-dd,class\n"), id="a full row of units"),
        pytest.param(GERMAN.replace(",5;", ",5 kg;").replace(",25;", ",25kg;"), id="a unit in each cell"),
        pytest.param("```csv\n" + CLEAN.replace("label\n", "label\n---,---,---,---\n") + "```", id="fenced and ruled"),
        pytest.param(CLEAN.replace("2024-02-01", "2024-02"), id="a month"),
        pytest.param(CLEAN.replace("NA,", "city,price,opened,label\nNA,"), id="two files joined"),
        pytest.param(CLEAN.replace('",,', '",\\N,').replace("7.25,", "7.25,\u2013"), id="other missing marks"),
        pytest.param(CLEAN.replace("2024-01-31", '"January 31st, 2024, 0:00"'), id="an ordinal and a time"),
        pytest.param(CLEAN + "Total,1241.75,,\n", id="a row of totals"),
        pytest.param(CLEAN.replace("ü", "u\u0308").replace(" West", "\xa0West"), id="other code points"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="an empty last column"),
        pytest.param(CLEAN.replace('",,', '",NA,').replace("7.25,", "7.25,n/a"), id="missing marks"),
        pytest.param(CLEAN.replace("1234.5", '"$1,234.50"'), id="currency"),
        pytest.param(CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"), id="month first"),
        pytest.param(CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "1 Feb 2024"), id="month names"),
        pytest.param(CLEAN.replace("2024-01-31", '"Wednesday, January 31, 2024"'), id="one date in words"),
        pytest.param(CLEAN.replace("2024-01-31", "45322"), id="a date as a serial number"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_typed_formats_read_like_csv(ending):
    file, frame = io.BytesIO(), pl.DataFrame(EXPECTED)
    frame.write_parquet(file) if ending == "parquet" else frame.write_ndjson(file)
    assert read(file.getvalue(), f"table.{ending}") == EXPECTED


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("a,b\n", "a.csv", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "a.csv", "line 4 has 3 cells"),
        ("a,b\n1,2\n3,4,5,6,7,8\n9,10\n", "a.csv", "line 3 has 6 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "a.csv", "line 3 has a quote"),
        ("Clients,May\nage,kind\n30,a\n41,b\n", "a.csv", "line 2 .'age, kind'. is unlike the rows below it"),
        ("name\nLee,Ann\nRoe,Bo\n", "a.csv", "'name'. could be a title or the name of the only column"),
        ("a,b\n1,2\n", "a.pdf", "end it in one of"),
        ("a,b\n1,2\n", "a.parquet", "not a readable .parquet"),
        (b"PK\x03\x04\x00\x00", "a.csv", "not a text file"),
        ('{"a": 1}\n{"a": \n', "a.jsonl", "line 2"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("cells", [("01/02/2024", "03/04/2024"), ("1,234", "5,678"), ("1.200", "950")])
def test_a_notation_with_two_readings_is_not_guessed(cells):
    assert "two ways" in profile(*cells).doubt


def test_another_column_settles_a_notation():
    assert read("a;b\n1,234;0,5\n5,678;2\n") == {"a": [1.234, 5.678], "b": [0.5, 2]}
    assert read("a;b\n1.234;0,5\n5.678;2\n") == {"a": [1234, 5678], "b": [0.5, 2]}
    assert read("a,b\n1.234,0.5\n5.678,2\n") == {"a": [1.234, 5.678], "b": [0.5, 2]}


@pytest.mark.parametrize(
    ("separator", "texts"), [(",", ['a 5" nail', 'the "6" nail', 'an 8"']), ("\t", ['"Well', '"No" he said', 'so"'])]
)
def test_quotes_that_enclose_no_cell_are_text(separator, texts):
    lines = [f"text{separator}n", *(f"{text}{separator}1" for text in texts)]
    assert read("\n".join(lines))["text"] == texts


def test_plain_decimals_settle_a_notation_too():
    assert read('a,b\n"1,234",0.5\n"5,678",2\n') == {"a": [1234, 5678], "b": [0.5, 2]}


def test_negative_numbers_may_be_written_as_in_accounts():
    assert read("a;b\n(1.234,5);3-\n7;\u22122\n") == {"a": [-1234.5, 7], "b": [-3, -2]}


def test_parquet_text_is_measured_as_it_would_be_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    for dtype in (pl.String, pl.Categorical, pl.Enum(["a" * 9_000])):
        pl.Series("x", ["a" * 9_000] * 200, dtype).to_frame().write_parquet(file := io.BytesIO())
        with pytest.raises(InputError, match="more than the limit of 1 MiB"):
            read(file.getvalue(), "a.parquet")


@pytest.mark.parametrize(
    ("layout", "strays"),
    [
        ("{}", ["twelve"]),
        ("{}", ["inf"]),
        ("{}", ["unknown"] * 20),
        ("{},5", ["twelve"]),
        ("{},5", [f"{n}.25" for n in range(9)]),
        ("{} kg", ["500 g"]),
        ("Jan 20{:02}", ["soon"]),
        ("2024-01-{:02}", ["soon"]),
        ("{}/01/2024", ["soon"]),
        ("{}/01/2024", ["31/02/2024"]),
        ("{}/01/2024", [f"01/{day}/2024" for day in range(13, 20)]),
    ],
)
def test_a_stray_cell_among_numbers_or_dates_is_named(layout, strays):
    column = profile(*map(layout.format, range(1, 31)), *strays)
    assert repr(strays[0]) in column.doubt
    assert not column.identifier


def test_a_word_among_a_few_values_is_a_stray_only_if_they_are_fractions():
    assert "'about 2'" in profile("1.5", "2.5", "1.5", "about 2").doubt
    assert not profile("1.0", "2.0", "1.0", "more").doubt


def test_a_whole_number_too_large_for_a_float_is_a_stray():
    with pytest.raises(InputError, match="'x' must hold numbers"):
        read_rows({"x": [1.5, 10**400]}, {"x": "number"})


def test_codes_of_which_many_are_digits_raise_no_doubt():
    assert not profile(*map(str, range(60)), *(f"PC {n}" for n in range(20))).doubt


@pytest.mark.parametrize(
    "texts",
    [
        ["well; fine", "hello there", "see you; soon", "bye", "so long"],
        ["well, fine", "hello, there", "see you, soon"],
        ["red,blue", "red", "green,red,blue", "blue,red"],
        [*["hello"] * 60, "well, fine"],
    ],
    ids=["in a few lines", "in every line", "with no spaces", "far down"],
)
def test_a_single_column_is_not_split_at_the_separators_in_its_texts(texts):
    assert read("\n".join(["text", *texts])) == {"text": texts}


def test_a_single_column_may_have_decimal_commas():
    assert read("price\n1,5\n2,25\n3,75\n") == {"price": [1.5, 2.25, 3.75]}


NUMBERS, TEXTS = "x,kind\n1,a\n2,b\n3,a\n4,b\n", "text,kind\nhi,a\nbye,b\nyes,a\nno,b\n"


@pytest.mark.parametrize(
    ("title", "table"),
    [
        ("Loans,May\n\n", NUMBERS),
        ("Loans,2024\n", NUMBERS),
        ("By:,Ann\nOn:,Monday\n", NUMBERS),
        ("Comments,May\n,\n", TEXTS),
        ("Comments,May\n", TEXTS.replace("kind", "Label")),
        ("Comments\n", TEXTS),
        ("# Made in May\n", "text\ngood day\nbye now\n"),
        ("Loans\n", NUMBERS.replace(",", ", ")),
    ],
)
def test_a_title_is_dropped_over_one_or_two_columns_too(title, table):
    assert read(title + table) == read(table)


@pytest.mark.parametrize(
    "content",
    [
        TEXTS.replace("kind\n", "kind\n\nhello,a\n"),
        TEXTS.replace("kind\n", "kind\nhello,c\n").replace("\n", "\n\n"),
        "x,y,kind\nunknown,unknown,a\n1,2,b\n3,4,a\n5,6,b\n7,8,b\n",
        "x,kind\n1e-05,\n1,a\n2,b\n3,a\n4e-05,\n",
        TEXTS + "\nan unlabeled text,\n",
        TEXTS + "* a starred text,\n",
        TEXTS + "total,\n",
        "firm,land,x,kind\nA,US,1,a\nB,US,2,b\nC,UK,3,a\nD,UK,4,b\nTotal,FR,5,\n",
        "firm,x,kind\nA,1,a\nB,2,b\nC,3,a\nD,4,b\nTotal,3,\n",
        NUMBERS.replace("kind\n", "kind\nA12,\n"),
        NUMBERS + "unknown,\n",
        "city,rooms,kind\nOslo,studio,\nBonn,1,a\nBonn,2,b\nRome,3,a\nRome,4,b\n",
    ],
    ids=[
        "below an empty row",
        "double spaced",
        "words among numbers",
        "exponents",
        "a lone text",
        "a text with a mark",
        "a text that says total",
        "a firm called Total",
        "a firm called Total beside a number",
        "a code above numbers",
        "a word below numbers",
        "an unlabeled first row of words",
    ],
)
def test_a_row_of_data_is_not_taken_for_a_header_or_a_note(content):
    assert len(read(content)["kind"]) == 5


def test_a_row_that_names_the_label_is_the_header_whatever_follows():
    assert list(read(TEXTS.replace("kind\n", "label\n\nhello,c\n"))) == ["text", "label"]


@pytest.mark.parametrize("last", ["Summe;15;7,5;3", "Total;16;;", "Total;;;", "Nicht geprüft"])
def test_totals_and_notes_show_by_the_numbers_above_them(last):
    table = "id;n;x;label\n" + "".join(f"{n};{n};1,5;{n % 2}\n" for n in range(1, 6))
    assert read(table + last) == read(table)


@pytest.mark.parametrize(
    "cells", [("Jan 2024", "Sept 2024"), ("January-2024", "September-2024"), ("1/2024", "09/2024")]
)
def test_a_month_is_its_first_day(cells):
    assert read("\n".join(["x", *cells])) == {"x": [datetime(2024, 1, 1), datetime(2024, 9, 1)]}


def test_codes_that_look_like_measures_or_months_stay_as_they_are():
    codes = {"a": ["3G", "4G"], "b": ["4th", "5th"], "c": ["4711-01", "4711-02"], "d": ["1/1000", "1/4000"]}
    assert {own.type for own in table_from_frame(pl.DataFrame(codes)).profile.columns.values()} == {"category"}


def test_new_rows_must_have_the_unit_of_the_training_table_or_none():
    types, usual = {"x": "number"}, table_from_file(b"x\n1 day\n2 days\n", "a.csv").profile.notation
    assert read_rows([{"x": "3 days"}, {"x": 4}], types, usual)["x"].to_list() == [3, 4]
    assert read_rows([{"x": "1.234 days"}], types, [",", *usual]).item() == 1234
    with pytest.raises(InputError, match="'y' must hold numbers"):
        read_rows([{"x": "3 days", "y": "3 days"}], types | {"y": "number"}, usual)
    assert read_rows(table_from_file(b"x\n5 days\n", "b.csv").to_predict(types), types, usual).item() == 5
    with pytest.raises(InputError, match=r"such as 1234\.5 day, but has '5 weeks'"):
        read_rows(table_from_file(b"x\n5 weeks\n", "b.csv").to_predict(types), types, usual)


def test_a_test_table_must_have_the_unit_of_the_training_table():
    training = {"x": ["1.5 kg", "2 kg", "3 kg", "4 kg"], "label": list("abab")}
    assert table_data(training, {"x": ["7kg"], "label": ["a"]}).frame["x"].to_list() == [1.5, 2, 3, 4, 7]
    with pytest.raises(InputError, match="the test table: column 'x' is in 'lb'"):
        table_data(training, {"x": ["7 lb"], "label": ["a"]})


def test_a_few_whole_numbers_with_a_word_are_categories_unless_declared_numbers():
    training = {"x": ["1 bed", "2 beds"] * 2, "label": list("abab")}
    assert table_data(training, {"x": ["studio"], "label": ["a"]}).frame["x"][-2:].to_list() == ["2 beds", "studio"]
    assert table_data(training, types={"x": "number"}).frame["x"].to_list() == [1, 2, 1, 2]
    assert profile(*(f"{n} beds" for n in range(21))).type == "number"
    assert profile("1,200,000 km", "2,400,000 km").type == "category"


def test_a_name_that_begins_like_a_month_makes_no_date():
    column = profile(*[f"{model} {year}" for model in ("Octavia", "Marea") for year in range(2000, 2020)] * 3)
    assert (column.type, column.doubt) == ("text", None)


def test_rows_to_predict_are_read_alike_without_a_profile():
    whole, bare = (
        table_from_file(GERMAN.replace(",5;", ",5 kg;").encode(), "a.csv", profiled=own) for own in (True, False)
    )
    assert bare.to_predict({}).equals(whole.to_predict({}))
    assert not bare.profile.columns


def test_a_wide_table_is_read_in_as_few_steps_as_a_narrow_one(monkeypatch):
    cells = [["31/01/2024", "13/02/2024", "2024-03-01"], ["0.5", "1.5", "NA"], ["1", "2", "1"], ["a", "b", None]]
    parse, counts = lnt.data.columns.cells.parse, []

    def counting(column, type):
        counts[-1] += 1
        return parse(column, type)

    monkeypatch.setattr(lnt.data.columns.cells, "parse", counting)
    for width in (4, 40):
        counts.append(0)
        table_from_frame(pl.DataFrame({f"x{at}": cells[at % 4] for at in range(width)} | {"label": list("aba")}))
    assert 0 < counts[1] <= counts[0]


def test_the_unnamed_index_of_pandas_does_not_hide_the_header():
    assert read(",text\n0,good day\n1,bye now\n") == {"column_1": [0, 1], "text": ["good day", "bye now"]}


def test_a_quote_after_a_space_is_read_alike_far_down_a_file():
    assert read("a,b\n" + "left,right\n" * 1_000 + 'left, "right"\n')["b"][-1] == "right"


def test_a_cell_may_be_a_long_document():
    assert read(f'a,b\n"{"word " * 40_000}",1\n')["a"] == [("word " * 40_000).strip()]


def test_true_is_one_category_however_a_program_spells_it():
    assert read("a,b\nTRUE,1\nTrue,1\nFalse,1\n")["a"] == ["true", "true", "false"]
    assert read_rows([{"a": True}, {"a": "True"}], {"a": "category"})["a"].to_list() == ["true", "true"]
    assert list(profile("TRUE", "FALSE").values) == ["FALSE", "TRUE"], "classes keep their spelling"


def test_sentences_are_text_and_repeated_words_are_categories():
    assert profile("please call me back today", "what a fine song this is").type == "text"
    assert profile(*["New York", "Paris"] * 30).type == "category"


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", range(30)),
        ("x", RANDOM.permutation(np.arange(5_000, 5_030))),
        ("customerid", RANDOM.integers(10**8, size=60)),
        ("x", [*range(200), 3, 4, None]),
        ("x", [f"C-{7 * n}" for n in range(30)]),
        ("x", [str(UUID(bytes=RANDOM.bytes(16))) for _ in range(30)]),
        ("customer_id", range(100, 400, 7)),
        ("patientId", [*range(100, 400, 7)] * 3),
        ("id", [5, 90, 31, 8]),
        ("Unnamed: 0", RANDOM.choice(10**6, 30)),
    ],
)
def test_row_numbers_and_keys_are_identifiers(name, cells):
    assert profile(*cells, name=name).identifier


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("paid", range(100, 400, 7)),
        ("income", RANDOM.integers(20_000, 90_000, 3_000)),
        ("age", np.sort(RANDOM.integers(18, 90, 100))),
        ("score", RANDOM.integers(300, 850, 100)),
        ("heat_index", RANDOM.integers(60, 120, 100)),
        ("price_index", RANDOM.integers(1_000, 200_000, 100)),
        ("income", np.sort(RANDOM.integers(20_000, 200_000, 100))),
        ("shop_id", [*range(25)] * 20),
        ("depth", np.sort(RANDOM.normal(size=100))),
    ],
)
def test_measurements_and_shared_keys_are_not_identifiers(name, cells):
    assert not profile(*cells, name=name).identifier

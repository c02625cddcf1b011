"""A file with one sensible reading is read, with notices. One with two is refused, with advice that works."""

import json
import re
import shlex
from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from lnt import InputError
from lnt.data.experiment_data import load_data
from lnt.data.loading import table_from_file, table_from_frame
from lnt.data.parts import Part
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.data.table import Table
from lnt.rules.columns.binding import bind_rules
from lnt.spec.data import TableData
from lnt.spec.reading import ReadOptions, TextOptions
from lnt.spec.rules import RULES


def table(content, name="t.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return Table.from_bytes(table_from_file(content, name, ReadOptions(**options)).to_bytes())


def cells(content, name="t.csv", **options):
    """Each column as an experiment reads it. A column that is in doubt raises its error."""
    read = table(content, name, **options)
    for column in read.profile.columns.values():
        if column.doubt:
            raise InputError(column.doubt)
    return read.typed({name: column.type for name, column in read.profile.columns.items()}).to_dict(as_series=False)


def experiment(content, missing=None, **data):
    tables, data = {"t": table(content, missing=missing)}, TableData(dataset="t", **data)
    return load_data(data, resolve_schema(data, {"t": tables["t"].profile}), tables, [0])


def advised_options(error):
    """The options of each piece of advice in an error, as the command line would read its flags."""
    advice = []
    for flags in re.findall(r"\((--(?!set)[^()]+)\)", str(error)):
        words = shlex.split(flags)
        name = words[0][2:].replace("-", "_")
        advice.append(TextOptions(**{name: words[1::2] if name == "missing" else words[1]}).parsed().given())
    return advice


JANUARY = [datetime(2024, 1, 1), datetime(2024, 1, 2)]
MANY = "".join(f"{n},a\n" for n in range(30))
AMBIGUOUS = {
    "thousands": ('n,k\n"6,833",a\n"4,964",b\n', "line 2: .*'6,833'", "n", [[6833, 4964], [6.833, 4.964]]),
    "points between semicolons": ("n;k\n52.000;a\n31.500;b\n", "line 2: .*'52.000'", "n", [[52, 31.5], [52000, 31500]]),
    "points beside lists": ('n,k\n1.234,"1,3"\n5.678,2\n', "'1.234'", "n", [[1.234, 5.678], [1234, 5678]]),
    "beside lists from 0": ('n,k\n"52,000","0,2"\n"31,000","2,2"\n', "'52,000'", "n", [[52e3, 31e3], [52, 31]]),
    "between both marks": ('n;a;b\n1.234;0,5;2.5\n', "'1.234'", "n", [[1.234], [1234]]),
    "a title over one column": ("our reviews\n\nGreat\nbad one\n", "line 1", 0, [["bad one"], ["Great", "bad one"]]),
    "dates": ("d\n01/01/2024\n01/02/2024\n", "line 3: ", "d", [[JANUARY[0], datetime(2024, 2, 1)], JANUARY]),
    "century": ("d\n3/14/55\n3/14/48\n", "1948 or 2048", "d", [[datetime(y, 3, 14) for y in (1955, 1948)]]),
    "strays": (f'n,k\n"x, y",b\n{MANY}tbc,b\n', "line 2: .*'x, y'", "n", [[None, *range(30), None]]),
    "below a cell of two lines": (f'n,k\n0,"a\nb"\n\n{MANY}tbc,b\n', "line 35: ", "n", [[0, *range(30), None]]),
    "a long last line": ("n,k\n1,a\n2,b\nmade,by,hand\n", "line 4 has 3 cells", "n", [[1, 2]]),
    "no header": ("5.2,red\n4.8,red\n6.4,blue\n", "line 1 .*5.2, red", 0, [[5.2, 4.8, 6.4], [4.8, 6.4]]),
    "no header over texts": ("so good,a\nso bad,b\nvery fine,a\n", "line 1", 1, [list("aba"), list("ba")]),
    "a second header": (
        "q1,q2\nResponse,Response\n" + "Yes,No\nNo,Yes\n" * 2,
        "line 2 .*Response",
        0,
        [["Yes", "No"] * 2, ["Yes", "No"] * 2, ["Response", *["Yes", "No"] * 2]],
    ),
    "a comment": ("# Made, in May\nq,a\nhi,yo\nbye,ciao\n", "line 1", 0, [["hi", "bye"], ["q", "hi", "bye"]]),
    "one column": ("name\nLee,Ann\nRoe,Bo\n", "line 1", 0, [["Roe"], ["Lee,Ann", "Roe,Bo"]]),
    "a stray byte": ("t\ncafé\ncafé\n".encode() + b"\xa35\n", "line 4 .* 0xA3", 0, [["cafÃ©", "cafÃ©", "£5"]]),
}  # fmt: skip


@pytest.mark.parametrize(("content", "message", "column", "readings"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_file_with_two_readings_is_refused_and_each_piece_of_advice_gives_one(content, message, column, readings):
    with pytest.raises(InputError, match=message) as refusal:
        cells(content)
    results = [cells(content, **options) for options in advised_options(refusal.value)]
    assert [read[column] if column in read else list(read.values())[column] for read in results] == readings


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('ticked,n\n"1,3","52,000"\n2,950\n', {"ticked": ["1,3", "2"], "n": [52_000, 950]}),
        ('ticked;n\n1,3;0.5\n2;7\n', {"ticked": ["1,3", "2"], "n": [0.5, 7]}),
        ('n\n"$52,000"\n"$31,500"\n', {"n": [52_000, 31_500]}),
        ("n\n42.1%\n5.6%\n0\n", {"n": [0.421, 0.056, 0]}),
        ("d\n3/14/55\n7/22/05\n", {"d": [datetime(1955, 3, 14), datetime(2005, 7, 22)]}),
        ("zip,k\n02134,a\n60601,b\n", {"zip": ["02134", "60601"], "k": ["a", "b"]}),
        ("card\n4111111111111111111\n4111111111111111112\n", {"card": ["4111111111111111111", "4111111111111111112"]}),
        ('n\n"12,34,567"\n950\n', {"n": [1_234_567, 950]}),
        ("d\n2024年1月5日\n", {"d": [datetime(2024, 1, 5)]}),
        ("a,b\n1,x,\n2,y,\n", {"a": [1, 2], "b": ["x", "y"]}),
        ("x^2,k\n1,a\n", {"x^2": [1], "k": ["a"]}),
        ("a,a,*\n1,2,3\n", {"a": [1], "a_2": [2], "*_": [3]}),
        ("name,2023,2024\nAnn,5,6\nBo,7,8\n", {"name": ["Ann", "Bo"], "2023": [5, 7], "2024": [6, 8]}),
        ("0,1,2\n5,6,7\n7,8,9\n", {"0": [5, 7], "1": [6, 8], "2": [7, 9]}),
        ("text,spam\nwin big,spam\nhi Bo,ham\n", {"text": ["win big", "hi Bo"], "spam": ["spam", "ham"]}),
        ("# Reviews, May\nt,k\nx y,a\ny z,b\nz z,a\nx x,b\n", {"t": ["x y", "y z", "z z", "x x"], "k": list("abab")}),
    ],
)  # fmt: skip
def test_a_file_with_one_sensible_reading_is_read(content, expected):
    assert cells(content) == expected


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("windows-1252", ["José Muñoz", "Genève"]),
        ("windows-1252", ["£5 off", "£17 more"]),
        ("windows-1250", ["bardzo dobry produkt, polecam każdemu", "zła jakość towaru"]),
        ("windows-1251", ["очень хороший товар", "плохое качество"]),
        ("gb18030", ["这个手机的质量非常好", "太差了我要退货"]),
        ("cp932", ["この商品はとても良いです", "品質が悪いので返品します"]),
        ("utf-16-le", ["Zürich", "Bonn"]),
    ],
)
def test_an_older_encoding_is_read_and_noticed(encoding, texts):
    read = table(
        "".join(f"{text};{at}\n" for at, text in zip(["n", 1, 2], ["text", *texts], strict=True)).encode(encoding)
    )
    assert read.frame["text"].to_list() == texts
    assert read.profile.used.encoding in read.profile.notices[0]


def test_an_accent_far_down_a_file_decides_its_encoding():
    assert cells("a,b\n" + "x,1\n" * 80_000 + "José,2\n")["a"][-1] == "José"


@pytest.mark.parametrize("pair", [("$45", "€50"), ("45%", "50"), ("45%", "$45")])
def test_amounts_in_different_units_do_not_merge(pair):
    with pytest.raises(InputError, match="in another unit"):
        cells("\n".join(["n", *pair]))
    with pytest.raises(InputError, match="in another unit"):
        read_rows(pl.DataFrame({"n": pair}), {"n": "number"})


def test_a_row_to_predict_must_be_in_the_currency_of_the_training_table():
    notation, types = table("n\n$5\n$7\n").profile.notation, {"n": "number"}
    assert read_rows([{"n": "$1,200"}, {"n": 4}], types, notation)["n"].to_list() == [1200, 4]
    for rows in ([{"n": "€5"}], table('n\n"€1,200.50"\n').to_predict(types)):
        with pytest.raises(InputError, match=r"such as 1234\.5 \$"):
            read_rows(rows, types, notation)


def test_rows_to_predict_follow_the_options_of_the_training_table_or_their_own():
    types = {"d": "date", "n": "number", "k": "category"}
    notation = table("d,n,k\n3/14/55,1.5 kg,a\n", latest_year=2090, missing="tbc").profile.notation
    new = table('d,n,k\n1/2/60,"1,250 kg",TBC\n', date_order="dmy", decimal=",").to_predict(types)
    assert read_rows(new, types, notation).row(0) == (datetime(2060, 2, 1), 1.25, None)


ROWS = "text,n,label\nhi there,1,a\nbye now,2,b\nso long,3,a\nsee you,4,b\nwell then,5,a\n"


@pytest.mark.parametrize(
    "last", ["sum it,15,", ",15,", "* a starred text,,", "\nNote: call me,,", "\nwhere is my parcel\n", "Total,7,"]
)
def test_no_row_is_dropped_by_coincidence(last):
    assert len(cells(ROWS + last)["n"]) == 6


def test_a_frame_has_no_totals_to_find():
    assert table_from_frame({"k": [*"abcde", "Total"], "n": [1, 2, 3, 4, 5, 15]}).frame.height == 6


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("Report\n" + ROWS, "Skipped line 1 above the header: 'Report'."),
        (ROWS + "Total,15,", "Skipped line 7 ('Total, 15') as totals."),
        (ROWS.replace("\nbye", "\n,,\n\nbye"), "Found no data on lines 3, 4."),
        (ROWS.replace("\nbye", "\ntext,n,label\nbye"), "Skipped the header where it comes again, on line 3."),
        (ROWS.replace("label\n", "label\n,(kg),\n"), "Skipped line 2 under the column names: '(kg)'."),
        (ROWS.replace("3,a", "a"), "Found fewer cells than the header has on line 4"),
        (ROWS.replace("3,a", "3,A"), "As labels in column 'label', 'a', 'A' are merged into the class 'a'."),
        (ROWS.replace(",2,", ",NA,"), "Read word 'NA' as missing in column 'n'."),
        (ROWS.replace(",2,", ',"2,000.5",'), "Read column 'n' as numbers: '2,000.5' is 2000.5."),
        (ROWS + "\nSource: a survey,,", "Read line 8 ('Source: a survey') as data. If the table ends above it"),
    ],
)
def test_what_was_skipped_or_reinterpreted_is_noticed(content, notice):
    assert not table(ROWS).profile.notices
    assert any(found.startswith(notice) for found in table(content).profile.notices)


def test_rows_keep_their_place_in_the_file_and_their_identifier():
    content = "Clients\nid,n,label\n007,1,a\n\n,,\n008,2,b\n009,3,a\nid,n,label\n010,4,b\n,,\n"
    assert [experiment(content).origin(row) for row in (0, 1, 3)] == [
        {"table": "dataset", "row": row, "identifier": {"id": id}} for row, id in [(0, "007"), (3, "008"), (6, "010")]
    ]
    assert table(content).to_predict({})["n"].to_list() == ["1", None, None, "2", "3", None, "4", None]


def test_an_error_in_a_row_to_predict_names_its_line():
    rows = table("Title,\nn,k\n1,a\n\nabout 2,b\n3,c\n4,d\n")
    with pytest.raises(InputError, match="line 5: column 'n' must hold numbers"), Part(rows).errors_with_lines():
        read_rows(rows.to_predict({}), {"n": "number"})


@pytest.mark.parametrize(
    ("mark", "classes"), [("N/A", "ab"), ("None", "12"), ("None", "ab"), ("-1", "01"), ("?", "ab")]
)
def test_a_label_that_may_mean_unlabeled_is_asked_about_and_either_answer_works(mark, classes):
    content = "x,label\n" + "".join(f"0.{n},{label}\n" for n, label in enumerate([*classes * 2, *[mark] * 5]))
    with pytest.raises(InputError, match=r"line 6: column 'label' has .* could be a class") as refusal:
        experiment(content)
    (as_missing,) = advised_options(refusal.value)
    assert len(experiment(content, **as_missing).splits[0].labeled) == 4
    declared = json.loads(re.search(r"data.classes=(\[.*\])", str(refusal.value))[1])
    assert experiment(content, classes=declared).labels.tolist() == [1, 2, 1, 2, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("labels", [["none", "mild", "bad"] * 2, ["+", "-"] * 2, ["None", "a", "b", "a", ""]])
def test_an_ordinary_class_is_not_asked_about(labels):
    data = experiment("x,label\n" + "".join(f"0.{n},{label}\n" for n, label in enumerate(labels)))
    assert set(data.schema.classes.names) == set(labels) - {""}


def test_unspaced_sentences_are_text_and_no_identifier():
    sentences = [f"这个手机的质量{word}我很满意" for word in ("非常好", "太差了")] * 30
    addresses = [f"东山市青松区长河路{n}号花园小区" for n in range(60)]
    columns = table_from_frame({"a": sentences, "b": addresses, "c": ["北京", "上海市"] * 30}).profile.columns
    assert [(column.type, column.identifier) for column in columns.values()] == [
        ("text", False), ("text", False), ("category", False),
    ]  # fmt: skip


def test_prices_that_happen_to_differ_are_a_feature_and_an_identifier_can_be_included():
    content = "id,price,label\n" + "".join(f"{n},{100 + n * 389 % 797},{'ab'[n % 3 > 0]}\n" for n in range(200))
    assert experiment(content).schema.features == ["price"]
    assert experiment(content, include=["id"]).schema.features == ["id", "price"]


def test_a_threshold_in_percentage_points_is_refused_with_the_share_that_was_meant():
    def bind(content, when):
        return bind_rules(RULES.validate_python([{"when": when, "then": "a"}]), experiment(content).schema)

    content = "discount,label\n10%,a\n45%,b\n5%,a\n250%,b\n"
    for when in ("discount > 30", "30 >= discount"):
        with pytest.raises(InputError, match=r"holds percentages, so 30 means 3000%; did you mean 0\.3\?"):
            bind(content, when)
    assert not bind(content, "discount > 0.3 and discount < 2").warnings
    assert "did you mean 0.3?" in bind("discount,label\n0.1,a\n0.45,b\n0.05,a\n0.2,b\n", "discount > 30").warnings[0]


OBJECTS = [{"t": "hi", "meta": {"from": "web"}, "tags": ["a", "b"], "vector": [0.5, 2]}, {"t": "bye"}]


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (json.dumps(OBJECTS), "t.json"),
        (json.dumps({"version": 2, "data": OBJECTS}), "t.json"),
        ("\n".join(map(json.dumps, OBJECTS)), "t.json"),
        ("\n".join(map(json.dumps, OBJECTS)), "t.jsonl"),
    ],
)
def test_nested_json_is_flattened_alike_for_training_and_for_prediction(document, name):
    expected = {"t": ["hi", "bye"], "meta.from": ["web", None], "tags": ["a|b", None]}
    assert cells(document, name) == expected
    assert "Skipped column 'vector', whose cells are not single values." in table(document, name).profile.notices
    for rows in ([OBJECTS[0] | {"tags": "a|b"}, OBJECTS[1]], pl.DataFrame(OBJECTS)):
        assert read_rows(rows, dict.fromkeys(expected, "category")).to_dict(as_series=False) == expected


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records"])
def test_json_is_read_in_the_layouts_that_pandas_writes(orient):
    columns = {"n": [1.5, None, 3], "k": list("aba"), "m": [1, 2, 3]}
    assert cells(pd.DataFrame(columns).to_json(orient=orient), "t.json") == columns


def test_a_number_in_json_never_has_thousands_points():
    assert cells('[{"n": 1.234}, {"n": "n/a"}]', "t.json", decimal=",")["n"] == [1.234, None]


def test_a_stray_word_in_the_first_row_is_not_taken_for_a_unit():
    content = "n,m,k\ntbc,,\n1,2,a\n3,4,b\n"
    assert table(content).profile.rows == 3
    assert cells(content.replace("tbc,,", "tbc,tbc,c"), missing="tbc")["k"] == ["c", "a", "b"]


def test_last_row_cuts_off_what_could_not_be_parsed():
    assert cells('n,k\n1,a\n2,b\n"Source" is, as, ever', last_row=3) == {"n": [1, 2], "k": ["a", "b"]}


def test_a_percentage_that_lacks_its_sign_is_refused():
    notation, types = table("n\n5%\n40%\n").profile.notation, {"n": "number"}
    assert read_rows([{"n": 0.05}, {"n": "500%"}], types, notation)["n"].to_list() == [0.05, 5]
    assert read_rows(table("n\n125.125%\n0.5%\n").to_predict(types), types, notation)["n"][0] == 1.25125
    with pytest.raises(InputError, match=r"write 5% or 0\.05"):
        read_rows([{"n": 5}], types, notation)


def test_json_may_have_nan():
    assert cells('{"n": {"0": 1.5, "1": NaN}, "k": {"0": "a", "1": "b"}}', "t.json") == {
        "n": [1.5, None],
        "k": ["a", "b"],
    }


@pytest.mark.parametrize("between", [" ", "\t"])
def test_a_conll_file_named_txt_gets_a_hint(between):
    content = "Ann B-PER\nran O\noff O\n\nBo B-PER\nsat O\n\nCy B-PER\nleft O\n".replace(" ", between)
    with pytest.raises(InputError, match=r"looks like a CoNLL file.*end its name in \.conll"):
        table(content, "t.txt")
    assert table(content, "t.conll").profile.longest_sentence == 3


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"encoding": "rot13"}, {"separator": '"'}, {"header_row": "2-1"}, {"missing": ['["a']}],
)
def test_an_option_with_an_impossible_value_is_refused_by_name(options):
    with pytest.raises(InputError, match=f"^{next(iter(options))}"):
        TextOptions(**options).parsed()


@pytest.mark.parametrize("shape", [list, pl.DataFrame])
def test_rows_to_predict_may_name_a_column_in_another_letter_case(shape):
    assert read_rows(shape([{"AGE": 3, "K": "a"}]), {"age": "number", "k": "category"}).row(0) == (3, "a")
    with pytest.raises(InputError, match="no column 'age'"):
        read_rows(shape([{"AGE": 3, "Age": 4}]), {"age": "number"})


def test_json_lines_may_have_pythons_nan():
    assert cells('{"n": NaN, "t": "a: NaN"}\n{"n": 1.5, "t": "b"}', "t.jsonl") == {
        "n": [None, 1.5],
        "t": ["a: NaN", "b"],
    }


def test_the_digits_of_other_scripts_are_read_or_named():
    assert cells("n\n\uff11\uff12\uff0e\uff15\n2.5\n")["n"] == [12.5, 2.5]
    with pytest.raises(InputError, match="line 2"):
        cells("n\n\u0661\u0662\n2.5\n3.5\n")

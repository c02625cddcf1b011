"""A file that is read in parts must give a model the rows that it gives when read whole."""

import gzip
import io
import json
import zipfile
from datetime import date, timedelta

import polars as pl
import pytest

from lnt.data.files import raw_parts, streams
from lnt.data.loading import table_from_file
from lnt.data.parts import read_parts
from lnt.data.rows import read_rows
from lnt.errors import InputError
from lnt.spec.reading import ReadOptions

ROWS = 600
NUMBERS, TEXTS = {"id": "number", "x": "number"}, {"id": "number", "x": "text"}


@pytest.fixture(autouse=True)
def tiny_parts(monkeypatch):
    monkeypatch.setattr(raw_parts, "PART_BYTES", 1_200)
    monkeypatch.setattr(raw_parts, "PART_CELLS", 400)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 997)


def table(usual, odd=(), separator=",", head="", foot="", newline="\n"):
    """The columns id and x. `odd` has whole lines, by row."""
    lines = [dict(odd).get(row, f"{row}{separator}{usual}") for row in range(ROWS)]
    return head + newline.join([f"id{separator}x", *lines]) + newline + foot


def json_lines(cell):
    return "\n".join(json.dumps({"id": row} | cell(row)) for row in range(ROWS))


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", text)
    return file.getvalue()


def parquet(**columns):
    pl.DataFrame({"id": range(ROWS), **columns}).write_parquet(file := io.BytesIO(), row_group_size=250)
    return file.getvalue()


DATES = {"id": "number", "x": "date"}
CASES = {
    "a late day settles the dates.csv": (table("01/02/2024", {550: "550,31/01/2024"}), DATES),
    "an early month settles the dates.csv": (table("01/02/2024", {3: "3,01/31/2024"}), DATES),
    "a late decimal comma.csv": (table("1.234", {550: "550;0,5"}, ";"), NUMBERS),
    "a late decimal point.csv": (table('"1,234"', {550: '550,"1,234.5"'}), NUMBERS),
    "another column settles the mark.csv": (table("1,234", {400: "0,25;1,234"}, ";"), NUMBERS),
    "units.csv": (table("3 kg", {300: "300,"}), TEXTS),
    "line breaks in cells.csv": (table('"one\n""two"",\n\nthree"'), TEXTS),
    "stray quotes.csv": (table('5" nail', {row: f'{row}, "a\nb" ' for row in range(0, ROWS, 3)}), TEXTS),
    "quotes as text.tsv": (table('"quoted"', {500: '500\t"Well', 502: '502\tso"'}, "\t"), TEXTS),
    "empty lines.csv": (table("123456789", dict.fromkeys(range(100, 560, 2), ""), foot="\n\n"), NUMBERS),
    "short rows.csv": (table("123456789", {row: str(row) for row in range(100, 500)}), NUMBERS),
    "title and repeated header.csv": (table("1", {300: "id,x"}, head="# Loans\n\n"), NUMBERS),
    "footnote.csv": (table("1", foot="\nSource: the bank,\n"), NUMBERS),
    "totals.csv": ("id,x\n" + "a,2\n" * 2_000 + "Total,4000\n", {"id": "text", "x": "number"}),
    "windows.csv": (table("plain", {590: "590,café crème à Noël"}, newline="\r\n").encode("cp1252"), TEXTS),
    "utf16.csv": (table("grüß", newline="\r\n").encode("utf-16"), TEXTS),
    "one column.csv": ("x\n" + "some words\n\n" * 500, {"x": "text"}),
    "late key.jsonl": (json_lines(lambda row: {"x": {"y": 1.5}} if row > 500 else {}), {"x.y": "number"}),
    "mixed types.jsonl": (json_lines(lambda row: {"x": {10: 0.5, 550: "n/a"}.get(row, row)}), NUMBERS),
    "packed.csv.gz": (gzip.compress(table("1").encode()), NUMBERS),
    "packed.zip": (zipped(table("1")), NUMBERS),
    "dates.parquet": (parquet(x=[date(2024, 1, 1) + timedelta(row) for row in range(ROWS)]), DATES),
    "late text.parquet": (parquet(x=[None] * 300 + ["01/02/2024"] * 299 + ["13/02/2024"]), DATES),
}


def in_parts(source, types, **options):
    parts = list(read_parts(source, ReadOptions(**options)))
    assert len(parts) > 1
    assert [part.progress for part in parts] == sorted(part.progress for part in parts)
    frames = []
    for part in parts:
        with part.errors_with_lines():
            frames.append(read_rows(part.to_predict(types), types))
    return pl.concat(frames)


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", CASES)
def test_parts_give_the_rows_of_the_whole_file(name, tmp_path):
    content, types = CASES[name]
    path = written(tmp_path, name, content)
    whole = table_from_file(path.read_bytes(), name, profiled=False).to_predict(types)
    assert in_parts(path, types).to_dicts() == read_rows(whole, types).to_dicts()


def test_long_texts_make_shorter_parts_of_a_parquet_file(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_parts, "PART_BYTES_IN_CELLS", 99_000)
    path = written(tmp_path, "a.parquet", parquet(x=["word " * 200] * ROWS))
    assert [part.to_predict(TEXTS).height for part in read_parts(path)] == [100] * 6


def test_options_apply_to_every_part(tmp_path):
    path = written(tmp_path, "a.csv", table("1.500", {400: "400;-999"}, ";", head="junk\n"))
    rows = in_parts(path, NUMBERS, header_row=2, last_row=502, decimal=",", missing=["-999"])
    assert rows["x"].to_list() == [1500] * 400 + [None] + [1500] * 99


@pytest.mark.parametrize("name", ["units.csv", "late key.jsonl", "packed.csv.gz", "dates.parquet"])
def test_the_format_of_a_pipe_is_told_from_its_first_bytes(name, tmp_path):
    content, types = CASES[name]
    path = written(tmp_path, name, content)
    assert in_parts(io.BytesIO(path.read_bytes()), types).equals(in_parts(path, types))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", table("1", {7: "", 500: "500,many"}, head="# Title\n"), "line 503: column 'x' must hold numbers"),
        ("a.csv", table("1", {500: "500,1,2"}), "line 502 has 3 cells"),
        ("a.csv", table("1", {100: '100,"open'}), "line 102 has a quote that is not closed"),
        ("a.csv", table("é").encode().replace(b"500,", b"\xff,"), "line 502 has the byte 0xFF"),
        ("a.jsonl", json_lines(lambda _: {"x": 1}).replace('"id": 500', "?"), "line 501 is not one JSON object"),
        ("a.parquet", parquet(x=["1"] * 500 + ["many"] * 100), "row 501: column 'x' must hold numbers"),
        ("a.parquet", b"PAR1 but no more", "not a readable .parquet file"),
        ("a.csv.gz", gzip.compress(table("1").encode())[:-20], "not a readable .gz file"),
    ],
    ids=range(8),
)
def test_an_error_names_its_place_in_the_whole_file(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        in_parts(written(tmp_path, name, content), NUMBERS)


def test_no_sentence_is_split_between_parts(tmp_path):
    path = written(tmp_path, "a.csv", "sentence,word\n" + "".join(f"{row // 7},word\n" for row in range(1_400)))
    sizes = [part.to_predict({}).height for part in read_parts(path)]
    assert (len(sizes) > 1, sum(sizes), {size % 7 for size in sizes}) == (True, 1_400, {0})

"""For generated tables in every format: what is read is what was written, or a notice accounts for the difference."""

import csv
import gzip
import io
import json
from datetime import datetime

import polars as pl
import xlsxwriter
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from lnt import InputError
from lnt.data.loading import table_from_file
from lnt.spec.reading import ReadOptions

TEXTS = [
    "so good", "* starred", "Note: call", "Total", "Source: web", "a, b; c", 'say "hi"', "two\nlines", "x^y", "NA",
    "Zürich", "очень хорошо", "质量很好", " padded ", "# tag", "=1+1", "label",
]  # fmt: skip
CELLS = {
    "whole": st.integers(-9, 30),
    "fraction": st.integers(-(10**7), 10**7).map(lambda number: number / 1_000),
    "code": st.integers(0, 999).map("{:05}".format),
    "date": st.dates(datetime(1930, 1, 1).date(), datetime(2060, 1, 1).date()).map(str),
    "text": st.sampled_from(TEXTS),
    "class": st.sampled_from(["yes", "no"]),
}


@st.composite
def tables(draw):
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    row = st.tuples(*(st.one_of(CELLS[kind], CELLS[kind], st.none()) for kind in kinds))
    rows = [*draw(st.lists(row, max_size=8)), draw(st.tuples(*(CELLS[kind] for kind in kinds)))]
    return [f"{kind} {letter}" for kind, letter in zip(kinds, "abcd", strict=False)], rows


def delimited(separator, encoding="utf-8", **dialect):
    def write(names, rows):
        csv.writer(text := io.StringIO(), delimiter=separator, **dialect).writerows([names, *rows])
        return text.getvalue().encode(encoding)

    return write


def objects(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def parquet(names, rows):
    pl.DataFrame(objects(names, rows), infer_schema_length=None).write_parquet(file := io.BytesIO())
    return file.getvalue()


def xlsx(names, rows):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"strings_to_formulas": False, "in_memory": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([names, *rows]):
            sheet.write_row(at, 0, row)
    return file.getvalue()


def xls(names, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for at, row in enumerate([names, *rows]):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "commas.csv": delimited(","),
    "semicolons.csv": delimited(";", "utf-8-sig", quoting=csv.QUOTE_ALL),
    "tabs.tsv": delimited("\t", "utf-16", lineterminator="\n"),
    "packed.csv.gz": lambda *table: gzip.compress(delimited(",")(*table)),
    "rows.json": lambda *table: json.dumps(objects(*table)).encode(),
    "rows.jsonl": lambda *table: "\n".join(map(json.dumps, objects(*table))).encode(),
    "rows.parquet": parquet,
    "book.xlsx": xlsx,
    "book.xls": xls,
}


@settings(max_examples=90)
@given(tables(), st.sampled_from(list(WRITERS)))
def test_what_is_read_equals_what_was_written_or_a_notice_says_why_not(written, file_name):
    names, rows = written
    content = WRITERS[file_name](names, rows)
    try:
        table = table_from_file(content, file_name)
    except InputError as refusal:
        # A refusal must be a question that an option answers.
        question = str(refusal)
        assert "--header-row" in question
        table = table_from_file(content, file_name, ReadOptions(header_row=1))
    profile = table.profile
    assert table.frame.columns == names
    assert profile.file_rows == len(rows)
    frame = table.typed({name: column.type for name, column in profile.columns.items()})
    read = {table.identify(at)["row"]: row for at, row in enumerate(frame.rows())}
    for at, row in enumerate(rows):
        if at not in read:
            assert any(
                notice.startswith("Skipped" if any(cell is not None for cell in row) else "Found no data")
                for notice in profile.notices
            )
            continue
        for name, cell, value in zip(names, row, read[at], strict=True):
            is_same = cell == value or (isinstance(value, datetime) and cell == str(value.date()))
            assert is_same or profile.columns[name].doubt or any(repr(name) in notice for notice in profile.notices)

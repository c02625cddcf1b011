import sqlite3
from contextlib import closing
from datetime import date

import polars as pl
import pytest
from sqlalchemy import make_url

import lnt
from lnt.data import sql
from lnt.data.files import raw_parts
from lnt.data.parts import read_parts
from lnt.spec.queries import is_query
from tests.support import LOAN_RULES, QUICK, loans

LOANS = loans(120, labeled=40)


@pytest.fixture
def warehouse(tmp_path, monkeypatch):
    with closing(sqlite3.connect(path := tmp_path / "ware house.db")) as database, database:
        database.execute("CREATE TABLE loans (income REAL, debt REAL, home TEXT, label TEXT)")
        database.executemany("INSERT INTO loans VALUES (?, ?, ?, ?)", LOANS.rows())
    monkeypatch.setenv("LNT_SQL_URL", f"sqlite:///{path}")
    monkeypatch.setattr(sql, "_FIRST_ROWS", 25)
    return path


def test_a_query_trains_and_predicts_as_its_rows_do(warehouse, tmp_path):
    (tmp_path / "test.sql").write_text("-- The labeled rows\nSELECT * FROM loans WHERE label LIKE '%' LIMIT 30;")
    spec = QUICK | {"rules": LOAN_RULES}
    expected = lnt.run(spec | {"data": {"dataset": LOANS, "test": LOANS[:30]}})
    result = lnt.run(spec | {"data": {"dataset": "select * from loans", "test": tmp_path / "test.sql"}})
    assert result.metrics == expected.metrics
    assert b"select" not in result.model.to_bytes() + result.spec.model_dump_json().encode().replace(b"selection", b"")

    assert len(list(read_parts("select * from loans"))) > 1
    assert lnt.predict_file(result.model, "select rowid, * from loans", tmp_path / "out.csv", keep=["rowid"]) == 120
    answers = pl.read_csv(tmp_path / "out.csv")
    assert answers["rowid"].to_list() == list(range(1, 121))
    assert answers["label"].to_list() == expected.model.predict(LOANS)


def test_long_texts_make_shorter_parts(warehouse, monkeypatch):
    monkeypatch.setattr(raw_parts, "PART_BYTES_IN_CELLS", 20_000)
    assert [len(part) for part in sql.query_parts("SELECT debt FROM loans")] == [25, 95]
    assert max(map(len, sql.query_parts("SELECT hex(randomblob(500)) FROM loans"))) == 25


@pytest.mark.parametrize("url", ["sqlite:///{}", "sqlite+pysqlite:///{}", "sqlite:///file:{}?uri=true"])
def test_sqlite_is_read_only_however_it_is_named(warehouse, url):
    with pytest.raises(lnt.InputError, match="readonly"):
        lnt.read_sql("DROP TABLE loans", url.format(warehouse))


def test_postgres_types_arrive_as_numbers_dates_and_text(postgres_url, monkeypatch):
    monkeypatch.setattr(sql, "_FIRST_ROWS", 1)
    query = """SELECT nullif(n, 1) * 1.234::numeric AS share, date '2024-01-30' + n AS day, '5%:x' AS note,
        n > 1 AS flag, ARRAY['a', 'b'] AS tags, 12345678901234567891::numeric AS id FROM generate_series(1, 2) n"""
    same = {"note": "5%:x", "tags": "a|b", "id": "12345678901234567891"}
    assert lnt.read_sql(query, postgres_url).to_dicts() == [
        {"share": None, "day": date(2024, 1, 31), "flag": "false"} | same,
        {"share": 2.468, "day": date(2024, 2, 1), "flag": "true"} | same,
    ]
    with pytest.raises(lnt.InputError):
        lnt.read_sql("CREATE TABLE made AS SELECT 1", postgres_url)
    with pytest.raises(lnt.InputError, match='"made" does not exist'):
        lnt.read_sql("SELECT * FROM made", postgres_url)


def test_no_error_shows_the_password(postgres_url):
    url = make_url(postgres_url).set(username="s3cret_user", password="s3cret").render_as_string(hide_password=False)
    for address in (
        url,
        url.replace(":s3cret@", ":a@s3cret@"),
        "postgresql:/me:s3cret",
        "nosuch://me:s3cret@localhost/db",
    ):
        with pytest.raises(lnt.InputError) as raised:
            lnt.read_sql("SELECT 1", address)
        assert "s3cret" not in str(raised.value)
        assert raised.value.__context__ is None or raised.value.__suppress_context__


def test_a_password_with_a_bare_at_sign_is_refused_before_its_rest_is_taken_for_a_host():
    with pytest.raises(lnt.InputError, match="write '@' as %40"):
        lnt.read_sql("SELECT 1", "nosuch://me:a@s3cret/b@localhost/db")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT nothing_here FROM loans", "no such column"),
        ("DELETE FROM loans RETURNING *", "readonly"),
        ("SELECT home, debt AS home FROM loans", "two columns named 'home'"),
        ("SELECT * FROM loans WHERE 0", "no rows"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(warehouse, query, message):
    with pytest.raises(lnt.InputError, match=message):
        lnt.read_sql(query)
    assert lnt.read_sql("SELECT * FROM loans").equals(LOANS)


def test_a_wrong_path_creates_no_database_and_a_file_name_is_no_query(tmp_path):
    with pytest.raises(lnt.InputError, match="unable to open"):
        lnt.read_sql("SELECT 1", f"sqlite:///{tmp_path}/absent.db")
    assert not list(tmp_path.iterdir())
    assert not is_query("select few from many.csv")
    assert is_query("SELECT * FROM customers c ORDER BY c.zip")

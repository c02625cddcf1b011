import io
import json

import pytest

from lnt.data.loading import table_from_frame
from lnt.spec.prediction import CSV, JSON, PARQUET
from lnt.store import datasets
from lnt_service.row_counts import count_in_text, look_up
from tests.support import loans, opened_store


@pytest.mark.parametrize("row", [{}, {"a": 1}, {"code": '[{"a": {}}, {"b": 2}]', "object": {"of": {"two": 2}}}])
@pytest.mark.parametrize("layout", [{"indent": 2}, {"separators": ",:"}])
def test_json_rows_are_counted_whatever_their_cells_hold(row, layout):
    bodies = [json.dumps({"rows": [row] * rows}, **layout).encode() for rows in (1, 32, 33, 99)]
    assert [count_in_text(body, JSON, at_most=40) for body in bodies] == [1, 32, 33, 40]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_csv_rows_are_counted_with_or_without_a_last_newline(newline):
    body = newline.join([b"a,b", *[b"1,2"] * 32])
    assert count_in_text(body, CSV, at_most=40) == count_in_text(body + newline, CSV, at_most=40) == 32


def test_a_parquet_file_and_a_dataset_state_their_rows_and_a_faulty_request_has_none(tmp_path):
    loans(33).write_parquet(file := io.BytesIO())
    faulty = (b'{"dataset": "absent"}', b'{"dataset": 1}', b"[]", b"{")
    expected = {(file.getvalue(), PARQUET): 33, (b"PAR1", PARQUET): 0, (b'{"dataset": "d", "rows": null}', JSON): 7}
    expected |= {(body, JSON): 0 for body in faulty}
    with opened_store(home=tmp_path) as store:
        datasets.add(store, "d", "loans.csv", table_from_frame(loans(7)).profile, {"datasets/d.parquet": b""})
        assert {request: look_up(store, *request) for request in expected} == expected
    assert {count_in_text(*request, at_most=40) for request in expected} == {None}

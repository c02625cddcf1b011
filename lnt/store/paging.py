"""Pages that cost the same however many rows come before them."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, Select, tuple_

from lnt.errors import InputError

_CURSOR = TypeAdapter(tuple[Annotated[float, Field(allow_inf_nan=False)] | None, Annotated[int, Field(ge=0, lt=2**31)]])


def page(
    connection: Connection,
    query: Select[Any],
    *,
    by: ColumnElement[Any] | None = None,
    descending: bool = True,
    limit: int,
    cursor: str | None,
) -> tuple[Sequence[Row[Any]], str | None]:
    """Rows in the order of the column `by`, then of their `number`, and the cursor for the rows after them.

    Rows where `by` is null come last in either direction. They are read by a second query, since no
    index serves that order in both directions.
    """
    number = query.selected_columns["number"]
    value, last = _decode(cursor) if cursor else (None, None)

    def read(query: Select[Any], keys: list[Any], after: list[Any] | None, count: int) -> list[Row[Any]]:
        if after:
            query = query.where(tuple_(*keys) < tuple(after) if descending else tuple_(*keys) > tuple(after))
        ordered = query.order_by(*(key.desc() if descending else key for key in keys))
        return list(connection.execute(ordered.limit(count)).all())

    rows: list[Row[Any]] = []
    if by is not None and (last is None or value is not None):
        rows = read(query.where(by.is_not(None)), [by, number], None if last is None else [value, last], limit + 1)
        last = None
    if len(rows) <= limit:
        rest = query if by is None else query.where(by.is_(None))
        rows += read(rest, [number], None if last is None else [last], limit + 1 - len(rows))
    if len(rows) <= limit:
        return rows, None
    final = rows[limit - 1]
    position = _CURSOR.dump_json((None if by is None else final._mapping[by], final.number))
    return rows[:limit], base64.urlsafe_b64encode(position).decode()


def _decode(cursor: str) -> tuple[float | None, int]:
    try:
        return _CURSOR.validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError:
        raise InputError("cursor: pass the `next` of the page before, unchanged", ("cursor",)) from None

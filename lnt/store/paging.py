"""Keyset pagination: a cursor holds the sort key of a page's last row, so a late page is as quick as the first."""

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
    """One page of rows, ordered by the column `by` and then by `number`, and the cursor for the next page.

    Rows where `by` is null come last in either direction. They are read by a second query, since no
    index serves that order in both directions.
    """
    value, last = _decode(cursor) if cursor else (None, None)
    number = query.selected_columns["number"]

    def read(part: Select[Any], keys: list[ColumnElement[Any]], after: tuple[Any, ...] | None) -> list[Row[Any]]:
        if after:
            part = part.where(tuple_(*keys) < after if descending else tuple_(*keys) > after)
        ordered = part.order_by(*(key.desc() if descending else key for key in keys))
        # One row more than the limit shows whether there is a next page.
        return list(connection.execute(ordered.limit(limit + 1)))

    rows: list[Row[Any]] = []
    if by is not None:
        if last is None or value is not None:
            rows = read(query.where(by.is_not(None)), [by, number], None if last is None else (value, last))
            last = None
        query = query.where(by.is_(None))
    if len(rows) <= limit:
        rows += read(query, [number], None if last is None else (last,))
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

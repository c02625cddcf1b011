"""Pages that cost the same however many rows come before them."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, tuple_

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
    value, last = _decode(cursor) if cursor else (None, None)

    def read(has_value: bool, after: int | None, count: int) -> list[Row[Any]]:
        statement = _statement(query, by, has_value, descending, resumed=after is not None)
        return list(connection.execute(statement, {"after_value": value, "after_number": after, "count": count}).all())

    rows: list[Row[Any]] = []
    if by is not None and (last is None or value is not None):
        rows = read(True, last, limit + 1)
        last = None
    if len(rows) <= limit:
        rows += read(False, last, limit + 1 - len(rows))
    if len(rows) <= limit:
        return rows, None
    final = rows[limit - 1]
    position = _CURSOR.dump_json((None if by is None else final._mapping[by], final.number))
    return rows[:limit], base64.urlsafe_b64encode(position).decode()


@lru_cache(maxsize=64)
def _statement(
    query: Select[Any], by: ColumnElement[Any] | None, has_value: bool, descending: bool, resumed: bool
) -> Select[Any]:
    """Kept for a query that is used again, as building a statement costs about as much as running it."""
    keys = {"after_number": query.selected_columns["number"]}
    if by is not None:
        query = query.where(by.is_not(None) if has_value else by.is_(None))
        keys = {"after_value": by, **keys} if has_value else keys
    if resumed:
        own, after = tuple_(*keys.values()), tuple_(*(bindparam(name, type_=key.type) for name, key in keys.items()))
        query = query.where(own < after if descending else own > after)
    return query.order_by(*(key.desc() if descending else key for key in keys.values())).limit(bindparam("count"))


def _decode(cursor: str) -> tuple[float | None, int]:
    try:
        return _CURSOR.validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError:
        raise InputError("cursor: pass the `next` of the page before, unchanged", ("cursor",)) from None

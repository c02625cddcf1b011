"""Alembic runs this file, both for `migrate` and for `alembic revision --autogenerate`."""

from contextlib import nullcontext

from alembic import context

from lnt.settings import Settings
from lnt.store import Store
from lnt.store.tables import metadata

open_connection = context.config.attributes.get("connection")
with nullcontext(open_connection) if open_connection else Store.open(Settings()).database.write() as connection:
    context.configure(connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()

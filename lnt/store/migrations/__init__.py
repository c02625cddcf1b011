"""Bringing a database up to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import Connection

from lnt.errors import LntError
from lnt.store.database import Database, take_turns


def migrate(database: Database) -> None:
    """Apply whatever is missing, in one transaction. Any number of processes may call this at once."""
    config = Config()
    config.set_main_option("script_location", "lnt.store:migrations")
    with database.write() as connection:
        take_turns(connection, "schema")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise LntError(f"a newer lnt wrote this database, so upgrade lnt to open it ({error})") from None


def revision(connection: Connection) -> str:
    """Names the schema that a migrated database has."""
    return str(MigrationContext.configure(connection).get_current_revision())

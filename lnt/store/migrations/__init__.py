"""Bringing a database up to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from lnt.errors import LntError
from lnt.store.database import Database


def migrate(database: Database) -> None:
    """Apply whatever is missing, in one transaction."""
    config = Config()
    config.set_main_option("script_location", "lnt.store:migrations")
    with database.write() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise LntError(f"a newer lnt wrote this database, so upgrade lnt to open it ({error})") from None

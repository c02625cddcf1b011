"""Bringing a database up to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from lnt.errors import LntError
from lnt.store.database import Database, take_turns
from lnt.store.tables import metadata

SCRIPTS = "lnt_migrations:"


def migrate(database: Database) -> None:
    """Apply whatever is missing, in one transaction. Any number of processes may call this at once."""
    with database.write() as connection:
        take_turns(connection, "schema")
        if (found := revision(connection)) and found not in revisions():
            raise LntError(f"a newer lnt wrote this database (its schema is {found!r}); upgrade lnt to open it")
        upgrade(connection)


def upgrade(connection: Connection, target: str = "head") -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, target)


def drop_schema(connection: Connection) -> None:
    """Leave the database as it was before its first migration."""
    metadata.drop_all(connection)
    connection.exec_driver_sql("DROP TABLE alembic_version")


def revision(connection: Connection) -> str | None:
    """Names the schema that a database has."""
    return MigrationContext.configure(connection).get_current_revision()


def revisions() -> list[str]:
    """Every schema that this version knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", SCRIPTS)
    return config

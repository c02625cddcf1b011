"""Bringing a database up to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from lnt.errors import LntError
from lnt.store.database import Database, advisory_lock
from lnt.store.tables import metadata

SCRIPTS = "lnt_migrations:"


def migrate(database: Database) -> None:
    """Apply the missing migrations, in one transaction. Any number of processes may call this at once."""
    with database.write(slow=True) as connection:
        advisory_lock(connection, "schema")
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
    """The last migration that was applied to this database."""
    return MigrationContext.configure(connection).get_current_revision()


def revisions() -> list[str]:
    """The ids of all migrations, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", SCRIPTS)
    return config

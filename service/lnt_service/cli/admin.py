"""Administration commands: backups and tokens. They need no running service."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from lnt.settings import Settings
    from lnt.store import Store

commands = typer.Typer()
token_commands = typer.Typer(help="Make, list and revoke access tokens.", no_args_is_help=True)
commands.add_typer(token_commands, name="token")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")]) -> None:
    """Save the database and the files. The service may be running."""
    from lnt.report.formatting import plural
    from lnt.store.backup import back_up

    # Exiting through an exception removes the half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with opened_store() as store:
        experiments, datasets = back_up(store, file)
    # A wrong LNT_HOME opens a new, empty store, whose backup would otherwise look like any other.
    print(f"Saved {plural(experiments, 'experiment')} and {plural(datasets, 'dataset')} in {file}.")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A file that `lnt backup` wrote.")]) -> None:
    """Fill an empty database and its file storage from a backup."""
    from lnt.store.backup import restore

    with opened_store() as store:
        restore(store, file)


@token_commands.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="The owner. Experiments record this name.")],
    role: Annotated[Literal["viewer", "editor"], typer.Option(help="A viewer changes nothing.")] = "editor",
) -> None:
    """Print a new token. From then on, the service asks everyone for one."""
    from lnt.store import tokens

    with opened_store() as store:
        secret = tokens.create(store.database, name, role)
    # Wait until running services have refreshed their cache, so that the token works as soon as it is printed.
    time.sleep(tokens.CACHE_SECONDS)
    print(secret)


@token_commands.command("revoke")
def revoke_token(name: str) -> None:
    """Make a token stop working."""
    from lnt.store import tokens

    with opened_store() as store:
        tokens.revoke(store.database, name)
    time.sleep(tokens.CACHE_SECONDS)


@token_commands.command("list")
def list_tokens() -> None:
    """Print each token's name, role, day of creation and state, with tabs between them."""
    from lnt.store import tokens

    with opened_store() as store:
        for token in tokens.list_all(store.database):
            created = datetime.fromtimestamp(token.created_at, UTC).date()
            print(token.name, token.role, created, "revoked" if token.revoked_at else "valid", sep="\t")


def read_settings() -> "Settings":
    from lnt.settings import Settings
    from lnt_worker.logs import configure_logs

    settings = Settings.from_environment()
    configure_logs(settings)
    return settings


@contextmanager
def opened_store() -> Iterator["Store"]:
    from lnt.store import Store
    from lnt.store.migrations import migrate

    store = Store.open(read_settings())
    with closing(store.database):
        migrate(store.database)
        yield store

"""Commands that run the service, and look after its store."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lnt.errors import LntError
from lnt.worker.threads import thread_limits

if TYPE_CHECKING:
    from lnt.settings import Settings
    from lnt.store import Store

_MOST_DEFAULT_WORKERS = 4

commands = typer.Typer()
token_commands = typer.Typer(help="Make, list and revoke access tokens.", no_args_is_help=True)
commands.add_typer(token_commands, name="token")


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, tokens are required.")] = (
        "127.0.0.1"
    ),
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8000,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Local workers. 0 serves the API only.", show_default="up to 4, or 0 with Redis"),
    ] = None,
) -> None:
    """Start the service."""
    import uvicorn

    from lnt.service.api.app import create_app
    from lnt.service.api.origins import is_loopback

    settings = _settings()
    if workers is None:
        workers = 0 if settings.redis_url else min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS)
    exposed = not is_loopback(host)
    app = create_app(settings, workers, exposed)
    if exposed:
        _show_first_token()
    uvicorn.run(app, host=host, port=port, log_config=None, access_log=False, timeout_graceful_shutdown=2)


@commands.command()
def worker(
    threads: Annotated[int, typer.Option(min=1, help="Cores that one job may use.")] = 1,
    check: Annotated[bool, typer.Option("--check", help="Only see whether a worker is alive on this machine.")] = False,
) -> None:
    """Train queued experiments, one job at a time. Start as many as there are cores, on any machines."""
    if check:
        return _check_worker()
    os.environ.update(thread_limits(threads) | os.environ)
    settings = _settings()

    from lnt.worker.standalone import work

    return work(settings)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")]) -> None:
    """Save the database and the files. The service may be running."""
    from lnt.store.backup import back_up

    with _store() as store:
        back_up(store, file)


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A file that `lnt backup` wrote.")]) -> None:
    """Fill an empty database and its file storage from a backup."""
    from lnt.store.backup import restore

    with _store() as store:
        restore(store, file)


@token_commands.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="Whose it is. Experiments record this name.")],
    role: Annotated[Literal["viewer", "editor"], typer.Option(help="A viewer changes nothing.")] = "editor",
) -> None:
    """Print a new token. From then on, the service asks everyone for one."""
    from lnt.store import tokens

    with _store() as store:
        secret = tokens.create(store.database, name, role)
    # Once this command has answered, every running service must know.
    time.sleep(tokens.CACHE_SECONDS)
    print(secret)


@token_commands.command("revoke")
def revoke_token(name: str) -> None:
    """Make a token stop working."""
    from lnt.store import tokens

    with _store() as store:
        tokens.revoke(store.database, name)
    time.sleep(tokens.CACHE_SECONDS)


@token_commands.command("list")
def list_tokens() -> None:
    """Print each token's name, role, day of creation and state, with tabs between them."""
    from lnt.store import tokens

    with _store() as store:
        for token in tokens.every(store.database):
            created = datetime.fromtimestamp(token.created_at, UTC).date()
            print(token.name, token.role, created, "revoked" if token.revoked_at else "valid", sep="\t")


def _settings() -> "Settings":
    from lnt.logs import configure_logs
    from lnt.settings import Settings

    settings = Settings.from_environment()
    configure_logs(settings)
    return settings


@contextmanager
def _store() -> Iterator["Store"]:
    from lnt.store import Store
    from lnt.store.migrations import migrate

    store = Store.open(_settings())
    with closing(store.database):
        migrate(store.database)
        yield store


def _show_first_token() -> None:
    from lnt.store import tokens

    with _store() as store:
        if secret := tokens.create_first(store.database):
            typer.echo(f"Beyond loopback, requests need a token. This first one is shown once: {secret}")


def _check_worker() -> None:
    from lnt.store import workers

    with _store() as store:
        if not workers.alive(store.database, on_this_machine=True):
            raise LntError("no worker is alive on this machine")

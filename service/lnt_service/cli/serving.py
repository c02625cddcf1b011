"""Commands that run the service and its workers."""

import os
import sys
from typing import Annotated

import typer

from lnt.errors import LntError
from lnt_service.cli.admin import opened_store, read_settings
from lnt_worker.thread_limits import thread_limits

_MAX_DEFAULT_WORKERS = 4
# A request fails if it is sent just as the service closes an idle connection. So the service keeps one for longer
# than clients and proxies usually do, and they close it first.
_IDLE_CONNECTION_SECONDS = 130

commands = typer.Typer()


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
    from lnt_service.fork_server import ForkServer

    fork_server = ForkServer() if sys.platform == "linux" else None

    import uvicorn

    from lnt_service.api.origins import is_loopback
    from lnt_service.app import create_app

    settings = read_settings()
    if workers is None:
        workers = 0 if settings.redis_url else min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    exposed = not is_loopback(host)
    app = create_app(settings, workers, exposed, fork_server)
    if exposed:
        _show_first_token()
    uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=2,
    )


@commands.command()
def worker(
    threads: Annotated[int, typer.Option(min=1, help="Cores that one job may use.")] = 1,
    check: Annotated[bool, typer.Option("--check", help="Only see whether a worker is alive on this machine.")] = False,
) -> None:
    """Train queued experiments, one job at a time. Start as many as there are cores, on any machines."""
    if check:
        return _check_worker()
    os.environ.update(thread_limits(threads) | os.environ)
    settings = read_settings()

    from lnt_worker.standalone import work

    return work(settings)


def _show_first_token() -> None:
    from lnt.store import tokens

    with opened_store() as store:
        if secret := tokens.create_first(store.database):
            typer.echo(f"Beyond loopback, requests need a token. This first one is shown once: {secret}")


def _check_worker() -> None:
    from lnt.store import workers

    with opened_store() as store:
        if not workers.count_alive(store.database, on_this_machine=True):
            raise LntError("no worker is alive on this machine")

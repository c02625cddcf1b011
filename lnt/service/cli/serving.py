"""Commands that run the service."""

import os
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="Local workers. 0 serves the API only.")] = min(
        os.cpu_count() or 1, 4
    ),
) -> None:
    """Start the service."""
    import uvicorn

    from lnt.service.api.app import create_app
    from lnt.settings import Settings

    uvicorn.run(create_app(Settings(), workers), host=host, port=port, access_log=False, timeout_graceful_shutdown=2)

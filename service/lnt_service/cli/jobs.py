"""Commands that upload tables to a service, and that queue, follow, cancel and delete its experiments and sweeps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt.errors import LntError
from lnt_service.cli import options
from lnt_service.cli.options import REMOTE, AnyId, AsJson, Changes, SpecFile, TableFile, Wait
from lnt_service.cli.read_options import takes_read_options
from lnt_service.cli.results import is_sweep

if TYPE_CHECKING:
    from lnt.client import Client

commands = typer.Typer()


@commands.command(rich_help_panel=REMOTE)
@takes_read_options
def submit(spec: SpecFile, wait: Wait = False, as_json: AsJson = False, **read_options: Any) -> None:
    """Upload the tables that a spec file names, queue it, and print its id."""
    with lnt.Client() as client:
        _report_queued(client, client.submit(spec, **read_options), wait, as_json)


@commands.command(rich_help_panel=REMOTE)
@takes_read_options
def sweep(
    spec: Annotated[Path, typer.Argument(help="A file with `base` and `grid`, or the spec of one experiment.")],
    axes: Annotated[
        list[str] | None,
        typer.Option("--grid", metavar="PATH=A,B,C", help="Such as data.labeled=16,64. May be repeated."),
    ] = None,
    name: str | None = None,
    wait: Wait = False,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Queue an experiment for each point of a grid, and print the sweep's id."""
    with lnt.Client() as client:
        _report_queued(client, client.sweep(spec, options.grid(axes), name, **read_options), wait, as_json)


@commands.command(rich_help_panel=REMOTE)
@takes_read_options
def rerun(id: str, settings: Changes = None, wait: Wait = False, as_json: AsJson = False, **read_options: Any) -> None:
    """Queue a copy of an experiment with changes, and print its id."""
    changes = options.changes(settings) | {f"data.{name}": value for name, value in read_options.items()}
    with lnt.Client() as client:
        _report_queued(client, client.rerun(id, changes), wait, as_json)


@commands.command(rich_help_panel=REMOTE)
def watch(id: AnyId, as_json: AsJson = False) -> None:
    """Follow an experiment or a sweep to its end. Ctrl-C leaves it running."""
    with lnt.Client() as client:
        _follow(client, id, as_json)


@commands.command(rich_help_panel=REMOTE)
def cancel(id: AnyId, as_json: AsJson = False) -> None:
    """Stop an experiment or a sweep. What has ended keeps its results."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        answer = client.cancel_sweep(id) if is_sweep(client, id) else client.cancel(id)
    if as_json:
        display.print_json(answer)
    else:
        display.print_text(f"{id}: {answer.status}")


@commands.command(rich_help_panel=REMOTE)
def delete(id: AnyId, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False) -> None:
    """Remove an experiment, or a sweep with all its experiments."""
    with lnt.Client() as client:
        whole_sweep = is_sweep(client, id)
        if not yes:
            typer.confirm(f"Delete the {'sweep' if whole_sweep else 'experiment'} {id} and its models?", abort=True)
        (client.delete_sweep if whole_sweep else client.delete)(id)


@commands.command(rich_help_panel=REMOTE)
@takes_read_options
def upload(table: TableFile, as_json: AsJson = False, **read_options: Any) -> None:
    """Store a table, and print an id that specs can give in place of its path."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        dataset = client.upload(table, **read_options)
    if as_json:
        display.print_json(dataset)
    else:
        print(dataset.id)


def _report_queued(client: "Client", id: str, wait: bool, as_json: bool) -> None:
    from lnt_service.cli import display

    if wait:
        display.print_text(f"Queued as {id}.", "dim", stderr=True)
        _follow(client, id, as_json)
    elif as_json:
        display.print_json({"id": id})
    else:
        print(id)


def _follow(client: "Client", id: str, as_json: bool) -> None:
    from lnt.client import UnsuccessfulError
    from lnt_service.cli import display, reports

    if is_sweep(client, id):
        with display.progress_bar("Sweeping") as advance:
            table = client.wait_for_sweep(id, on_progress=advance)
        (display.print_json if as_json else reports.sweep)(table)
        if table.status != "succeeded":
            raise LntError(f"sweep {id} {'failed at every point' if table.status == 'failed' else 'was cancelled'}")
        return
    try:
        with display.progress_bar() as advance:
            metrics = client.wait(id, on_progress=advance)
    except UnsuccessfulError:
        if as_json:
            display.print_json(client.metrics(id))
        raise
    (display.print_json if as_json else reports.metrics)(metrics)

"""Commands that list, show and compare a service's experiments and sweeps."""

import io
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lnt
from lnt.errors import InputError, NotFoundError
from lnt_service.cli.options import REMOTE, AnyId, AsJson, make_folders

if TYPE_CHECKING:
    from lnt.client import Client
    from lnt.report.report import Report

commands = typer.Typer()

Out = Annotated[Path | None, typer.Option(help="A folder for the plots and report.html.")]


def is_sweep(client: "Client", id: str) -> bool:
    """Whether the id is a sweep's and not an experiment's. Raises a NotFoundError if it is neither."""
    try:
        client.sweep_results(id, limit=0)
    except NotFoundError:
        try:
            client.experiment(id)
        except NotFoundError:
            raise NotFoundError(f"no experiment or sweep {id!r}; `lnt list` shows their ids") from None
        return False
    return True


@commands.command("list", rich_help_panel=REMOTE)
def list_all(
    sweeps: Annotated[bool, typer.Option("--sweeps", help="List sweeps in place of experiments.")] = False,
    status: Annotated[str | None, typer.Option(help="queued, running, succeeded, failed or cancelled.")] = None,
    search: Annotated[str | None, typer.Option(help="Part of the name.")] = None,
    metric: Annotated[str | None, typer.Option(help="Only those with this metric, whose scores compare.")] = None,
    sort: Annotated[str | None, typer.Option(help="Such as -model_score, for the largest first.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """List experiments, newest first."""
    from lnt_service.cli import display, reports

    if sweeps and (status or search or metric or sort):
        raise InputError("--status, --search, --metric and --sort are for experiments; leave them out with --sweeps")
    with lnt.Client() as client:
        if sweeps:
            (display.print_json if as_json else reports.sweeps)(list(islice(client.sweeps(), limit)))
        else:
            found = client.experiments(status=status, search=search, metric=metric, sort=sort)
            (display.print_json if as_json else reports.experiments)(list(islice(found, limit)))


@commands.command(rich_help_panel=REMOTE)
def show(
    id: AnyId,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a sweep's ranked table as CSV.")] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Show an experiment's results, or a sweep's ranked table, without waiting for it to end."""
    from lnt_service.cli import display, reports

    with lnt.Client() as client:
        if out:
            _save((client.sweep_report if is_sweep(client, id) else client.report)(id), out)
        if as_csv:
            display.print_file(io.BytesIO(client.sweep_csv(id).encode()))
        elif is_sweep(client, id):
            (display.print_json if as_json else reports.sweep)(client.sweep_results(id))
        elif as_json:
            display.print_json({**dict(client.experiment(id)), "metrics": client.metrics(id)})
        else:
            reports.experiment(client.experiment(id), client.metrics(id))


@commands.command(rich_help_panel=REMOTE)
def compare(first: str, second: str, out: Out = None, as_json: AsJson = False) -> None:
    """Show what differs between two experiments, and whether the second is better."""
    from lnt_service.cli import display, reports

    with lnt.Client() as client:
        if out:
            _save(client.comparison_report(first, second), out)
        (display.print_json if as_json else reports.comparison)(client.compare(first, second))


def _save(report: "Report", out: Path) -> None:
    from lnt_service.cli import display

    make_folders(out)
    display.print_text(f"The report is in {report.save(out)}.", "dim", stderr=True)

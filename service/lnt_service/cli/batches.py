"""Commands for batches: queued jobs that predict for a whole file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt_service.cli.input_checks import AllowBroken, report_findings
from lnt_service.cli.models import whole_output
from lnt_service.cli.options import REMOTE, AsJson, Keep, Output, Seed, TableFile
from lnt_service.cli.read_options import takes_read_options

if TYPE_CHECKING:
    from lnt.client import Client

commands = typer.Typer()
batches = typer.Typer(help="Predict for a whole file on the service's workers.", no_args_is_help=True)
commands.add_typer(batches, name="batch", rich_help_panel=REMOTE)


@batches.command()
@takes_read_options
def submit(
    model: Annotated[str, typer.Argument(help="A published model's name, or an experiment's id.")],
    table: TableFile,
    seed: Seed = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add what moved each prediction.")] = False,
    keep: Keep = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Wait, and save the answers here.")] = None,
    allow_broken: AllowBroken = False,
    **read_options: Any,
) -> None:
    """Queue a batch, and print its id."""
    with lnt.Client() as client:
        print(id := client.submit_batch(model, table, seed, explain, keep or (), **read_options), flush=True)
        if output:
            _download(client, id, output, allow_broken)


@batches.command()
def download(id: str, output: Output = None, allow_broken: AllowBroken = False) -> None:
    """Wait for a batch, and print its predictions as CSV. Ctrl-C leaves it running."""
    with lnt.Client() as client:
        _download(client, id, output, allow_broken)


def _download(client: "Client", id: str, output: Path | None, allow_broken: bool) -> None:
    from lnt.spec.reading import log_notices
    from lnt_service.cli import display

    with display.progress_bar("Predicting") as on_progress:
        batch = client.wait_for_batch(id, on_progress=on_progress)
    log_notices(batch.file_name, batch.notices)
    report_findings(batch.warnings, batch.broken_columns, allow_broken)
    # The warnings have just been printed.
    with whole_output(output) as file, warnings.catch_warnings(action="ignore", category=lnt.InputWarning):
        client.download_batch(id, file, allow_broken)


@batches.command("list")
def list_batches(as_json: AsJson = False) -> None:
    """List the batches, newest first."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        found = list(client.batches())
    if as_json:
        display.print_json(found)
        return
    listing = display.TextTable(["Id", "File", "Model", "Status", "By"], ["Rows", "Warnings"])
    for one in found:
        status = f"running {one.progress:.0%}" if one.status == "running" else one.status
        listing.add(one.id, one.file_name, one.model, status, one.created_by, one.rows, len(one.warnings))
    listing.show()


@batches.command()
def cancel(id: str) -> None:
    """Stop a batch, and print its status."""
    with lnt.Client() as client:
        print(client.cancel_batch(id).status)


@batches.command()
def delete(id: str) -> None:
    """Stop a batch, and delete it with its predictions."""
    with lnt.Client() as client:
        client.delete_batch(id)

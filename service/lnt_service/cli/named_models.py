"""Commands that publish models under a name."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt.errors import InputError
from lnt_service.cli.options import REMOTE, AsJson, Seed

if TYPE_CHECKING:
    from lnt.spec.named_models import ModelVersion, Replacement

commands = typer.Typer()
models = typer.Typer(help="List, show, roll back and delete published models.", no_args_is_help=True)
commands.add_typer(models, name="models", rich_help_panel=REMOTE)

Note = Annotated[str | None, typer.Option(help="Why, for the history.")]
AcceptChanges = Annotated[
    bool, typer.Option("--accept-changes", "--yes", help="Go on even if the columns or the classes change.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show how it differs from the latest version.")]


@commands.command(rich_help_panel=REMOTE)
def publish(
    name: str,
    experiment: str,
    seed: Seed = None,
    note: Note = None,
    accept_changes: AcceptChanges = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Make an experiment's model the next version of a name, and compare it with the one that it replaces."""
    _publish(name, {"experiment": experiment, "seed": seed}, note, accept_changes, dry_run, as_json)


@models.command()
def rollback(
    name: str,
    version: Annotated[int | None, typer.Argument(help="Defaults to the one before the latest.")] = None,
    note: Note = None,
    accept_changes: AcceptChanges = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Publish an earlier version again, as the next one."""
    if version is None:
        with lnt.Client() as client:
            version = client.model(name).replaces
        if version is None:
            raise InputError(f"{name!r} has only one version, so there is none to go back to")
    _publish(name, {"version": version}, note, accept_changes, dry_run, as_json)


def _publish(
    name: str, candidate: dict[str, Any], note: str | None, accept_changes: bool, dry_run: bool, as_json: bool
) -> None:
    from lnt_service.cli import display

    with lnt.Client() as client:
        if dry_run:
            (display.print_json if as_json else _print_replacement)(client.preview_model(name, **candidate))
            return
        base_version = None
        if not accept_changes and not as_json and sys.stdin.isatty():
            preview = client.preview_model(name, **candidate)
            base_version = preview.replaces or 0
            if preview.changes:
                _print_replacement(preview)
                accept_changes = typer.confirm("This could break its callers. Publish it all the same?", abort=True)
        record = client.publish(name, **candidate, note=note, accept_changes=accept_changes, base_version=base_version)
    if as_json:
        display.print_json(record)
    else:
        display.print_text(f"Published {record.reference}.", "bold")
        _print_replacement(record)


def _print_replacement(replacement: "Replacement") -> None:
    from lnt_service.cli import display, reports

    if replacement.comparison is None:
        display.print_text("It replaces no earlier version.")
        return
    display.print_text(f"Below, the first is version {replacement.replaces}, and the second is what replaces it.")
    reports.comparison(replacement.comparison)
    for change in replacement.changes:
        display.print_text(f"Changed: {change}.", "yellow")


@models.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the latest version of each name."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        (display.print_json if as_json else _print_versions)(list(client.models()))


@models.command()
def show(name: Annotated[str, typer.Argument(help="A name, or name@version.")], as_json: AsJson = False) -> None:
    """Show what a model reads and answers, and who published each of its versions."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        record = client.model(name)
    if as_json:
        display.print_json(record)
        return
    display.print_text(record.reference, "bold")
    display.print_text("Columns: " + ", ".join(f"{column} ({type})" for column, type in record.columns.items()))
    display.print_text("Classes: " + ", ".join(record.classes))
    _print_versions(record.versions)


def _print_versions(versions: list["ModelVersion"]) -> None:
    from lnt_service.cli.display import TextTable

    listing = TextTable(["Model", "Published", "By", "From", "Note", "Metric"], ["Score"])
    for one in versions:
        listing.add(
            one.reference,
            f"{one.published_at.astimezone():%Y-%m-%d %H:%M}",
            one.published_by,
            f"version {one.restores}" if one.restores else one.experiment,
            one.note,
            one.metric,
            None if one.model_score is None else f"{one.model_score:.3f}",
        )
    listing.show()


@models.command()
def delete(name: str, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False) -> None:
    """Delete a name with all its versions. Its callers then get 404."""
    with lnt.Client() as client:
        if not yes:
            typer.confirm(f"Delete {client.model(name).name} with all its versions?", abort=True)
        client.delete_model(name)

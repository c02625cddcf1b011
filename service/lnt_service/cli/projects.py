"""Commands for projects. They use the service at LNT_URL if that is set, and otherwise work in LNT_HOME."""

import io
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt.errors import InputError
from lnt_service.cli.options import (
    LOCAL,
    AsJson,
    Changes,
    Label,
    MultiLabel,
    TableFile,
    changes,
    make_folders,
    table_spec,
)
from lnt_service.cli.read_options import takes_read_options

if TYPE_CHECKING:
    from lnt.client.remote_project import RemoteProject
    from lnt.spec.projects import ProjectRecord, ProjectRow

commands = typer.Typer()
projects = typer.Typer(help="Label rows, write rules and train, in a loop.", epilog=__doc__, no_args_is_help=True)
commands.add_typer(projects, name="project", rich_help_panel=LOCAL)

Name = Annotated[str, typer.Argument(metavar="PROJECT", help="A project's name or id.")]


_connections = ExitStack()


@projects.callback()
def _close_connections_at_the_end(context: typer.Context) -> None:
    context.with_resource(_connections)


def _client() -> "lnt.Client":
    return _connections.enter_context(lnt.Client())


def _is_remote() -> bool:
    return bool(os.environ.get("LNT_URL"))


def _open(name: str) -> "lnt.Project | RemoteProject":
    return _client().project(name) if _is_remote() else lnt.Project(name)


@projects.command()
@takes_read_options
def create(
    name: str,
    table: TableFile,
    rules: Annotated[Path | None, typer.Option(help="A JSON or YAML file of rules.")] = None,
    classes: Annotated[str | None, typer.Option(help="Such as spam,ham. Labels and rules name classes too.")] = None,
    label: Label = "label",
    multi_label: MultiLabel = None,
    metric: str = "macro_f1",
    settings: Changes = None,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Start a project on a table, which needs no labels."""
    data = read_options | {"dataset": table, "label": label, "classes": classes.split(",") if classes else None}
    spec = {"name": name, "metric": metric} | table_spec(rules, settings, multi_label=multi_label, **data)
    project = _client().create_project(spec) if _is_remote() else lnt.Project.create(spec)
    _show(project.read(), as_json)


@projects.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List the projects, newest first."""
    from lnt_service.cli import display

    listed = list(_client().projects() if _is_remote() else lnt.Project.all())
    if as_json:
        display.print_json(listed)
        return
    listing = display.TextTable(["Id", "Name", "Created", "By"])
    for project in listed:
        listing.add(project.id, project.name, f"{project.created_at.astimezone():%Y-%m-%d %H:%M}", project.created_by)
    listing.show()


@projects.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show its classes and how many labels each has."""
    _show(_open(name).read(), as_json)


@projects.command("label")
def label_rows(
    name: Name,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Look again at labels that are likely wrong.")] = False,
) -> None:
    """Label rows from the keyboard."""
    print(f"Labels given: {_open(name).ask(count, review)}")


@projects.command("next")
def next_rows(name: Name, count: int = 20, as_json: AsJson = False) -> None:
    """Print the rows to label next."""
    _show_rows(_open(name).next(count), as_json)


@projects.command("set")
def set_labels(
    name: Name, labels: Annotated[list[str], typer.Argument(help="Such as 17=spam or '17=card|fraud'. 17= clears one.")]
) -> None:
    """Give rows their labels. Rows count from 0, as in `next` and `search`. The web page counts them from 1."""
    pairs = [assignment.partition("=") for assignment in labels]
    if not all(row.isdecimal() and equals for row, equals, _ in pairs):
        raise InputError("write each label as ROW=CLASS, as in 17=spam")
    print(f"Labels stored: {len(_open(name).label({int(row): label or None for row, _, label in pairs}).rows):,}")


@projects.command()
def undo(name: Name) -> None:
    """Take back your latest labels or import."""
    print(f"Labels taken back: {len(_open(name).undo().rows):,}")


@projects.command()
def search(name: Name, condition: str, limit: int = 20, as_json: AsJson = False) -> None:
    """Print the rows that meet a condition in the rule language."""
    from lnt_service.cli import display

    found = _open(name).search(condition, limit=limit)
    if as_json:
        display.print_json(found)
        return
    _show_rows(found.rows, as_json=False)
    labels = ", ".join(f"{count:,} {label}" for label, count in found.by_class.items() if count)
    display.print_text(f"Rows found: {found.count:,}. Labels among them: {labels or 'none'}.")


@projects.command("rules")
def project_rules(
    name: Name,
    file: Annotated[
        Path | None, typer.Argument(help="The new rules. Without it, the current ones are printed.")
    ] = None,
    base_version: Annotated[int | None, typer.Option(help="The version that you edited. Refuses if it is old.")] = None,
) -> None:
    """Print the rules, or replace them and show their statistics."""
    from lnt_service.cli import display, reports

    project = _open(name)
    record = project.set_rules(file, base_version) if file else project.read()
    if file:
        checked = project.check_rules().rules
        reports.rules(
            [one.figures for one in checked if one.figures], [text for one in checked for text in one.warnings]
        )
    else:
        print(json.dumps([rule.model_dump(exclude_defaults=True) for rule in record.rules], indent=2))
    display.print_text(f"The rules are at version {record.rules_version}.", "dim", stderr=True)


@projects.command("classes")
def change_classes(
    name: Name,
    add: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    rename: Annotated[tuple[str, str] | None, typer.Option(metavar="OLD NEW")] = None,
) -> None:
    """Add classes, or rename one."""
    _show(_open(name).change_classes(add or [], dict([rename] if rename else [])), as_json=False)


@projects.command()
@takes_read_options
def append(name: Name, table: TableFile, **read_options: Any) -> None:
    """Add a table's rows, with any labels that they have."""
    _show(_open(name).append(table, **read_options), as_json=False)


@projects.command("import")
@takes_read_options
def import_labels(
    name: Name,
    table: TableFile,
    on: Annotated[str | None, typer.Option(help="The column that identifies the rows.")] = None,
    **read_options: Any,
) -> None:
    """Take the labels in a table."""
    print(f"Labels imported: {len(_open(name).import_labels(table, on, **read_options).rows):,}")


@projects.command()
def export(name: Name) -> None:
    """Print the labels as CSV, with the table's identifier."""
    from lnt.report.labels_csv import labels_csv
    from lnt_service.cli import display

    display.print_file(io.BytesIO(labels_csv(_open(name).labels()).encode()))


@projects.command()
def curve(name: Name, as_json: AsJson = False) -> None:
    """Show the score against the number of labels, and whether more labels still pay."""
    from lnt.spec.metric_info import METRIC_INFO
    from lnt_service.cli import display

    found = _open(name).curve()
    if as_json:
        display.print_json(found)
        return
    info = METRIC_INFO[found.metric]
    listing = display.TextTable([], ["Labels", info.heading, "95% interval"])
    for point in found.points:
        listing.add(
            f"{point.labels:,}", info.format(point.value), f"{info.format(point.low)} to {info.format(point.high)}"
        )
    if found.points:
        listing.show()
    display.print_text(found.summary, "bold")


@projects.command("train")
def train_project(
    name: Name,
    settings: Changes = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the model, the plots and report.html.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train on the labels and rules as they stand, and say whether the rules helped."""
    from lnt.client.remote_project import RemoteProject
    from lnt.spec.changes import changed
    from lnt_service.cli import display, reports

    project, request = _open(name), changed({}, changes(settings), load_rules=lambda _: [])
    if out:
        make_folders(out)
    with display.progress_bar() as watch:
        if isinstance(project, RemoteProject):
            client, id = _client(), project.submit(**request)
            display.print_text(f"Experiment {id}", "dim", stderr=True)
            metrics = client.wait(id, on_progress=watch)
            if out:
                client.download(id, out / "model.zip")
                client.report(id).save(out)
        else:
            metrics = (result := project.run(watch, **request)).metrics
            if out:
                result.save(out)
    if as_json:
        display.print_json(metrics)
    else:
        # A project hands out the rows to label itself.
        reports.metrics(metrics.model_copy(update={"label_next": []}))


@projects.command()
def delete(name: Name, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Remove a project with its labels."""
    project = _open(name)
    if yes or typer.confirm(f"Delete the project and its {project.read().labeled:,} labels?", abort=True):
        project.delete()


def _show(record: "ProjectRecord", as_json: bool) -> None:
    from lnt_service.cli import display

    if as_json:
        display.print_json(record)
        return
    counts = f"{record.rows:,} rows, {record.labeled:,} labeled. Rules: {len(record.rules):,}."
    display.print_text(f"Project {record.name} ({record.id}): {counts}")
    listing = display.TextTable(["Class"], ["Labels"])
    for label, count in record.by_class.items():
        listing.add(label, f"{count:,}")
    listing.show()
    for warning in record.warnings:
        display.print_text(warning, "yellow")


def _show_rows(rows: "list[ProjectRow]", as_json: bool) -> None:
    from lnt_service.cli import display

    if as_json:
        display.print_json(rows)
        return
    listing = display.TextTable(["Row (from 0)", *(rows[0].cells if rows else ()), "Label or reason"])
    for row in rows:
        cells = (f"{cell:.15g}" if isinstance(cell, float) else cell for cell in row.cells.values())
        listing.add(row.row, *cells, row.label or row.reason)
    listing.show()

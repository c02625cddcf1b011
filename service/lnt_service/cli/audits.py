"""Commands for audits."""

import io
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lnt
from lnt.errors import InputError
from lnt_service.cli.options import REMOTE, AsJson, SpecFile

if TYPE_CHECKING:
    from lnt.spec.audits import AuditRow
    from lnt.spec.metrics import Verdict

commands = typer.Typer()
audits = typer.Typer(help="Label a few rows to learn whether a model is better than another.", no_args_is_help=True)
commands.add_typer(audits, name="audit", rich_help_panel=REMOTE)

AuditId = Annotated[str, typer.Argument(metavar="AUDIT")]
Count = Annotated[int | None, typer.Option(help="By default, as many as the verdict offers, or else 40.")]
Metric = Annotated[str | None, typer.Option(help="Defaults to the experiment's.")]
Seed = Annotated[int | None, typer.Option(help="Fixes the draw.")]
_SKIP = "?"


@audits.command()
def start(
    experiment: str,
    count: Count = None,
    against: Annotated[str | None, typer.Option(help="Another experiment, in place of the baseline.")] = None,
    metric: Metric = None,
    seed: Seed = None,
) -> None:
    """Draw the rows of an audit, and print its id."""
    with lnt.Client() as client:
        count = _size(count, None if against or metric else client.metrics(experiment).verdict)
        print(client.audit(experiment, count, against, metric=metric, seed=seed).id)


def _size(count: int | None, verdict: "Verdict | None") -> int:
    offered = verdict.audit_rows if verdict else None
    return (offered or 40) if count is None else count


@audits.command()
def run(
    spec: SpecFile,
    count: Count = None,
    against: Annotated[Path | None, typer.Option(help="Another spec file, in place of the baseline.")] = None,
    metric: Metric = None,
    seed: Seed = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A CSV file for the labels.")] = None,
) -> None:
    """Train on this machine, and then ask for an audit's labels. It needs no service."""
    from lnt_service.cli import display

    if out:
        # A file that cannot be written must fail now, before anyone has labeled rows.
        out.touch()
    with display.progress_bar() as watch:
        result, other = lnt.run(spec, watch=watch), lnt.run(against, watch=watch) if against else None
    count = _size(count, None if against or metric else result.metrics.verdict)
    audit = result.audit(count, other, metric=metric, seed=seed)
    while True:
        display.print_text((verdict := audit.ask()).summary, "bold")
        if out:
            out.write_bytes(_as_csv(audit.rows).encode())
        if not (verdict.audit_rows and sys.stdin.isatty() and typer.confirm("Extend it?")):
            return
        audit.extend(verdict.audit_rows)


@audits.command()
def label(
    id: AuditId,
    file: Annotated[Path | None, typer.Option(help="The table from `show --csv`, with its labels filled in.")] = None,
) -> None:
    """Label the remaining rows one by one, or from a file. Each answer is saved at once."""
    from lnt.report.prompts import ask_audit_labels
    from lnt_service.cli import display

    with lnt.Client() as client:
        audit = client.audit_record(id)
        if file:
            answers = _answers_in(file)
            skip = [row for row, answer in answers.items() if answer == _SKIP and _SKIP not in audit.classes]
            client.label_audit(id, {row: answers[row] for row in answers if row not in skip}, skip)
        else:
            ask_audit_labels(audit.rows, audit.classes, partial(client.label_audit, id), audit.multi_label)
        display.print_text(client.audit_record(id).verdict.summary, "bold")


def _answers_in(file: Path) -> dict[int, str]:
    from lnt.data.columns import cells
    from lnt.data.loading import table_from_path
    from lnt.spec.reading import NO_OPTIONS

    table = table_from_path(file, NO_OPTIONS)
    if not {"row", "label"} <= set(table.frame.columns):
        raise InputError(f"{str(file)!r} needs the columns 'row' and 'label', which `lnt audit show --csv` writes")
    answers: dict[int, str] = {}
    columns = (cells.as_written(table.column(name, "category")) for name in ("row", "label"))
    for at, (row, answer) in enumerate(zip(*columns, strict=True)):
        if answer and (not (row or "").isdecimal() or answers.setdefault(int(row), answer) != answer):
            raise InputError(f"{table.places.describe(at)}: give each row's number once in the column 'row'")
    return answers


@audits.command()
def extend(id: AuditId, count: Annotated[int | None, typer.Option(help="By default, as many again.")] = None) -> None:
    """Draw more rows."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        display.print_text(client.extend_audit(id, count).verdict.summary)


@audits.command()
def show(
    id: AuditId,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the rows, to label in a spreadsheet.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an audit's verdict, or its rows."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        audit = client.audit_record(id)
    if as_csv:
        display.print_file(io.BytesIO(_as_csv(audit.rows).encode()))
    elif as_json:
        display.print_json(audit)
    else:
        display.print_text(audit.verdict.summary)


def _as_csv(rows: "Sequence[AuditRow]") -> str:
    from lnt.report.csv_text import csv_lines

    columns = [f"{name} (in the table)" if name in ("row", "label") else name for row in rows[:1] for name in row.cells]
    lines = ([row.row, _SKIP if row.skipped else row.label, *row.cells.values()] for row in rows)
    return csv_lines([["row", "label", *columns], *lines])


@audits.command("list")
def list_audits(experiment: str, as_json: AsJson = False) -> None:
    """List an experiment's audits, newest first."""
    from lnt_service.cli import display

    with lnt.Client() as client:
        found = client.audits(experiment)
    if as_json:
        display.print_json(found)
        return
    table = display.TextTable(["Id", "Against", "Metric", "Verdict"], ["Rows", "Remaining"])
    for each in found:
        table.add(each.id, each.against or "baseline", each.metric, each.verdict.outcome, each.count, each.remaining)
    table.show()

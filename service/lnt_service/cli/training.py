"""Commands that train in this process."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from lnt.spec.metric_info import RequestedMetric
from lnt_service.cli.options import (
    LOCAL,
    AsJson,
    Changes,
    Label,
    MultiLabel,
    SpecFile,
    TableFile,
    make_folders,
    table_spec,
)
from lnt_service.cli.read_options import takes_read_options

commands = typer.Typer()

Out = Annotated[Path | None, typer.Option(help="A folder for the model, the metrics, the plots and report.html.")]


@commands.command(rich_help_panel=LOCAL)
@takes_read_options
def train(
    table: TableFile,
    rules: Annotated[Path | None, typer.Option(help="A JSON or YAML file of rules.")] = None,
    label: Label = "label",
    multi_label: MultiLabel = None,
    validation: Annotated[str | None, typer.Option(help="Labeled rows to make choices on.")] = None,
    test: Annotated[str | None, typer.Option(help="Labeled rows to report on. Without it, folds are used.")] = None,
    metric: Annotated[str | None, typer.Option(help=f"One of {', '.join(get_args(RequestedMetric))}.")] = None,
    settings: Changes = None,
    out: Out = None,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Train on a table with rules, and say whether they helped."""
    spec = table_spec(
        rules, settings, dataset=table, label=label, multi_label=multi_label, validation=validation, test=test
    )
    spec |= {"metric": metric} if metric else {}
    _run(spec, out, as_json, read_options)


@commands.command(rich_help_panel=LOCAL)
@takes_read_options
def run(spec: SpecFile, out: Out = None, as_json: AsJson = False, **read_options: Any) -> None:
    """Run the experiment in a spec file."""
    _run(spec, out, as_json, read_options)


def _run(spec: Path | dict[str, Any], out: Path | None, as_json: bool, read_options: dict[str, Any]) -> None:
    from lnt import running
    from lnt_service.cli import display, reports

    if out:
        make_folders(out)
    with display.progress_bar() as watch:
        result = running.run(spec, watch=watch, **read_options)
    if out:
        result.save(out)
    if as_json:
        display.print_json(result.metrics)
    else:
        reports.metrics(result.metrics)
        kept = out and f"The model is in {out / 'model.zip'}, and the report in {out / 'report.html'}."
        display.print_text(kept or "Add --out DIR to keep the model and a report with plots.", "dim")

"""Commands that train in this process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lnt.errors import InputError
from lnt.service.cli.options import LOCAL, AsJson, Changes, Label, SpecFile, TableFile, table_spec

if TYPE_CHECKING:
    from lnt.methods.interface import Result

commands = typer.Typer()

Out = Annotated[Path | None, typer.Option(help="A folder for the model, metrics and curves.")]


@commands.command(rich_help_panel=LOCAL)
def train(
    table: TableFile,
    rules: Annotated[Path | None, typer.Option(help="A JSON or YAML file of rules.")] = None,
    label: Label = "label",
    validation: Annotated[Path | None, typer.Option(help="Labeled rows to make choices on.")] = None,
    test: Annotated[Path | None, typer.Option(help="Labeled rows to report on. Without it, folds are used.")] = None,
    settings: Changes = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Train on a table with rules, and say whether they helped."""
    spec = table_spec(rules, settings, dataset=table, label=label, validation=validation, test=test)
    _run(spec, out, as_json)


@commands.command(rich_help_panel=LOCAL)
def run(spec: SpecFile, out: Out = None, as_json: AsJson = False) -> None:
    """Run the experiment in a spec file."""
    _run(spec, out, as_json)


def _run(spec: Path | dict[str, Any], out: Path | None, as_json: bool) -> None:
    from lnt import running
    from lnt.service.cli import display, reports

    if out:
        _make_folder(out)
    with display.progress_bar() as watch:
        result = running.run(spec, watch=watch)
    if out:
        _write(result, out)
    if as_json:
        display.print_json(result.metrics)
    else:
        reports.metrics(result.metrics)
        display.say(f"The model is in {out / 'model.zip'}." if out else "Add --out DIR to keep the model.", "dim")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot make the folder {str(folder)!r}: {error.strerror}") from None


def _write(result: "Result", folder: Path) -> None:
    from pydantic_core import to_json

    # Not spec.json: that is what users call their own file, and `--out .` must not overwrite it.
    experiment = {"spec": result.spec, "chosen": result.chosen}
    for name, document in {"metrics": result.metrics, "history": result.history, "run": experiment}.items():
        (folder / f"{name}.json").write_bytes(to_json(document, indent=2))
    result.model.save(folder / "model.zip")

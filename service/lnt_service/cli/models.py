"""Commands that use a trained model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import lnt
from lnt.errors import InputError, unknown
from lnt_service.cli.options import LOCAL, REMOTE, AsJson, Seed, TableFile
from lnt_service.cli.read_options import takes_read_options

commands = typer.Typer()


@commands.command(rich_help_panel=LOCAL)
@takes_read_options
def predict(
    model: Annotated[str, typer.Argument(help="A model file, or the id of an experiment on the service.")],
    table: TableFile,
    seed: Seed = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say which rules agree and disagree on each row.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column, such as an id. May be repeated.")
    ] = None,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Print a label and probabilities for each row of a table, as CSV."""
    from lnt.client.local_files import read_table
    from lnt.spec.reading import ReadOptions
    from lnt_service.cli import display
    from lnt_service.predictions_csv import kept_cells, predictions_csv, row_keys

    is_file = Path(model).suffix or Path(model).exists()
    if is_file and (explain or seed is not None):
        raise InputError("a model file holds one seed and no rules; give an experiment's id to use --seed or --explain")
    rows = read_table(table, ReadOptions(**read_options))
    for name in keep or []:
        if name not in rows.frame:
            raise InputError(f"--keep: {unknown('column', name, rows.frame.columns)}")
    kept = kept_cells(rows, keep) if keep else row_keys(rows) if rows.profile.longest_sentence else None
    with rows.errors_with_lines():
        if is_file:
            loaded = lnt.load(_model_file(Path(model)))
            predictions = loaded.predictions(rows.to_predict(loaded.columns))
        else:
            with lnt.Client() as client:
                predictions = client.predict(model, rows.to_predict({}), seed, explain)
    if as_json:
        display.print_json({"predictions": predictions} | ({"rows": kept} if kept else {}))
    else:
        sys.stdout.buffer.write(predictions_csv(predictions, kept).encode())


def _model_file(path: Path) -> Path:
    """Accept a folder that `--out` wrote in place of the model file inside it."""
    return path / "model.zip" if path.is_dir() else path


@commands.command(rich_help_panel=REMOTE)
def decide(
    id: str,
    positive_class: Annotated[str | None, typer.Option("--class", help="The class to flag.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Flag a row at this probability or more.")] = None,
    min_precision: Annotated[float | None, typer.Option(help="Fit the threshold on validation rows.")] = None,
    min_recall: Annotated[float | None, typer.Option(help="Fit the threshold on validation rows.")] = None,
    costs: Annotated[str | None, typer.Option(help="The cost of missing a class, such as '{fraud: 20}'.")] = None,
    default: Annotated[bool, typer.Option("--default", help="Go back to the default decision.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change how an experiment's model chooses a class, without training again."""
    from lnt.spec.plain_yaml import parse_yaml
    from lnt_service.cli import display, reports

    options = {"threshold": threshold, "min_precision": min_precision, "min_recall": min_recall}
    given = options | {"positive_class": positive_class, "costs": costs and parse_yaml(costs)}
    decision = {name: value for name, value in given.items() if value is not None}
    if default == bool(decision):
        raise InputError("give --class with --threshold, --min-precision or --min-recall, or --costs, or --default")
    with lnt.Client() as client:
        (display.print_json if as_json else reports.metrics)(client.set_decision(id, decision or None))


@commands.command(rich_help_panel=REMOTE)
def download(id: str, path: Annotated[Path, typer.Argument(help="Such as model.zip.")], seed: Seed = None) -> None:
    """Save an experiment's model, to predict with no service."""
    with lnt.Client() as client:
        client.download(id, path, seed)


@commands.command(rich_help_panel=LOCAL)
def export(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    path: Annotated[Path, typer.Argument(help="Such as model.onnx.")],
) -> None:
    """Write a model as ONNX."""
    from lnt.export import to_onnx

    path.write_bytes(to_onnx(lnt.load(_model_file(model))))

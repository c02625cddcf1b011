"""Commands that use a trained model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import lnt
from lnt.errors import InputError, unknown
from lnt.service.cli.options import LOCAL, REMOTE, AsJson, Seed, TableFile

commands = typer.Typer()


@commands.command(rich_help_panel=LOCAL)
def predict(
    model: Annotated[str, typer.Argument(help="A model file, or the id of an experiment on the service.")],
    table: TableFile,
    seed: Seed = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say which rules agree and disagree on each row.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column, such as an id. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a label and probabilities for each row of a table, as CSV."""
    from lnt.client.sending import read_table
    from lnt.service.cli import display
    from lnt.service.spreadsheet import predictions_csv

    kept = _kept_cells(table, keep) if keep else None
    if Path(model).suffix or Path(model).exists():
        if explain or seed is not None:
            raise InputError(
                "a model file holds one seed and no rules; give an experiment's id to use --seed or --explain"
            )
        loaded = lnt.load(_model_file(Path(model)))
        predictions = loaded.predictions(read_table(table).frame_for(loaded.columns))
    else:
        with lnt.Client() as client:
            predictions = client.predict(model, table, seed, explain)
    if as_json:
        display.print_json({"predictions": predictions} | ({"rows": kept} if kept else {}))
    else:
        sys.stdout.buffer.write(predictions_csv(predictions, kept).encode())


def _model_file(path: Path) -> Path:
    """The folder that `--out` named stands for the model in it."""
    return path / "model.zip" if path.is_dir() else path


def _kept_cells(table: Path, columns: list[str]) -> list[dict[str, Any]]:
    from lnt.client.sending import read_table

    read = read_table(table)
    for name in columns:
        if name not in read.frame:
            raise InputError(f"--keep: {unknown('column', name, read.frame.columns)}")
    return read.frame_for(dict.fromkeys(columns, "category"))[list(dict.fromkeys(columns))].to_dicts()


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

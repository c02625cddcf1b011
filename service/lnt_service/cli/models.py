"""Commands that use a trained model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt.errors import InputError, unknown
from lnt_service.cli.options import LOCAL, REMOTE, AsJson, Seed, TableFile

if TYPE_CHECKING:
    from lnt.data.table import Table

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
    from lnt_service.cli import display
    from lnt_service.predictions_csv import predictions_csv

    is_file = Path(model).suffix or Path(model).exists()
    if is_file and (explain or seed is not None):
        raise InputError("a model file holds one seed and no rules; give an experiment's id to use --seed or --explain")
    rows = read_table(table)
    kept = _kept_cells(rows, keep) if keep else None
    if is_file:
        loaded = lnt.load(_model_file(Path(model)))
        predictions = loaded.predictions(rows.frame_for(loaded.columns))
    else:
        with lnt.Client() as client:
            predictions = client.predict(model, rows.frame_for_any(), seed, explain)
    if as_json:
        display.print_json({"predictions": predictions} | ({"rows": kept} if kept else {}))
    else:
        sys.stdout.buffer.write(predictions_csv(predictions, kept).encode())


def _model_file(path: Path) -> Path:
    """Accept a folder that `--out` wrote in place of the model file inside it."""
    return path / "model.zip" if path.is_dir() else path


def _kept_cells(table: "Table", columns: list[str]) -> list[dict[str, Any]]:
    for name in columns:
        if name not in table.frame:
            raise InputError(f"--keep: {unknown('column', name, table.frame.columns)}")
    return table.frame_for(dict.fromkeys(columns, "category"))[list(dict.fromkeys(columns))].to_dicts()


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

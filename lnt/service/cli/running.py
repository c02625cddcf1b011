"""Commands that train in this process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lnt.errors import InputError

if TYPE_CHECKING:
    from lnt.methods.interface import Result


def run(
    spec: Annotated[Path, typer.Argument(help="A JSON file. Paths in it are relative to it.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics document alone.")] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for the model, metrics and curves.")] = None,
) -> None:
    """Run one experiment, with no server."""
    from lnt import running
    from lnt.service.cli import display

    if out:
        _make_folder(out)
    with display.progress_bar() as watch:
        result = running.run(spec, watch=watch)
    if out:
        _write(result, out)
    if as_json:
        print(result.metrics.model_dump_json())
    else:
        display.show_metrics(result.metrics)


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

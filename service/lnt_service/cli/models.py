"""Commands that use a trained model."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

import lnt
from lnt.errors import InputError
from lnt_service.cli.input_checks import AllowBroken, report_findings
from lnt_service.cli.options import LOCAL, REMOTE, AsJson, Keep, Output, Seed
from lnt_service.cli.read_options import takes_read_options

if TYPE_CHECKING:
    from lnt.batch.scoring import Scorer

commands = typer.Typer()


@commands.command(rich_help_panel=LOCAL)
@takes_read_options
def predict(
    model: Annotated[str, typer.Argument(help="A model file, or a model's name or an experiment's id on the service.")],
    table: Annotated[str, typer.Argument(help="A file of any length, a SQL query, or - for standard input.")] = "-",
    seed: Seed = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add what moved each prediction, and by how much.")
    ] = False,
    allow_broken: AllowBroken = False,
    keep: Keep = None,
    output: Output = None,
    as_json: AsJson = False,
    **read_options: Any,
) -> None:
    """Print a label and probabilities for each row of a table, as CSV."""
    from lnt.batch.row_keys import RowKeys
    from lnt.batch.scoring import Scoring
    from lnt.data.parts import read_parts, source_name
    from lnt.spec.reading import ReadOptions, log_notices

    if table == "-" and sys.stdin.isatty():
        raise InputError("name a table, or send one to standard input")
    source = sys.stdin.buffer if table == "-" else table
    with _scorer(model, seed) as scorer, whole_output(output) as file:
        scoring = Scoring(scorer, read_parts(source, ReadOptions(**read_options)), RowKeys(keep or ()), explain)
        (scoring.write_json if as_json else scoring.write_csv)(file)
        log_notices(source_name(source), scoring.notices)
        report_findings(**scoring.findings, allow_broken=allow_broken)


@contextmanager
def _scorer(model: str, seed: int | None) -> Iterator["Scorer"]:
    if not _names_a_file(model):
        from lnt.client.served_model import ServedModel

        with lnt.Client() as client:
            yield ServedModel(client, model, seed)
    elif seed is None:
        yield lnt.load(_model_file(Path(model)))
    else:
        raise InputError("a model file holds one seed; give an experiment's id to use --seed")


@contextmanager
def whole_output(path: Path | None) -> Iterator[IO[bytes]]:
    """What is written reaches the file, or else standard output, only if the block ends without an error."""
    from lnt.spec.output_files import replacing
    from lnt_service.cli.display import print_file

    with replacing(path) if path else tempfile.SpooledTemporaryFile(1 << 20) as file:
        yield file
        if not path:
            file.seek(0)
            print_file(file)


def _names_a_file(model: str) -> bool:
    """A model's name may have a dot, but no slash."""
    return "/" in model or model.lower().endswith(".zip") or _model_file(Path(model)).exists()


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
    thresholds: Annotated[str | None, typer.Option(help="With several labels a row, such as '{fraud: 0.2}'.")] = None,
    default: Annotated[bool, typer.Option("--default", help="Go back to the default decision.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change how an experiment's model chooses a class, without training again."""
    from lnt.spec.plain_yaml import parse_yaml
    from lnt_service.cli import display, reports

    options = {"threshold": threshold, "min_precision": min_precision, "min_recall": min_recall}
    by_class = {name: text and parse_yaml(text) for name, text in (("costs", costs), ("thresholds", thresholds))}
    given = options | by_class | {"positive_class": positive_class}
    decision = {name: value for name, value in given.items() if value is not None}
    if default == bool(decision):
        raise InputError(
            "give --class with --threshold, --min-precision or --min-recall, or --costs, or --thresholds, or --default"
        )
    with lnt.Client() as client:
        (display.print_json if as_json else reports.metrics)(client.set_decision(id, decision or None))


@commands.command(rich_help_panel=REMOTE)
def download(id: str, path: Annotated[Path, typer.Argument(help="Such as model.zip.")], seed: Seed = None) -> None:
    """Save an experiment's model or a published one, to predict with no service."""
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

"""The options that several commands share, and the functions that parse their values."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from lnt.errors import InputError, located

LOCAL, REMOTE = "On this machine", "With a service"

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow it to its end, and show the result.")]
AnyId = Annotated[str, typer.Argument(metavar="ID", help="An experiment or a sweep.")]
SpecFile = Annotated[Path, typer.Argument(help="A JSON or YAML file. Paths in it are relative to it.")]
TableFile = Annotated[str, typer.Argument(help="A CSV, TSV, Excel, Parquet or JSON file, or a SQL query.")]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column, such as an id. May be repeated.")
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file, and not to standard output.")]
Label = Annotated[str, typer.Option(help="The column of classes. A row where it is empty is unlabeled.")]
MultiLabel = Annotated[
    bool | None,
    typer.Option("--multi-label/--single-label", help="Whether a row can have several labels, as in a|b."),
]
Seed = Annotated[int | None, typer.Option(help="The seed whose model is used. Defaults to the first.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Such as hyperparameters.epochs=50. May be repeated."),
]


def table_spec(rules: Path | None, settings: Iterable[str] | None, **data: Any) -> dict[str, Any]:
    """Build an experiment's spec from a rules file, `--set` options and the fields of `data`."""
    from lnt.spec.changes import changed
    from lnt.spec.files import with_rules

    spec = {"data": data, "rules": str(rules) if rules else []}
    return changed(spec, changes(settings), load_rules=lambda named: with_rules(named, Path())["rules"])


def changes(settings: Iterable[str] | None) -> dict[str, Any]:
    """Parse `--set` options such as `seeds=[0,1]`. Each value is read as YAML."""
    return dict(_assignments("--set", settings, "{}"))


def grid(axes: Iterable[str] | None) -> dict[str, Any]:
    """Parse `--grid` options such as `data.labeled=16,64`."""
    return dict(_assignments("--grid", axes, "[{}]"))


def _assignments(option: str, given: Iterable[str] | None, template: str) -> Iterator[tuple[str, Any]]:
    from lnt.spec.plain_yaml import parse_yaml

    seen = set()
    for assignment in given or []:
        path, equals, value = assignment.partition("=")
        with located(subject=f"{option} {assignment}"):
            if not equals:
                raise InputError("write it as PATH=VALUE")
            if path in seen:
                raise InputError("that path is given twice; keep one")
            parsed = parse_yaml(template.format(value))
        seen.add(path)
        yield path, parsed


def make_folders(out: Path) -> None:
    """Call this before training, so that an unusable `--out` is reported before any time is spent."""
    try:
        (out / "plots").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot make the folder {error.filename!r}: {error.strerror}") from None

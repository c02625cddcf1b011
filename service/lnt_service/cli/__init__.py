"""The `lnt` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

import typer

from lnt.errors import InputError, LntError, NotFoundError
from lnt_service.cli import (
    admin,
    audits,
    batches,
    jobs,
    models,
    named_models,
    projects,
    results,
    rules,
    serving,
    training,
)

app = typer.Typer(
    help="Train a classifier from few labels, many unlabeled rows and the rules that you know.",
    epilog="Commands that use a service find it at LNT_URL (http://127.0.0.1:8000), and send the token in LNT_TOKEN.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (projects, audits, training, rules, models, named_models, batches, jobs, results, serving, admin):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lnt {version('lnt')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print lnt's version.")] = False,
) -> None: ...


def main() -> None:
    # Importing torch creates a million long-lived objects, which the garbage collector would otherwise scan repeatedly.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # In an ASCII locale, a user's text would otherwise end a command with an error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except (LntError, OSError) as error:
        from lnt_service.cli.display import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(_exit_code(error))


def _exit_code(error: Exception) -> int:
    from lnt.client import ServiceError

    if isinstance(error, InputError | NotFoundError | FileNotFoundError | IsADirectoryError):
        return 2
    return 3 if isinstance(error, ServiceError) else 1

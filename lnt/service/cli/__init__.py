"""The `lnt` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from lnt.errors import InputError, LntError
from lnt.service.cli import running, serving

app = typer.Typer(
    help="Train a classifier from few labels, many unlabeled rows and the rules that you know.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(serving.commands)
app.command()(running.run)


def main() -> None:
    """Exits with 2 for input that cannot be used, and with 1 for any other error."""
    try:
        app()
    except LntError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)

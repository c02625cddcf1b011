"""Telling the user how the rows to predict differ from the training rows."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

AllowBroken = Annotated[
    bool, typer.Option("--allow-broken", help="Write the answers even if a column is plainly unlike that of training.")
]
_BROKEN_EXIT_CODE = 4


def report_findings(warnings: Sequence[str], broken_columns: Sequence[str], allow_broken: bool) -> None:
    """Print the warnings, and end the command if a column is broken."""
    if not warnings:
        return
    from lnt_service.cli.display import printable

    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    if broken_columns and not allow_broken:
        names = printable(", ".join(map(repr, broken_columns)))
        print(f"error: the answers would be unreliable; correct {names}, or give --allow-broken", file=sys.stderr)
        raise typer.Exit(_BROKEN_EXIT_CODE)

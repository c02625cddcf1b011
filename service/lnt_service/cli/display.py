"""Terminal output: text, tables and progress bars."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.progress import Progress
from rich.table import Table

_PIPED_WIDTH = 200


def printable(text: str) -> str:
    """Replace control characters, so that a name written by another user cannot send commands to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def print_text(text: str, style: str | None = None, stderr: bool = False) -> None:
    _console(stderr).print(printable(text), style=style, soft_wrap=True)


def print_json(document: Any) -> None:
    # JSON escapes the control characters below the space, but not those from DEL on.
    print(re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", to_json(document).decode()))


def print_file(content: IO[bytes]) -> None:
    """A file or a pipe gets these bytes exactly. A terminal gets their text without control characters."""
    if sys.stdout.isatty():
        sys.stdout.writelines(printable(line.decode(errors="replace").replace("\r\n", "\n")) for line in content)
    else:
        shutil.copyfileobj(content, sys.stdout.buffer)


@contextmanager
def progress_bar(title: str = "Training") -> Iterator[Callable[..., None]]:
    """Yields a function that updates the bar. Its first argument is the fraction that is done."""
    terminal = _console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done, *_: bar.update(task, completed=done)


class TextTable:
    """A table with left-aligned text columns, followed by right-aligned number columns."""

    def __init__(self, text_headings: list[str], number_headings: list[str] | None = None) -> None:
        self._table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
        for heading in text_headings:
            # Users copy ids, so an id is never wrapped.
            self._table.add_column(printable(heading), overflow="fold", no_wrap=heading == "Id")
        for heading in number_headings or []:
            self._table.add_column(printable(heading), justify="right", no_wrap=True)

    def add(self, *cells: object) -> None:
        self._table.add_row(*("-" if cell is None else printable(str(cell)) for cell in cells))

    def show(self) -> None:
        _console().print(Padding(self._table, (1, 0), expand=False))

"""Labeling from the keyboard. A terminal takes single keys, and a notebook or a pipe takes a line for each row."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.text import Text

from lnt.spec.projects import ProjectRow

if TYPE_CHECKING:
    from lnt.client.base_project import BaseProject

_ROWS_AT_ONCE = 10
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SKIP, _UNDO, _QUIT, _NEW = "s", "u", "q", "+"


def label_by_keyboard(project: "BaseProject", count: int | None, review: bool) -> int:
    """Each label is stored as soon as it is given, so it is safe to stop at any time."""
    console, classes = Console(markup=False, emoji=False, highlight=False), project.classes
    waiting: list[ProjectRow] = []
    done: list[tuple[ProjectRow, int | None]] = []
    skipped: list[int] = []
    while count is None or len(done) < count:
        if not (waiting := waiting or _more_rows(project, review, skipped)):
            console.print("No row is left.")
            break
        console.print(_described(row := waiting[0], classes))
        answer = _read_answer(single_key=len(classes) < 10)
        if answer == _QUIT:
            break
        if answer == _SKIP:
            skipped.append(row.row)
            waiting = _more_rows(project, review, skipped)
        elif answer == _UNDO and done:
            earlier, batch = done.pop()
            project.undo(batch)
            waiting.insert(0, earlier)
        elif answer.startswith(_NEW) and (name := answer.removeprefix(_NEW).strip()):
            classes = project.change_classes(add=[name]).classes
        elif label := _class_meant(answer, classes):
            done.append((waiting.pop(0), project.label({row.row: label}).batch))
        else:
            console.print(
                "There is nothing to undo." if answer == _UNDO else "That is none of the choices.", style="red"
            )
    return len(done)


def _more_rows(project: "BaseProject", review: bool, skipped: list[int]) -> list[ProjectRow]:
    if review:
        return [row for row in project.review(_ROWS_AT_ONCE + len(skipped)) if row.row not in skipped]
    return project.next(_ROWS_AT_ONCE, skip=skipped[-1:])


def _described(row: ProjectRow, classes: Sequence[str]) -> Text:
    text = Text("\n").append(_printable(f"Row {row.row}: {row.reason}\n"), "dim")
    for column, value in row.cells.items():
        cell = Text(_printable("" if value is None else f"{value:.15g}" if isinstance(value, float) else value))
        for match in row.matches:
            if match.column == column:
                cell.stylize("reverse", match.start, match.end)
        text.append(_printable(f"{column}: "), "bold").append(cell).append("\n")
    if row.label is not None:
        text.append(_printable(f"Its label is {row.label}.\n"))
    choices = [f"[{key}] {name}" for key, name in zip(_keys(classes), classes, strict=True)]
    return text.append(_printable("  ".join([*choices, "[+] new class  [s] skip  [u] undo  [q] quit"])), "cyan")


def _printable(text: str) -> str:
    """A cell must not send commands to the terminal. The length stays, so that the matches stay in place."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def _keys(classes: Sequence[str]) -> list[str]:
    """Classes that are numbers are their own keys. Otherwise the key 1 could give the label 0."""
    if all(name.isdecimal() and (len(name) == 1 or len(classes) >= 10) for name in classes):
        return list(classes)
    return [str(number) for number in range(1, len(classes) + 1)]


def _class_meant(answer: str, classes: Sequence[str]) -> str | None:
    by_name = {name.casefold(): name for name in classes}
    return (by_name | dict(zip(_keys(classes), classes, strict=True))).get(answer.casefold())


def _read_answer(single_key: bool) -> str:
    try:
        if not (single_key and sys.stdin.isatty()):
            return input("> ").strip()
        key = typer.getchar()
        return key + input("Name of the new class: ") if key == _NEW else key
    except (EOFError, KeyboardInterrupt):
        return _QUIT

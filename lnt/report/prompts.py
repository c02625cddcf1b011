"""Showing a row and reading its label. A terminal takes single keys, and a notebook or a pipe takes a line."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

import typer
from rich.console import Console
from rich.text import Text

from lnt.spec.audits import AuditRow
from lnt.spec.projects import ProjectRow, as_label

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SKIP, UNDO, QUIT, NEW, NONE = "s", "u", "q", "+", "-"


def ask_label(row: ProjectRow | AuditRow, classes: Sequence[str], can_add: bool, multi_label: bool = False) -> str:
    """What the person typed. With `can_add`, they are offered to add a class."""
    commands = f"[{NEW}{'NAME' * multi_label}] new class  " * can_add + "[s] skip  [u] undo  [q] quit"
    if multi_label:
        commands = f"[{NONE}] no class  {commands}\nType all that apply, with spaces between them, and press Enter."
    say(_described(row, classes, commands))
    return _read_answer(len(classes) < 10 and not multi_label, can_add)


def say(text: str | Text, style: str | None = None) -> None:
    Console(markup=False, emoji=False, highlight=False).print(text, style=style)


def refuse(answer: str) -> None:
    say("There is nothing to undo." if answer == UNDO else "That is none of the choices.", "red")


def ask_audit_labels(
    rows: Sequence[AuditRow],
    classes: Sequence[str],
    save: Callable[[Mapping[int, str | None], Iterable[int]], object],
    multi_label: bool = False,
) -> None:
    """Ask about each row that has no answer. `save` takes labels and skipped rows, and is called after every answer."""
    rows, at = [row for row in rows if not row.is_answered], 0
    while at < len(rows) and (answer := ask_label(rows[at], classes, False, multi_label)) != QUIT:
        if answer == UNDO and at:
            at -= 1
            save({rows[at].row: None}, [])
        elif answer == SKIP:
            save({}, [rows[at].row])
            at += 1
        elif label := label_meant(answer, classes, multi_label):
            save({rows[at].row: label}, [])
            at += 1
        else:
            refuse(answer)


def _described(row: ProjectRow | AuditRow, classes: Sequence[str], commands: str) -> Text:
    text = Text("\n").append(_printable(f"Row {row.row}: {row.reason}\n"), "dim")
    for column, value in row.cells.items():
        cell = Text(_printable("" if value is None else f"{value:.15g}" if isinstance(value, float) else value))
        for match in row.matches if isinstance(row, ProjectRow) else ():
            if match.column == column:
                cell.stylize("reverse", match.start, match.end)
        text.append(_printable(f"{column}: "), "bold").append(cell).append("\n")
    if row.label is not None:
        text.append(_printable(f"Its label is {row.label}.\n"))
    choices = [f"[{key}] {name}" for key, name in zip(_keys(classes), classes, strict=True)]
    return text.append(_printable("  ".join([*choices, commands])), "cyan")


def _printable(text: str) -> str:
    """A cell must not send commands to the terminal. The length stays, so that the matches stay in place."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def _keys(classes: Sequence[str]) -> list[str]:
    """Classes that are numbers are their own keys. Otherwise the key 1 could give the label 0."""
    if all(name.isdecimal() and (len(name) == 1 or len(classes) >= 10) for name in classes):
        return list(classes)
    return [str(number) for number in range(1, len(classes) + 1)]


def label_meant(answer: str, classes: Sequence[str], multi_label: bool) -> str | None:
    """It is None unless all of the answer is understood."""
    if (one := _class_meant(answer, classes)) or not multi_label:
        return one
    if answer in (NONE, as_label([])):
        return as_label([])
    parts = [part.strip() for part in re.split(r"[|,]", answer)]
    words = [word for part in parts for word in ([part] if _class_meant(part, classes) else part.split())]
    meant = {_class_meant(word, classes) for word in words}
    return as_label([name for name in classes if name in meant]) if meant and None not in meant else None


def _class_meant(answer: str, classes: Sequence[str]) -> str | None:
    by_name = {name.casefold(): name for name in classes}
    return (by_name | dict(zip(_keys(classes), classes, strict=True))).get(answer.casefold())


def _read_answer(single_key: bool, can_add: bool) -> str:
    try:
        if not (single_key and sys.stdin.isatty()):
            return input("> ").strip()
        key = typer.getchar()
        return key + input("Name of the new class: ") if key == NEW and can_add else key
    except (EOFError, KeyboardInterrupt):
        return QUIT

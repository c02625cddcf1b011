"""Labeling a project's rows from the keyboard."""

from typing import TYPE_CHECKING

from lnt.report.prompts import NEW, QUIT, SKIP, UNDO, ask_label, label_meant, refuse, say
from lnt.spec.projects import ProjectRecord, ProjectRow

if TYPE_CHECKING:
    from lnt.client.base_project import BaseProject

_ROWS_AT_ONCE = 10


def label_by_keyboard(project: "BaseProject", record: ProjectRecord, count: int | None, review: bool) -> int:
    """Each label is stored as soon as it is given, so it is safe to stop at any time."""
    classes, multi_label = record.classes, bool(record.data.multi_label)
    waiting: list[ProjectRow] = []
    done: list[tuple[ProjectRow, int | None]] = []
    skipped: list[int] = []
    while count is None or len(done) < count:
        if not (waiting := waiting or _more_rows(project, review, skipped)):
            say("No row is left.")
            break
        answer = ask_label(row := waiting[0], classes, True, multi_label)
        if answer == QUIT:
            break
        if answer == SKIP:
            skipped.append(row.row)
            waiting = _more_rows(project, review, skipped)
        elif answer == UNDO and done:
            earlier, batch = done.pop()
            project.undo(batch)
            waiting.insert(0, earlier)
        elif answer.startswith(NEW) and (name := answer.removeprefix(NEW).strip()):
            classes = project.change_classes(add=[name]).classes
        elif label := label_meant(answer, classes, multi_label):
            done.append((waiting.pop(0), project.label({row.row: label}).batch))
        else:
            refuse(answer)
    return len(done)


def _more_rows(project: "BaseProject", review: bool, skipped: list[int]) -> list[ProjectRow]:
    if review:
        return [row for row in project.review(_ROWS_AT_ONCE + len(skipped)) if row.row not in skipped]
    return project.next(_ROWS_AT_ONCE, skip=skipped[-1:])

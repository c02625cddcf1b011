"""The methods of a project, which are the same whether it is on this machine or on a service."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter

from lnt.client.keyboard import label_by_keyboard
from lnt.client.local_files import LocalFiles
from lnt.spec.base import validate
from lnt.spec.feedback import Feedback
from lnt.spec.files import read_rules
from lnt.spec.projects import (
    Batch,
    ClassChanges,
    DraftRules,
    EditQuery,
    EditRecord,
    FoundRows,
    LabelEdits,
    LabelImport,
    LabelRecord,
    LearningCurve,
    MoreRows,
    NextQuery,
    ProjectChanges,
    ProjectLabels,
    ProjectRecord,
    ProjectRow,
    ProjectRows,
    ReviewQuery,
    RowQuery,
    RulesChange,
    Undo,
)
from lnt.spec.records import Page

T = TypeVar("T", bound=BaseModel)


def request(model: type[T], **fields: Any) -> T:
    """Raises an InputError if the fields do not fit the model."""
    return validate(TypeAdapter(model), fields)


class BaseProject(ABC):
    def __init__(self, record: ProjectRecord, labeler: str | None) -> None:
        self.id, self._labeler, self._rules_version = record.id, labeler, record.rules_version

    @property
    def classes(self) -> list[str]:
        return self._call("read", ProjectRecord).classes

    def __repr__(self) -> str:
        return f"<lnt project {self.id}>"

    @abstractmethod
    def _call(self, operation: str, answer: type[T], *request: BaseModel) -> T:
        """Call the method of `lnt.projects.operations.Operations` that has this name."""

    @abstractmethod
    def _uploading(self, keep: bool) -> AbstractContextManager[LocalFiles]:
        """The tables that it stores are deleted at the end, unless they are to be kept and nothing was raised."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the project with its labels. Its uploads and experiments stay."""

    def read(self) -> ProjectRecord:
        """Its classes, rules and counts of labels. A later `set_rules` counts as an edit of these rules."""
        record = self._call("read", ProjectRecord)
        self._rules_version = record.rules_version
        return record

    def next(self, count: int = 20, skip: Iterable[int] = ()) -> list[ProjectRow]:
        """The rows to label next. Nobody else is handed them for a while."""
        query = request(NextQuery, count=count, labeler=self._labeler, skip=list(skip))
        return self._call("next", ProjectRows, query).rows

    def label(self, labels: Mapping[int, Any]) -> Batch:
        """Give rows their labels, by row number. Several labels are a list or `a|b`. None clears a label."""
        edits = [{"row": _plain(row), "label": label} for row, label in labels.items()]
        return self._call("label", Batch, request(LabelEdits, labels=edits))

    def ask(self, count: int | None = None, review: bool = False) -> int:
        """Label rows from the keyboard, in a terminal or a notebook. Returns how many were labeled."""
        return label_by_keyboard(self, self._call("read", ProjectRecord), count, review)

    def undo(self, batch: int | None = None) -> Batch:
        """Take back your latest `label` or import, or the batch with this number."""
        return self._call("undo", Batch, request(Undo, batch=batch))

    def review(self, count: int = 20) -> list[ProjectRow]:
        """The labels that are most likely wrong. Labeling a row again, with any label, takes it off this list."""
        return self._call("review", ProjectRows, request(ReviewQuery, count=count)).rows

    def search(self, where: str | None = None, **options: Any) -> FoundRows:
        """The rows that meet a condition. The options are `labeled`, `label`, `offset` and `limit`."""
        return self._call("search", FoundRows, request(RowQuery, where=where, **options))

    def curve(self) -> LearningCurve:
        return self._call("curve", LearningCurve)

    def labels(self) -> list[LabelRecord]:
        return self._call("labels", ProjectLabels).labels

    def edits(self, row: int | None = None) -> Iterator[EditRecord]:
        """Every edit, or those of one row, newest first."""
        query = request(EditQuery, row=row, limit=1_000)
        while True:
            page = self._call("edits", Page[EditRecord], query)
            yield from page.items
            if not page.next:
                return
            query.cursor = page.next

    def import_labels(self, table: Any, on: str | None = None, **options: Any) -> Batch:
        """Take the labels in a file or a frame. Its column `on` identifies the rows. `options` say how to read it."""
        with self._uploading(keep=False) as files:
            return self._call(
                "import_labels", Batch, request(LabelImport, dataset=_stored(files, table, options), on=on)
            )

    def append(self, table: Any, **options: Any) -> ProjectRecord:
        """Add the rows of a file or a frame, with any labels that they have."""
        with self._uploading(keep=True) as files:
            return self._call("append", ProjectRecord, request(MoreRows, dataset=_stored(files, table, options)))

    def set_rules(self, rules: Sequence[Any] | str | PathLike[str], base_version: int | None = None) -> ProjectRecord:
        """Replace the rules. Raises a ConflictError if someone else has changed them since this object read them."""
        with self._uploading(keep=False) as files:
            change = request(
                RulesChange, rules=files.resolve(rules, "rules"), base_version=base_version or self._rules_version
            )
        record = self._call("set_rules", ProjectRecord, change)
        self._rules_version = record.rules_version
        return record

    def check_rules(self, rules: Sequence[Any] | str | PathLike[str] | None = None) -> Feedback:
        """Each rule's coverage, and its accuracy on the project's labels. By default the rules are the project's."""
        given = read_rules(Path(rules)) if isinstance(rules, str | PathLike) else rules
        given = self._call("read", ProjectRecord).rules if given is None else given
        drafts = [rule.model_dump() if isinstance(rule, BaseModel) else rule for rule in given]
        return self._call("check_rules", Feedback, request(DraftRules, rules=drafts))

    def change_classes(self, add: Sequence[Any] = (), rename: Mapping[Any, Any] | None = None) -> ProjectRecord:
        """Add classes, or rename them in the labels and the rules."""
        record = self._call("change_classes", ProjectRecord, request(ClassChanges, add=add, rename=rename or {}))
        # A new name is a change to the rules, which this object has now seen.
        self._rules_version += bool(rename) and record.rules_version == self._rules_version + 1
        return record

    def change(self, **changes: Any) -> ProjectRecord:
        """Set a new `name` or `metric`, or new values for fields of `data`, as in `data={"ignore": ["id"]}`."""
        with self._uploading(keep=True) as files:
            if "data" in changes:
                current = self._call("read", ProjectRecord).data.model_dump()
                changes["data"] = current | files.resolve(changes["data"], "data")
            return self._call("change", ProjectRecord, request(ProjectChanges, **changes))


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number


def _stored(files: LocalFiles, table: Any, options: Mapping[str, Any]) -> Any:
    return files.resolve({**options, "dataset": table}, "data")["dataset"]

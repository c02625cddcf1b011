"""The steps of an audit, and `Audit`, which runs them in this process. The service runs the same steps on its store.

A list of an audit's rows is in the order of the draw, which tells their strata. Only `shown_order` is for people.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from lnt import limits
from lnt.data.classes import UNLABELED, Classes
from lnt.data.label_cells import NO_CLASS, is_list, joined, names_in
from lnt.data.table import Table
from lnt.errors import ConflictError, InputError, located, unknown
from lnt.evaluation.audits.estimation import audit_interval, rows_needed
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.intervals import Interval
from lnt.evaluation.notable_rows import whole_cells
from lnt.evaluation.predictions import Codes, Predictions
from lnt.evaluation.verdict import verdict
from lnt.experiment.audited_run import AuditedRun
from lnt.report.formatting import plural
from lnt.spec.audits import (
    AuditExtension,
    AuditLabel,
    AuditLabels,
    AuditOptions,
    AuditRow,
)
from lnt.spec.base import validate
from lnt.spec.data import ColumnType
from lnt.spec.metrics import Verdict

SaveLabels = Callable[[Sequence[AuditLabel]], None]


def draw_sample(run: AuditedRun, other: AuditedRun | None, options: AuditOptions) -> Sample:
    with located("against"):
        pair = run.against(other) if other else run.unlabeled
    return Sample.draw(options.metric or run.metric, pair, options.count, np.random.default_rng(options.seed))


def available_rows(sample: Sample, rows: Sequence[AuditRow]) -> int:
    """How many more rows an extension can draw."""
    has_rounds_left = not rows or rows[-1].round < limits.AUDIT_ROUNDS
    return min(sample.size, limits.AUDIT_ROWS) - len(rows) if has_rounds_left else 0


def next_round(
    sample: Sample, table: Table, hidden: set[str], rows: Sequence[AuditRow], count: int | None
) -> list[AuditRow]:
    """Up to `count` rows that follow `rows` in the draw. By default it is as many again."""
    available = available_rows(sample, rows)
    if rows and not available:
        if len(rows) == sample.size:
            raise ConflictError("the audit already has every row whose label can change the gain")
        most = f"{limits.AUDIT_ROWS:,} rows and {limits.AUDIT_ROUNDS} rounds"
        raise ConflictError(f"an audit has at most {most}; for more, label a test table")
    drawn = sample.pair.rows[len(rows) :][: min(count or len(rows), available)]
    # Read as a number, a long identifier would lose digits, and a column in doubt would raise an error.
    types: dict[str, ColumnType] = {
        name: "category" if column.identifier or column.doubt else column.type
        for name, column in table.profile.columns.items()
        if name not in hidden
    }
    number = rows[-1].round + 1 if rows else 1
    return [
        AuditRow(row=table.places.file_row(row), cells=cells, round=number)
        for row, cells in zip(drawn.tolist(), whole_cells(table.take(drawn).typed(types)), strict=True)
    ]


def shown_order(rows: Iterable[AuditRow]) -> list[AuditRow]:
    """An order that says nothing about either model's answer."""
    return sorted(rows, key=lambda row: (row.round, row.row))


def checked_labels(labels: Sequence[AuditLabel], rows: Iterable[AuditRow], pair: Predictions) -> list[AuditLabel]:
    """The labels, with each class spelled as in `pair`. Raises an InputError for the first that cannot be used."""
    drawn, classes, checked = {row.row for row in rows}, Classes(pair.classes), dict[int, AuditLabel]()
    for at, given in enumerate(labels):
        if given.row not in drawn:
            raise InputError(f"row {given.row} is not one of the audit's rows", ("labels", at, "row"))
        if given.row in checked:
            raise InputError(f"row {given.row} is given twice; keep one", ("labels", at, "row"))
        try:
            checked[given.row] = given.model_copy(
                update={"label": given.label and _spelled(given.label, classes, pair)}
            )
        except InputError as error:
            raise InputError(f"row {given.row}: {error}", ("labels", at, "label")) from None
    return list(checked.values())


def _spelled(label: str, classes: Classes, pair: Predictions) -> str:
    names = names_in(label) if pair.multi_label else [label]
    if not names and not is_list(label):
        raise InputError(f"{label!r} names no class; write {NO_CLASS} for a row to which none applies")
    for name in names:
        if name not in classes:
            raise InputError(unknown("class", name, pair.classes))
    return joined(pair.classes[code] for code in sorted(set(map(classes.index, names))))


def _encoded(rows: Sequence[AuditRow], pair: Predictions) -> Codes:
    """The rows' checked labels, in the form of the pair's."""
    if not pair.multi_label:
        return np.array([UNLABELED if row.label is None else pair.classes.index(row.label) for row in rows], np.int64)
    labels = np.full((len(pair.classes), len(rows)), UNLABELED)
    for at, row in enumerate(rows):
        if row.label is not None:
            labels[:, at] = np.isin(pair.classes, names_in(row.label))
    return labels


def audit_verdict(sample: Sample, rows: Sequence[AuditRow], of_two_runs: bool) -> Verdict:
    """The verdict of the finished rounds.

    The labels of an unfinished round do not count. If they did, a person could stop when the interval happened to look
    good, and could tell each model's answer from the way that a label moved it.
    """
    if not rows:
        found = verdict(sample.metric, Interval(0, 0, 0), of_two_runs)
        summary = f"There is no clear effect: the two models agree on all {len(sample.strata):,} unlabeled rows."
        return found.model_copy(update={"summary": summary})
    rounds, counted = list[int](), list[AuditRow]()
    for members in (list(group) for _, group in groupby(rows, lambda row: row.round)):
        if not all(row.is_answered for row in members):
            break
        counted += members
        rounds.append(len(counted))
    interval = audit_interval(sample, _encoded(counted, sample.pair), rounds)
    found = verdict(sample.metric, interval, of_two_runs, sample.pair.multi_label)
    sentences = [found.summary if rounds else "There is no verdict yet."]
    if skipped := sum(row.skipped for row in counted):
        sentences.append(f"The interval allows for any label on {plural(skipped, 'skipped row')}.")
    if remaining := sum(not row.is_answered for row in rows):
        sentences.append(f"Label or skip the remaining {plural(remaining, 'row')}{' to update it' * bool(rounds)}.")
    elif found.outcome == "inconclusive" and (available := available_rows(sample, rows)):
        # A small extension narrows the interval too little to be worth a round.
        more = max((rows_needed(sample.metric, sample.pair, found.gain) or 0) - len(rows), len(rows))
        found.audit_rows = min(more, available)
        sentences.append(f"To narrow the interval, extend the audit by about {plural(found.audit_rows, 'row')}.")
    return found.model_copy(update={"summary": " ".join(sentences)})


class Audit:
    """A few rows to label, whose labels give a verdict on two models. `Result.audit` makes one."""

    def __init__(
        self, run: AuditedRun, other: AuditedRun | None, options: AuditOptions, save: SaveLabels | None
    ) -> None:
        self._save, self._hidden = save, run.hidden_beside(other)
        self._run, self._of_two_runs, self._sample = run, other is not None, draw_sample(run, other, options)
        self._rows = next_round(self._sample, run.table, self._hidden, [], options.count)

    def __repr__(self) -> str:
        return f"<lnt.Audit rows={len(self._rows)} remaining={len(self.remaining)} verdict={self.verdict.outcome}>"

    @property
    def classes(self) -> list[str]:
        return list(self._sample.pair.classes)

    @property
    def multi_label(self) -> bool:
        return self._sample.pair.multi_label

    @property
    def rows(self) -> list[AuditRow]:
        return shown_order(self._rows)

    @property
    def remaining(self) -> list[AuditRow]:
        """The rows that are neither labeled nor skipped."""
        return [row for row in self.rows if not row.is_answered]

    @property
    def verdict(self) -> Verdict:
        return audit_verdict(self._sample, self._rows, self._of_two_runs)

    def label(self, labels: Mapping[int, Any] | None = None, skip: Iterable[int] = ()) -> Verdict:
        """Set the classes of some rows, where None clears one, and skip those that cannot be labeled."""
        by_row = {row.row: row for row in self._rows}
        checked = checked_labels(AuditLabels.of(labels, skip).labels, self._rows, self._sample.pair)
        if self._save:
            self._save(checked)
        for given in checked:
            by_row[given.row] = by_row[given.row].model_copy(update={"label": given.label, "skipped": given.skip})
        self._rows = list(by_row.values())
        return self.verdict

    def ask(self) -> Verdict:
        """Label the remaining rows from the keyboard, in a terminal or a notebook."""
        from lnt.report.prompts import ask_audit_labels

        ask_audit_labels(self.rows, self.classes, self.label, self.multi_label)
        return self.verdict

    def extend(self, count: int | None = None) -> list[AuditRow]:
        """Draw more rows, by default as many again, and return them."""
        request = validate(TypeAdapter(AuditExtension), {"count": count})
        added = next_round(self._sample, self._run.table, self._hidden, self._rows, request.count)
        self._rows += added
        return shown_order(added)

"""What can be done with a project. The service's routes and `lnt.Project` both call these functions."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from cachetools import LRUCache, cached
from threadpoolctl import ThreadpoolController

from lnt.evaluation.feedback import feedback
from lnt.evaluation.rule_check import RuleChecker
from lnt.projects import choosing, defining, showing, snapshots
from lnt.projects.importing import imported_edits
from lnt.projects.learning_curve import learning_curve
from lnt.projects.state import State
from lnt.spec.feedback import Feedback
from lnt.spec.projects import (
    Batch,
    ClassChanges,
    DraftRules,
    EditQuery,
    EditRecord,
    FoundRows,
    LabelEdits,
    LabelImport,
    LearningCurve,
    MoreRows,
    NextQuery,
    ProjectChanges,
    ProjectLabels,
    ProjectRecord,
    ProjectRequest,
    ProjectRows,
    ReviewQuery,
    RowQuery,
    RulesChange,
    RunRequest,
    Undo,
)
from lnt.spec.records import Accepted, Page
from lnt.store import Store, experiments, project_labels, projects
from lnt.store.enqueue import Idempotency
from lnt.store.project_definition import Definition
from lnt.store.project_labels import ANONYMOUS

_thread_pools = cache(ThreadpoolController)


def create(store: Store, request: ProjectRequest, caller: str | None) -> ProjectRecord:
    id = projects.add(store, defining.checked(store, defining.new_definition(store, request)), caller)
    return Operations(store, id, caller).read()


@dataclass(frozen=True)
class Operations:
    """A method that raises an InputError has stored nothing."""

    store: Store
    id: str
    caller: str | None

    def read(self) -> ProjectRecord:
        state = self._state()
        definition = state.definition
        return ProjectRecord(
            **vars(state.stored.summary),
            **{field: getattr(definition, field) for field in ("metric", "rules", "rules_version")},
            data=definition.data.model_copy(update={"classes": definition.classes.names}),
            appended=[part.dataset for part in definition.parts[1:]],
            classes=definition.classes.names,
            rows=len(state.codes),
            labeled=len(state.labeled),
            by_class=state.count_by_class(state.labeled),
            by_picked=dict(state.labels["picked"].value_counts().sort("picked").rows()),
            warnings=state.schema.warnings,
        )

    def change(self, changes: ProjectChanges) -> ProjectRecord:
        return self._redefine(lambda definition: defining.with_changes(definition, changes))

    def set_rules(self, change: RulesChange) -> ProjectRecord:
        return self._redefine(lambda definition: defining.with_rules(self.store, definition, change))

    def change_classes(self, changes: ClassChanges) -> ProjectRecord:
        return self._redefine(lambda definition: defining.with_classes(definition, changes))

    def append(self, rows: MoreRows) -> ProjectRecord:
        return self._redefine(lambda definition: defining.with_rows(self.store, definition, rows.dataset))

    def _redefine(self, change: Callable[[Definition], Definition]) -> ProjectRecord:
        """A check can be slow, so it holds no lock. If someone else saves meanwhile, the change is made again."""
        while True:
            before = projects.get(self.store, self.id)
            definition = defining.checked(self.store, change(before.definition))
            if projects.replace(self.store, before, definition, self.caller):
                return self.read()

    def delete(self) -> None:
        projects.remove(self.store, self.id)

    def next(self, query: NextQuery) -> ProjectRows:
        """Choose rows and reserve them. If someone else takes one of them first, the choice is made again."""
        holder = f"{self.caller or ''} as {query.labeler or ''}" if self.caller or query.labeler else ANONYMOUS
        if query.skip:
            project_labels.skip(self.store, self.id, query.skip)
        while True:
            reserved, state = project_labels.reservations(self.store, self.id), self._state()
            others = {row: one.picked for row, one in reserved.items() if holder == ANONYMOUS or one.holder != holder}
            with _one_blas_thread():
                picks = choosing.next_rows(state, query.count, others)
                if not picks and holder == ANONYMOUS:
                    # The earlier calls without a name may all have been this person's.
                    named = {row: one.picked for row, one in reserved.items() if one.holder != ANONYMOUS}
                    picks = choosing.next_rows(state, query.count, named)
            rows = showing.shown_rows(state, np.array([pick.position for pick in picks], np.int64))
            handed = {row.row: pick.picked for row, pick in zip(rows, picks, strict=True)}
            if project_labels.hand_out(self.store, self.id, holder, handed, reserved):
                for row, pick in zip(rows, picks, strict=True):
                    row.picked, row.reason = pick.picked, pick.reason
                return ProjectRows(rows=rows)

    def review(self, query: ReviewQuery) -> ProjectRows:
        state = self._state()
        with _one_blas_thread():
            doubted = choosing.doubted_labels(state, query.count)
        rows = showing.shown_rows(state, np.array(list(doubted), np.int64))
        for row, label in zip(rows, doubted.values(), strict=True):
            row.suggested = label
            row.reason = f"the other labels and the rules point to {row.suggested!r}"
        return ProjectRows(rows=rows)

    def curve(self) -> LearningCurve:
        with _one_blas_thread():
            return learning_curve(self._state())

    def search(self, query: RowQuery) -> FoundRows:
        found = showing.search(self._state(), query)
        if query.where:
            project_labels.note_found(self.store, self.id, [row.row for row in found.rows if row.label is None])
        return found

    def check_rules(self, draft: DraftRules) -> Feedback:
        return feedback(_rule_checker(self._state()), draft.rules, draft.focus)

    def label(self, edits: LabelEdits) -> Batch:
        return project_labels.save(self.store, self.id, edits.labels, self.caller)

    def import_labels(self, request: LabelImport) -> Batch:
        edits = imported_edits(self._state(), defining.read_dataset(self.store, request.dataset, "dataset"), request.on)
        return project_labels.save(self.store, self.id, edits, self.caller, "import")

    def undo(self, request: Undo) -> Batch:
        return project_labels.undo(self.store, self.id, self.caller, request.batch)

    def labels(self) -> ProjectLabels:
        state = self._state()
        return ProjectLabels(labels=state.records(np.sort(state.labeled)))

    def edits(self, query: EditQuery) -> Page[EditRecord]:
        return project_labels.history(self.store, self.id, query.row, query.limit, query.cursor)

    def submit(self, request: RunRequest, idempotency_key: str | None = None) -> Accepted:
        spec = snapshots.stored_snapshot(self.store, self._state(), request)
        idempotency = Idempotency.of(idempotency_key, lambda: self.id + request.model_dump_json())
        return experiments.add(self.store, spec, None, idempotency, self.caller)

    def _state(self) -> State:
        return State.load(self.store, self.id)


def _one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are small, and BLAS threads that wait for a busy core make a fit many times slower."""
    limited: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limited


@cached(LRUCache(1), key=lambda state: (state.stored.summary.id, state.stored.version, state.labels.hash_rows().sum()))
def _rule_checker(state: State) -> RuleChecker:
    data, table = snapshots.labeled_table(state)
    return RuleChecker(data.model_copy(update={"validation": None, "test": None}), {data.dataset: table})

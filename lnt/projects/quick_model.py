"""The quick teacher of a project. A process keeps those that it used last, since the first fit takes seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from lnt.data.default_encoder import with_default_encoder
from lnt.data.experiment_data import ExperimentData, load_data
from lnt.data.splits import OUTER_FOLDS, Rows, folds
from lnt.evaluation.predictions import LogProbs
from lnt.projects.state import State

if TYPE_CHECKING:
    from lnt.methods.distillation.auto.quick import QuickFeatures, QuickTeacher

MOST_LABELS = 3_000
"""A fit uses only the latest labels, so that it stays quick."""
_SAMPLE = 6_000
_LABELS_FOR_A_SAMPLE = 1_000
"""After this many labels a sample has few good rows left, and a large table gives a new one."""
_PROJECTS_KEPT = 4


@dataclass
class _Prepared:
    data: ExperimentData
    features: "QuickFeatures"
    teachers: LRUCache[str, "QuickTeacher"] = field(default_factory=lambda: LRUCache(1))


class QuickModel:
    def __init__(self, state: State) -> None:
        # This import loads scikit-learn, which would slow the start of every process of the service.
        from lnt.methods.distillation.auto.quick import QuickTeacher

        prepared, definition = _prepare(state), state.definition
        self._data = replace(prepared.data, labels=state.codes, label_sets=state.observations.label_sets)
        if (key := definition.model_dump_json(include={"rules"})) not in prepared.teachers:
            prepared.teachers[key] = QuickTeacher(prepared.features, state.firings)
        self.teacher = prepared.teachers[key]

    def predict(self, labeled: Rows) -> LogProbs:
        """The log-probabilities of the teacher's sample, after a fit on these rows."""
        return self._fit(labeled)[0]

    def cross_predict(self, labeled: Rows, rows: Rows) -> tuple[LogProbs, LogProbs]:
        """As `predict`, and the log-probabilities of `rows` from fits that saw no label of a row's group."""
        groups = self._data.groups
        related = np.union1d(rows, labeled[np.isin(groups[labeled], groups[rows])])
        parts = [related]
        if len(np.unique(groups[related])) > 1:
            parts = folds(self._data, related, OUTER_FOLDS, np.random.default_rng(0))
        on_sample, held_out = self._fit(labeled, parts)
        return on_sample, held_out[..., np.argsort(np.concatenate(parts))[np.searchsorted(related, rows)]]

    def _fit(self, labeled: Rows, held_out: Sequence[Rows] = ()) -> tuple[LogProbs, LogProbs]:
        latest = labeled[-MOST_LABELS:]
        return self.teacher.fit(latest, self._data.answers(latest), held_out)

    def copy_keys(self, rows: Rows) -> NDArray[np.uint64]:
        """A number for each row, which is the same for rows that the model cannot tell apart."""
        return self._data.frame[rows].hash_rows().to_numpy()


def _sample_seed(state: State) -> int:
    return int(state.is_chosen.sum()) // _LABELS_FOR_A_SAMPLE if len(state.codes) > _SAMPLE else 0


@cached(
    LRUCache(_PROJECTS_KEPT),
    key=lambda state: (
        state.definition.model_dump_json(include={"parts", "data", "classes"}),
        *state.schema.features,
        _sample_seed(state),
    ),
)
def _prepare(state: State) -> _Prepared:
    from lnt.methods.distillation.auto.quick import QuickFeatures

    source = state.table.unlabeled_data(state.definition).model_copy(update={"time": False})
    data = load_data(source, state.schema, {source.dataset: state.table.table}, [0])
    data = with_default_encoder(data) if source.encoder == "auto" else data
    rows = np.random.default_rng(_sample_seed(state)).permutation(len(state.codes))[:_SAMPLE]
    return _Prepared(data, QuickFeatures(data, rows))

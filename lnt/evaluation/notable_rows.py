"""The rows worth a person's time: those where model, rules and label disagree, and those to label next."""

from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData
from lnt.data.splits import Rows
from lnt.evaluation.predictions import Codes, LogProbs, compared
from lnt.rules.columns.firings import ABSTAINS, Firings
from lnt.spec.metrics import NotableRow

_SHOWN, _SHORTLIST = 20, 400
_MOST_CELLS, _LONGEST_CELL, _MOST_RULES = 30, 300, 10


class RowReview:
    """What the model and the combined rules say of some training and validation rows."""

    def __init__(
        self, data: ExperimentData, firings: Firings, rows: Rows, log_probs: LogProbs, model: Codes, rules: Codes
    ) -> None:
        self.data, self.firings, self.rows = data, firings, rows
        # With several labels a row, the rules' answer takes the model's for the classes that they say nothing of.
        completed = np.where((rules == ABSTAINS) & compared(rules, model)[0], model, rules)
        self.names, codes = data.coded(data.answers(rows), model, completed)
        self.codes = np.array(codes)
        """The labels and the two answers as positions in `names`, in shape (3, rows)."""
        self._labels, self.model, self.rules = self.codes
        self._rules_are_right = compared(rules, data.answers(rows))[1]
        self._contested = (self.rules != ABSTAINS) & (self.rules != self.model)
        grouped = log_probs.reshape(len(log_probs), -1, len(rows))
        self._answer_log_probs = np.take_along_axis(grouped, model.reshape(1, -1, len(rows)), axis=0).sum(axis=(0, 1))
        self._least_sure = grouped.max(axis=0).argmin(axis=0)
        self.log_probs = grouped[:, self._least_sure, np.arange(len(rows))]
        """With several labels a row, those of the class that the model is least sure of."""

    def disagreements(self) -> list[NotableRow]:
        """Labeled rows that the model or the rules get wrong, then unlabeled ones where the two differ."""
        labeled = self._labels >= 0
        wrong = labeled & ((self.model != self._labels) | self._contested)
        surest_first = np.argsort(-self.log_probs.max(axis=0), kind="stable")
        known, unknown = (surest_first[kind[surest_first]] for kind in (wrong, self._contested & ~labeled))
        shown = np.concatenate([known[: max(_SHOWN // 2, _SHOWN - len(unknown))], unknown])[:_SHOWN]
        return self._describe(shown, [self._disagreement(position) for position in shown])

    def _disagreement(self, position: int) -> str:
        label, model, rules = self._labels[position], self.model[position], self.rules[position]
        if label < 0:
            return "model and rules differ"
        if model == label:
            return "the rules are wrong"
        both_are_wrong = rules == model and not self._rules_are_right[position]
        return "model and rules both contradict the label" if both_are_wrong else "the model is wrong"

    def label_next(self, untested: NDArray[np.bool_]) -> list[NotableRow]:
        """Unlabeled rows that the model is unsure of or disputes, spread over rules and pairs of classes."""
        runner_up, best = np.exp(np.partition(self.log_probs, -2, axis=0)[-2:])
        worth = np.where(self._labels < 0, 1 - (best - runner_up) + 0.25 * self._contested, -np.inf)
        shortlist = np.argsort(-worth, kind="stable")[: min(_SHORTLIST, np.isfinite(worth).sum())]
        worth, holds = worth[shortlist], self.firings.truth[:, self.rows[shortlist]] == 1
        twins = self.data.frame[self.rows[shortlist]].hash_rows().to_numpy()
        kinds = np.sort(np.argsort(self.log_probs[:, shortlist], axis=0)[-2:], axis=0) + 2 * self._least_sure[shortlist]
        tests, chosen, reasons = self._firing(self.rows[shortlist])[untested], list[int](), []
        while len(chosen) < _SHOWN and np.isfinite(worth).any():
            pick = (worth + 0.25 * tests.any(axis=0)).argmax()
            chosen.append(shortlist[pick])
            reasons.append(self._reason(shortlist[pick], bool(tests[:, pick].any())))
            tests = tests[~tests[:, pick]]
            worth = worth - 0.05 * ((kinds == kinds[:, [pick]]).all(axis=0) & (holds == holds[:, [pick]]).all(axis=0))
            worth[twins == twins[pick]] = -np.inf
        return self._describe(np.array(chosen, np.int64), reasons)

    def _firing(self, rows: Rows) -> NDArray[np.bool_]:
        """Shape (rules, rows). A rule with several conclusions, as with an `else`, fires unless it is unknown."""
        truth = self.firings.truth[:, rows]
        two_sided = np.array([rule.otherwise is not None for rule in self.firings.rules], bool)
        return (truth == 1) | ((truth != 0) & two_sided[:, None])

    def _reason(self, position: int, tests_a_rule: bool) -> str:
        if tests_a_rule:
            return "it would test a rule that has met no label"
        if self._contested[position]:
            return "model and rules differ"
        is_unsure = np.exp(self.log_probs[:, position].max()) < 0.75
        return "the model is unsure" if is_unsure else "the model is surer of most other rows"

    def _describe(self, positions: NDArray[np.int64], reasons: list[str]) -> list[NotableRow]:
        data, rows, names = self.data, self.rows[positions], self.names
        cells = shown_cells(data.frame[rows])
        return [
            NotableRow(
                **data.origin(row),
                cells=row_cells,
                label=names[self._labels[position]] if self._labels[position] >= 0 else None,
                model=names[self.model[position]],
                probability=min(float(np.exp(self._answer_log_probs[position])), 1.0),
                rules=None if self.rules[position] == ABSTAINS else names[self.rules[position]],
                fired=[self.firings.rules[index].name for index in np.flatnonzero(firing)[:_MOST_RULES]],
                reason=reason,
            )
            for position, row, row_cells, reason, firing in zip(
                positions, rows.tolist(), cells, reasons, self._firing(rows).T, strict=True
            )
        ]


def shown_cells(frame: pl.DataFrame) -> list[dict[str, str | float | None]]:
    """Each row's first cells, cut to a length that a person would read."""
    return whole_cells(frame[:, :_MOST_CELLS].with_columns(pl.col(pl.String).str.head(_LONGEST_CELL)))


def whole_cells(frame: pl.DataFrame) -> list[dict[str, str | float | None]]:
    """Each row's cells, with dates as text."""
    return [{name: _cell(value) for name, value in row.items()} for row in frame.to_dicts()]


def _cell(value: str | float | datetime | None) -> str | float | None:
    return value.isoformat().removesuffix("T00:00:00") if isinstance(value, datetime) else value

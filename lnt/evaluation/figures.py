"""Accuracy, agreement, entropy and per-class figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lnt.rules.columns.firings import ABSTAINS
from lnt.spec.metrics import CalibrationBin, ClassFigures, Figures

_BINS = 10

LogProbs = NDArray[np.float32]
"""Shape (classes, rows)."""


@dataclass(frozen=True)
class Predictions:
    """What one seed's models, and the rules, say of some labeled rows."""

    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    model: LogProbs
    baseline: LogProbs
    teacher: LogProbs | None = None
    rules: NDArray[np.int64] | None = None
    """The class that the combined rules favour, or ABSTAINS."""
    majority: NDArray[np.int64] | None = None
    """The same, with one vote for each rule."""
    all_columns: LogProbs | None = None
    """A model that selects no columns."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        fields = [name for name, value in vars(parts[0]).items() if value is not None]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in fields})

    def only(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(**{name: value[..., rows] for name, value in vars(self).items() if value is not None})


def share(hits: NDArray[np.bool_]) -> float | None:
    return np.count_nonzero(hits) / len(hits) if len(hits) else None


def _entropy(log_probs: LogProbs) -> float:
    return max(0.0, -float((np.exp(log_probs) * log_probs).sum(dtype=np.float64)) / log_probs.shape[1])


def figures(seen: Predictions) -> Figures:
    predicted = seen.model.argmax(axis=0)
    _, confident, right = _binned(seen)
    return Figures(
        model_accuracy=share(predicted == seen.labels),
        baseline_accuracy=_accuracy(seen.baseline, seen.labels),
        all_columns_accuracy=_accuracy(seen.all_columns, seen.labels),
        rule_accuracy=_where_spoken(seen.rules, seen.labels),
        rule_coverage=None if seen.rules is None else share(seen.rules != ABSTAINS),
        teacher_accuracy=_accuracy(seen.teacher, seen.labels),
        teacher_entropy=None if seen.teacher is None else _entropy(seen.teacher),
        model_entropy=_entropy(seen.model),
        agreement=_where_spoken(seen.rules, predicted),
        majority_vote_accuracy=_where_spoken(seen.majority, seen.labels),
        calibration_error=float(np.abs(confident - right).sum() / len(predicted)),
    )


def _accuracy(log_probs: LogProbs | None, labels: NDArray[np.int64]) -> float | None:
    return None if log_probs is None else share(log_probs.argmax(axis=0) == labels)


def _where_spoken(votes: NDArray[np.int64] | None, labels: NDArray[np.int64]) -> float | None:
    return None if votes is None else share((votes == labels)[votes != ABSTAINS])


def _binned(seen: Predictions) -> NDArray[np.float64]:
    """For each tenth of the range of confidence: its rows, their summed confidence, and those that are right."""
    confidence = np.exp(seen.model.max(axis=0), dtype=np.float64).clip(max=1)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.int64)
    right = seen.model.argmax(axis=0) == seen.labels
    return np.array([np.bincount(bins, weights, _BINS) for weights in (None, confidence, right)])


def calibration(seeds: Sequence[Predictions]) -> list[CalibrationBin]:
    return [
        CalibrationBin(confidence=confident / rows, accuracy=right / rows, rows=int(rows))
        for rows, confident, right in _binned(Predictions.joined(seeds)).T
        if rows
    ]


def mean_figures(seeds: Sequence[Figures]) -> Figures:
    """Each figure's mean over the seeds that have it."""
    known = {name: [seed[name] for seed in seeds if seed[name] is not None] for name in Figures.model_fields}
    return Figures(**{name: fmean(values) for name, values in known.items() if values})


def class_figures(seeds: Sequence[Predictions], names: Sequence[str]) -> tuple[list[ClassFigures], list[list[int]]]:
    """Per-class figures and the confusion matrix, pooled over seeds."""
    labels = np.concatenate([seed.labels for seed in seeds])
    predicted = np.concatenate([seed.model.argmax(axis=0) for seed in seeds])
    count = len(names)
    confusion = np.bincount((labels * count + predicted)[labels >= 0], minlength=count**2).reshape(count, count)
    totals = (confusion.diagonal(), np.bincount(predicted, minlength=count), confusion.sum(axis=1))
    return counted(names, np.array(totals), len(seeds)), confusion.tolist()


def counted(names: Sequence[str], totals: NDArray[np.int64], seeds: int) -> list[ClassFigures]:
    """`totals` has shape (3, names): how often each was rightly said, was said, and was true, over all seeds."""
    return [
        ClassFigures(
            name=name,
            precision=right / said if said else None,
            recall=right / true if true else None,
            f1=2 * right / (said + true) if said + true else None,
            support=round(true / seeds),
        )
        for name, right, said, true in zip(names, *totals.tolist(), strict=True)
    ]

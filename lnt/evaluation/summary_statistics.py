"""Descriptive figures of predictions: accuracies, entropy, calibration, and precision and recall by class."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.predictions import Codes, LogProbs, Predictions, PredictorName, compared
from lnt.spec.metrics import CalibrationBin, ClassFigures, Figures

_BINS = 10

FigureValues = dict[str, float | None]
"""Some fields of `Figures`, by name."""


def share(hits: NDArray[np.bool_]) -> float | None:
    return np.count_nonzero(hits) / len(hits) if len(hits) else None


def agreement(predicted: Codes, other: Codes) -> float | None:
    """The share of rows where both give the same class, among the rows where `predicted` does not abstain."""
    answered, same = compared(predicted, other)
    return share(same[answered])


def entropy(log_probs: LogProbs) -> float:
    """The mean over rows, in nats. With several labels a row, it is also the mean over classes."""
    return max(0.0, -float((np.exp(log_probs) * log_probs).sum(dtype=np.float64)) / log_probs[0].size)


def _bins(log_probs: LogProbs, happened: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each tenth of the range of probability: the rows, their summed probability, and how many came true."""
    probabilities = np.exp(log_probs, dtype=np.float64).clip(max=1)
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(np.int64)
    return np.array([np.bincount(bins, weights, _BINS) for weights in (None, probabilities, happened)])


def _confidence_bins(predictions: Predictions) -> NDArray[np.float64]:
    """Calibration describes the probabilities, so it is that of the likeliest class whatever the decision."""
    log_probs = predictions.model.log_probs
    assert log_probs is not None, "only a model that gives probabilities has a calibration"
    return _bins(log_probs.max(axis=0).ravel(), (log_probs.argmax(axis=0) == predictions.labels).ravel())


def _class_calibration(seeds: Sequence[Predictions], code: int) -> FigureValues:
    found = [(seed.model.log_probs, seed.labels) for seed in seeds]
    bins = [_bins(log_probs[code], labels == code) for log_probs, labels in found if log_probs is not None]
    if not bins:
        return {}
    rows, expected, happened = np.sum(bins, axis=0)
    totals = {"share": happened, "mean_probability": expected, "calibration_error": np.abs(expected - happened)}
    return {name: float(total.sum() / rows.sum()) for name, total in totals.items()}


def calibration_error(predictions: Predictions) -> float:
    rows, confidence, right = _confidence_bins(predictions)
    return float(np.abs(confidence - right).sum() / rows.sum())


def calibration(seeds: Sequence[Predictions]) -> list[CalibrationBin]:
    return [
        CalibrationBin(confidence=confidence / rows, accuracy=right / rows, rows=int(rows))
        for rows, confidence, right in np.sum([_confidence_bins(seed) for seed in seeds], axis=0).T
        if rows
    ]


def mean_figures(seeds: Sequence[Figures]) -> Figures:
    """Each figure's mean over the seeds that have it."""
    known = {name: [seed[name] for seed in seeds if seed[name] is not None] for name in Figures.model_fields}
    return Figures(**{name: fmean(values) for name, values in known.items() if values})


def class_figures(seeds: Sequence[Predictions], names: Sequence[str]) -> tuple[list[ClassFigures], list[list[int]]]:
    """Per-class figures and the confusion matrix, pooled over seeds."""
    figures, confusion = _class_scores(seeds, names, "model")
    if "baseline" in seeds[0].outputs:
        for model, baseline in zip(figures, _class_scores(seeds, names, "baseline")[0], strict=True):
            model.baseline_precision, model.baseline_recall = baseline.precision, baseline.recall
    return [row.model_copy(update=_class_calibration(seeds, code)) for code, row in enumerate(figures)], confusion


def _class_scores(
    seeds: Sequence[Predictions], names: Sequence[str], predictor: PredictorName
) -> tuple[list[ClassFigures], list[list[int]]]:
    labels = np.concatenate([seed.labels for seed in seeds])
    predicted = np.concatenate([seed.outputs[predictor].predicted for seed in seeds])
    count = len(names)
    # A test row may have a class that training never saw, and that class has no row in the matrix.
    named = (labels >= 0) & (labels < count)
    confusion = np.bincount((labels * count + predicted)[named], minlength=count**2).reshape(count, count)
    totals = (confusion.diagonal(), np.bincount(predicted, minlength=count), confusion.sum(axis=1))
    return counted(names, np.array(totals), len(seeds)), confusion.tolist()


def counted(names: Sequence[str], totals: NDArray[np.int64], seeds: int) -> list[ClassFigures]:
    """`totals` has shape (3, names): the true positives, the predictions and the true cases, summed over seeds."""
    return [
        ClassFigures(
            name=name,
            precision=right / predicted if predicted else None,
            recall=right / true if true else None,
            f1=2 * right / (predicted + true) if predicted + true else None,
            support=round(true / seeds),
        )
        for name, right, predicted, true in zip(names, *totals.tolist(), strict=True)
    ]

"""The classes' shares among the unlabeled rows, which differ from those among the labels if people picked by class.

The mean prediction on the unlabeled rows is the mean prediction on each class, weighted by the shares. Solving that
for the shares needs no assumption about how the labels were picked, but it is noisy where predictions are weak.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx, expit, log_softmax, logit, softmax

from lnt.data.label_space import LabelSpace
from lnt.data.schema import Schema
from lnt.methods.distillation.auto.kernels import Dense
from lnt.rules.columns.firings import Floats

_BY_CLASS = 0.05
"""The prior probability that labels were picked by class, if the user did not say."""
FEWEST_UNLABELED = 20
_LARGE_GAP = 0.15
_MARGIN = 1.5
"""A share may be this many standard errors below its estimate."""
_PULLS, _USUAL_PULL = np.linspace(0, 4, 17), 1.0
"""The multiples of the chosen labels' log-ratio of shares that are tried, and the mean of their exponential prior."""


@dataclass(frozen=True)
class Evidence:
    """What the teacher knows of the shares. All but the labels have the shape (rows, outcomes)."""

    all_labels: NDArray[np.int64]
    is_typical: NDArray[np.bool_]
    """Which labeled rows were not chosen."""
    held_out: Dense
    unlabeled: Dense
    population: Dense
    """These three are log-probabilities: of the labeled rows, the unlabeled ones, and those that stand for new rows."""
    vote_totals: Dense

    def of_class(self, code: int) -> "Evidence":
        """With several labels a row, that of one class."""
        pair = slice(code, None, len(self.all_labels))
        arrays = (self.held_out, self.unlabeled, self.population, self.vote_totals)
        return Evidence(self.all_labels[code], self.is_typical, *(array[:, pair] for array in arrays))


def outcome_shares(schema: Schema, evidence: Evidence) -> tuple[Floats | None, list[str]]:
    """The share of each outcome, or None if nothing corrects the teacher's own, and warnings."""
    if not schema.space.multi_label:
        return _class_shares(schema, evidence)
    found = [_class_shares(schema.of_class(code), evidence.of_class(code)) for code in range(len(schema.classes))]
    own = schema.space.grouped(np.exp(evidence.population).mean(axis=0)).T
    shares = np.array([usual if given is None else given for (given, _), usual in zip(found, own, strict=True)])
    if not evidence.all_labels.size and not schema.class_prior:
        shares = _covered_shares(schema.space.grouped(evidence.vote_totals) > 0)
    return shares.T.ravel(), [warning for _, warnings in found for warning in warnings][:1]


def _class_shares(schema: Schema, evidence: Evidence) -> tuple[Floats | None, list[str]]:
    typical = evidence.all_labels[evidence.is_typical], evidence.held_out[evidence.is_typical], evidence.unlabeled
    shares, warnings = estimate_shares(schema, *typical)
    if not evidence.is_typical.all() and not schema.class_prior and schema.label_sampling != "by_class":
        shares, warnings = shares_beside_chosen(evidence.all_labels, *typical), []
    if shares is None and not len(evidence.all_labels):
        shares = voted_shares(evidence.vote_totals, bool(schema.text_features))
    return shares, warnings


def _covered_shares(is_voted: NDArray[np.bool_]) -> Floats:
    """With several labels a row and no labels, a class is as common as the rows that its rules claim.

    `is_voted` has shape (rows, 2, classes). A class that no rule claims is as common as the others.
    """
    coverage = is_voted[:, 1].mean(axis=0)
    usual = coverage[coverage > 0].mean() if coverage.any() else 1 / len(coverage)
    shares = np.where(coverage > 0, coverage, usual).clip(1e-3, 0.9)
    return np.column_stack([1 - shares, shares])


def estimate_shares(
    schema: Schema, labels: NDArray[np.int64], held_out: Dense, unlabeled: Dense
) -> tuple[Floats | None, list[str]]:
    """The shares, or None if nothing corrects them, and warnings. Log-probabilities have shape (rows, classes)."""
    if schema.class_prior:
        return np.array(schema.class_prior), []
    if schema.label_sampling == "random" or len(unlabeled) < FEWEST_UNLABELED:
        return None, []
    # The only label of a class was predicted by a model that never saw the class, so it shows nothing of the others.
    is_only_label, warnings = np.bincount(labels)[labels] == 1, []
    if schema.label_sampling == "by_class" and is_only_label.any():
        name = schema.classes.names[labels[is_only_label][0]]
        warnings.append(
            f"Class {name!r} has only one label, which is too few to estimate its share of the unlabeled rows. "
            "Label another row of it, or give the true shares in data.class_prior."
        )
    labels, held_out = labels[~is_only_label], held_out[~is_only_label]
    seen, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(seen) < 2:
        return None, warnings
    held_out, unlabeled = np.exp(held_out), np.exp(unlabeled)
    predicted = unlabeled.mean(axis=0, dtype=np.float64)
    # Probabilities add up to 1, so the last one tells nothing new.
    solved, errors, log_bayes_factor = _solve(labels, counts, held_out[:, seen[:-1]], unlabeled[:, seen[:-1]])
    by_class = 1.0 if schema.label_sampling == "by_class" else expit(logit(_BY_CLASS) + log_bayes_factor)
    labeled, values = counts / len(is_only_label), predicted.copy()
    values[seen] = (1 - by_class) * predicted[seen] + by_class * solved * predicted[seen].sum()

    names = [schema.classes.names[index] for index in seen]
    return values / values.sum(), warnings + _warnings(schema, names, labeled, values[seen], solved - _MARGIN * errors)


def _warnings(schema: Schema, names: list[str], labeled: Floats, used: Floats, lowest: Floats) -> list[str]:
    """Ask for the shares where a class may be far rarer than the model assumes, or else report a large correction."""
    # Nobody picks extra labels for a class that is the majority anyway.
    may_be_picked = (labeled > _LARGE_GAP) & ((labeled < 0.6) | (used < labeled - _LARGE_GAP))
    unsettled = may_be_picked & (lowest < used / 2) & (used > _LARGE_GAP / 2)
    index = np.argmax(unsettled + labeled - used)
    opening = f"Class {names[index]!r} is {labeled[index]:.0%} of the labels"
    if unsettled[index]:
        otherwise = (
            "" if schema.label_sampling else ", or if the labels are random, set data.label_sampling to 'random'"
        )
        return [
            f"{opening}, and the data cannot settle its share of the unlabeled rows. The model assumes "
            f"{used[index]:.0%}. Give the true shares in data.class_prior{otherwise}."
        ]
    if labeled[index] - used[index] > _LARGE_GAP:
        return [
            f"{opening} but seems to be {used[index]:.0%} of the unlabeled rows. The model is fitted to the latter; "
            "give data.class_prior if you know better."
        ]
    return []


def _solve(
    labels: NDArray[np.int64], counts: NDArray[np.int64], held_out: Dense, unlabeled: Dense
) -> tuple[Floats, Floats, float]:
    """The shares if labels were picked by class, their standard errors, and the log Bayes factor for such picking."""
    means = np.eye(len(counts))[labels].T @ held_out / counts[:, None]
    residuals, overall = held_out - means[labels], np.atleast_2d(np.cov(unlabeled.T))
    within = (residuals.T @ residuals + len(counts) * overall) / len(labels) + 1e-9 * np.eye(len(overall))

    def posterior(dirichlet: Floats) -> tuple[Floats, Floats, float]:
        """A Gaussian approximation, for a Dirichlet prior on the shares."""
        prior = shares = dirichlet / dirichlet.sum()
        covariance = (np.diag(prior) - np.outer(prior, prior)) / (dirichlet.sum() + 1)
        surprise = unlabeled.mean(axis=0) - prior @ means
        # The noise depends on the shares themselves, so the second pass uses those of the first.
        for _ in range(2):
            total = means.T @ covariance @ means + within * (shares**2 / counts).sum() + overall / len(unlabeled)
            gain = np.linalg.solve(total, means.T @ covariance).T
            errors = np.sqrt(np.diag(covariance - gain @ means.T @ covariance).clip(1e-9))
            shares = _mean_above_zero(prior + gain @ surprise, errors)
        fit = -(surprise @ np.linalg.solve(total, surprise) + np.linalg.slogdet(total)[1]) / 2
        return shares / shares.sum(), errors, fit

    shares, errors, fit = posterior(np.ones(len(counts)))
    return shares, errors, fit - posterior(np.ones(len(counts)) + counts)[2]


def shares_beside_chosen(
    all_labels: NDArray[np.int64], labels: NDArray[np.int64], held_out: Dense, unlabeled: Dense
) -> Floats | None:
    """The shares where some labeled rows were chosen. `labels` and `held_out` are those of the other labeled rows.

    Chosen rows pull the predictions towards their own mix of classes. How far they do is read from the other labels:
    each candidate takes back some part of that pull, and is weighted by how likely it makes those labels.
    """
    if len(unlabeled) < FEWEST_UNLABELED:
        return None
    predicted = np.exp(unlabeled).mean(axis=0, dtype=np.float64)
    mix = (np.bincount(all_labels, minlength=len(predicted)) + len(predicted) * predicted) / (
        len(all_labels) + len(predicted)
    )
    offsets = _PULLS[:, None, None] * np.log(predicted / mix)
    fits = log_softmax(held_out + offsets, axis=2)[:, np.arange(len(labels)), labels].sum(axis=1)
    candidates = np.array([softmax(unlabeled + offset, axis=1).mean(axis=0) for offset in offsets])
    return softmax(fits - _PULLS / _USUAL_PULL) @ candidates


def voted_shares(totals: Dense, has_text: bool) -> Floats:
    """The shares according to the rules alone, from their votes in shape (rows, classes).

    A row on which no rule fires counts for the classes that have no rule. On text, how often a class's keywords occur
    says less about how common it is, so there the shares are made more even.
    """
    votes, without_rules = totals.sum(axis=1, keepdims=True), ~totals.any(axis=0)
    counts = (totals / np.maximum(votes, 1)).sum(axis=0, dtype=np.float64) + 1
    counts[without_rules] += np.sum(votes == 0) / max(without_rules.sum(), 1)
    shares = np.sqrt(counts) if has_text else counts
    return shares / shares.sum()


def _mean_above_zero(mean: Floats, deviation: Floats) -> Floats:
    """The mean of a Gaussian that is cut off at 0, since a share cannot be negative."""
    return np.maximum(mean + deviation * np.sqrt(2 / np.pi) / erfcx(-mean / deviation / np.sqrt(2)), 1e-4)


def offsets_for(space: LabelSpace, shares: Floats, log_probs: Dense) -> Floats:
    """What to add to each outcome's logit so that the mean probability over these rows equals its share."""
    offsets = np.zeros(len(shares))
    for _ in range(50):
        step = np.log(shares / np.exp(space.log_softmax(log_probs + offsets)).mean(axis=0).clip(1e-12))
        offsets += step
        if np.abs(step).max() < 0.01:
            break
    return offsets

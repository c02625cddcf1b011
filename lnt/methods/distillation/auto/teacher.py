"""The teacher: the ensemble with rules, weighed against the one without, and shifted to the classes' shares."""

import numpy as np
from scipy.special import expit, log_softmax

from lnt.data.splits import Rows
from lnt.methods.distillation.auto.ensemble import Ensemble, Folds
from lnt.methods.distillation.auto.kernels import Dense
from lnt.methods.distillation.auto.shares import (
    FEWEST_UNLABELED,
    estimate_shares,
    offsets_for,
    shares_beside_chosen,
    voted_shares,
)

_RULES_PRIOR = 3.0
"""The prior log-odds that the rules help."""
_LEAST_STRENGTH = 0.2
"""If the rules are less likely than this to help, they are not used."""
_ROWS_AT_ONCE = 5_000


def choose_strength(guided: Ensemble, baseline: Ensemble) -> float:
    """The posterior probability that the rules help, or 0 if it is low or every rule is silenced."""
    helps = float(expit(guided.log_likelihood - baseline.log_likelihood + _RULES_PRIOR))
    return round(helps, 2) if helps > _LEAST_STRENGTH and guided.claim_weights.any() else 0.0


class Teacher:
    """t is proportional to baseline * (guided / baseline) ** strength."""

    def __init__(self, split: Folds, guided: Ensemble, baseline: Ensemble, strength: float) -> None:
        self.guided, self.strength, schema = guided, strength, split.sample.encoded.data.schema
        self._powers = {e: power for e, power in ((baseline, 1 - strength), (guided, strength)) if power}
        log_probs = self._combine([ensemble.on_sample for ensemble in self._powers])
        unlabeled, held_out = (
            log_probs[:, split.sample_unlabeled],
            split.out_of_fold(log_probs[:, split.sample_labeled]),
        )
        typical = split.sample.encoded.data.can_evaluate(split.sample.rows[split.sample_labeled])
        evidence = split.sample_labels[typical], held_out[typical], mean_of_folds(unlabeled)
        shares, self.warnings = estimate_shares(schema, *evidence)
        if not typical.all() and not schema.class_prior and schema.label_sampling != "by_class":
            shares, self.warnings = shares_beside_chosen(split.sample_labels, *evidence), []
        if shares is None and not len(split.labeled):
            shares = voted_shares(guided.vote_totals, bool(schema.text_features))
        population = mean_of_folds(unlabeled if unlabeled.shape[1] >= FEWEST_UNLABELED else log_probs)
        self.shares = np.exp(population).mean(axis=0) if shares is None else shares
        self._offsets = offsets_for(self.shares, population).astype(np.float32)
        self.on_sample = log_softmax(log_probs + self._offsets, axis=2)
        """Log-probabilities of shape (folds, sample rows, classes)."""
        weights = np.exp(self._offsets)
        self.label_weights = weights / (weights[split.sample_labels].mean() if len(split.sample_labels) else 1)
        """For each class, the weight that gives the labels the classes' shares among the unlabeled rows."""

    def _combine(self, probabilities: list[Dense]) -> Dense:
        logits = sum(power * np.log(p + 1e-6) for power, p in zip(self._powers.values(), probabilities, strict=True))
        return log_softmax(logits, axis=2)

    def predict(self, rows: Rows, folds: Rows | None = None) -> Dense:
        """Log-probabilities of shape (rows, classes): from the given fold for each row, or else from all folds."""
        parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
        by_fold = (self._combine([ensemble.probabilities(part) for ensemble in self._powers]) for part in parts)
        shifted = (log_softmax(part + self._offsets, axis=2) for part in by_fold)
        if folds is None:
            return np.vstack([mean_of_folds(part) for part in shifted])
        return np.hstack(list(shifted))[folds, np.arange(len(rows))]


def mean_of_folds(log_probs: Dense) -> Dense:
    return np.log(np.exp(log_probs).mean(axis=0) + 1e-12)

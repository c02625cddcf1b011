"""Kernel models and forests, fitted once for each fold and blended by how well they predict the held-out labels."""

import numpy as np

from lnt.data.splits import Rows, Trial, folds
from lnt.methods.distillation.auto.forest import Forests
from lnt.methods.distillation.auto.inputs import Inputs, RuleModel, Sample
from lnt.methods.distillation.auto.kernel_model import KernelModel
from lnt.methods.distillation.auto.kernels import Dense
from lnt.methods.distillation.checking import FOLDS

_PRIOR_LABELS = 3
"""The blend starts as if each model had been the best on this many labels."""
_LABEL_NOISE = 0.01
_SCALES, _CLEAR_GAIN = (1.0, 3.0, 9.0, 27.0, 81.0), 3.0
"""The factors that are tried on the kernel features, and the held-out log-likelihood that a larger one must add."""


class Folds:
    """The rows of one trial, and the cross-validation folds of its labels."""

    def __init__(self, sample: Sample, trial: Trial) -> None:
        self.sample, data = sample, sample.encoded.data
        self.labeled = np.concatenate([trial.labeled, trial.validation])
        can_hold_out = len(np.unique(data.groups[self.labeled])) > 1
        self.held_out = (
            folds(data, self.labeled, FOLDS, np.random.default_rng(0)) if can_hold_out else [self.labeled[:0]]
        )
        fold_of_group = np.full(data.groups.max() + 1, -1, np.int8)
        for fold, rows in enumerate(self.held_out):
            fold_of_group[data.groups[rows]] = fold
        self.fold_of = fold_of_group[data.groups]
        """For each row of the data, the fold whose labeled rows it shares a group with, or -1."""
        self.hidden_from = self.fold_of
        """For each row of the data, the fold whose student does not learn from it, or -1."""
        if "text" in sample.columns and can_hold_out:
            # A student is surer of the texts that it was taught on, so only others show what it says of new ones.
            random_fold = np.random.default_rng(0).integers(len(self.held_out), size=len(fold_of_group))
            self.hidden_from = np.where(self.fold_of < 0, random_fold[data.groups], self.fold_of)
        self.sample_labeled = np.flatnonzero(np.isin(sample.rows, self.labeled))
        self.sample_unlabeled = np.flatnonzero(np.isin(sample.rows, trial.unlabeled))
        """These two are positions in the sample."""
        self.space, self.sample_labels = data.schema.space, data.answers(sample.rows[self.sample_labeled])
        self.sample_targets = self.space.one_hot(self.sample_labels)

    def __len__(self) -> int:
        return len(self.held_out)

    def out_of_fold(self, by_fold: Dense) -> Dense:
        """From values of shape (folds, labeled sample rows, ...), each row's in the fold that held it out."""
        return by_fold[self.fold_of[self.sample.rows[self.sample_labeled]], np.arange(len(self.sample_labeled))]


def _likelihoods(split: Folds, probabilities: Dense) -> Dense:
    """The probability of each label. Any label may be wrong, so that no single row can decide a choice."""
    found = split.space.grouped(probabilities * split.sample_targets).sum(axis=1).ravel()
    return (1 - _LABEL_NOISE) * found + _LABEL_NOISE / split.space.shape[0]


class Ensemble:
    def __init__(self, split: Folds, rules: RuleModel) -> None:
        self._sample, self.rules, claims = split.sample, rules, rules.claims
        inputs = self._sample.inputs(self._sample.rows, rules)
        self.vote_totals = inputs.votes @ claims.favoured
        """Shape (sample rows, outcomes)."""
        extra, extra_labels = _pseudo_labels(split, self.vote_totals)
        positions, labels = np.append(split.sample_labeled, extra), np.vstack([split.sample_targets, extra_labels])
        masks = [split.fold_of[self._sample.rows[positions]] != fold for fold in range(len(split))]
        training = [(inputs.take(positions[mask]), labels[mask]) for mask in masks]
        labeled = inputs.take(split.sample_labeled)

        def fit_of(model: KernelModel | Forests) -> Dense:
            return _likelihoods(split, split.out_of_fold(model.probabilities(labeled)))

        def kernel_model(parts: tuple[str, ...]) -> KernelModel:
            """The kernel's scale grows for as long as that clearly helps, as it does where labels have little noise."""
            best = KernelModel(training, claims, parts, _SCALES[0])
            for scale in _SCALES[1:] if len(labels) else []:
                model = KernelModel(training, claims, parts, scale)
                if np.log(fit_of(model) / fit_of(best)).sum() < _CLEAR_GAIN:
                    break
                best = model
            return best

        # Beside other columns a text may be noise, and so may they be beside a text.
        choices = dict.fromkeys([tuple(inputs.kernels), *((part,) for part in inputs.kernels)])
        kernel_models = [kernel_model(parts) for parts in choices]
        best = max(kernel_models, key=lambda model: np.log(fit_of(model)).sum())
        self.useful_parts, weights = best.parts, best.claim_weights.mean(axis=0)
        self.claim_weights = weights * best.is_used(weights)
        self._models: list[KernelModel | Forests] = [*kernel_models]
        if inputs.table is not None and all(mask.any() for mask in masks):
            self._models.append(Forests(training, claims, best.is_used()))
        if claims and "text" not in inputs.kernels:
            # On a noisy table, a few labels can tell how good each rule is, and little else.
            self._models.append(KernelModel(training, claims, (), _SCALES[0]))
        fits = np.array([fit_of(model) for model in self._models])
        self._blend = _mixture_weights(fits)
        self.log_likelihood = float(np.log(self._blend @ fits).sum())
        self.on_sample = self._blended(inputs)
        """Probabilities of shape (folds, sample rows, outcomes)."""

    def _blended(self, inputs: Inputs) -> Dense:
        return np.tensordot(self._blend, [model.probabilities(inputs) for model in self._models], 1)

    def probabilities(self, rows: Rows) -> Dense:
        """Shape (folds, rows, outcomes)."""
        if (positions := self._sample.positions[rows]).min(initial=0) >= 0:
            return self.on_sample[:, positions]
        return self._blended(self._sample.inputs(rows, self.rules))


def _mixture_weights(fits: Dense) -> Dense:
    """By expectation maximisation, from each model's likelihood of each label."""
    weights = np.full(len(fits), 1 / len(fits), np.float32)
    for _ in range(30):
        weights = weights * (fits / (weights @ fits)).sum(axis=1) + _PRIOR_LABELS
        weights /= weights.sum()
    return weights


def _pseudo_labels(split: Folds, totals: Dense) -> tuple[Rows, Dense]:
    """Unlabeled rows of the sample that stand in for the labels of a class that has none.

    They are needed if the labels avoid the rows that the class's rules claim, since the class would then seem absent.
    With several labels a row, a rule leaves the other classes of its rows unknown, so no row can stand in.
    """
    if split.space.multi_label:
        return split.sample_unlabeled[:0], split.sample_targets[:0]
    claimed = np.where(totals.any(axis=1), totals.argmax(axis=1), -1)
    chosen = [split.sample_unlabeled[:0]]
    for missing in np.setdiff1d(np.arange(totals.shape[1]), split.sample_labels):
        candidates = split.sample_unlabeled[claimed[split.sample_unlabeled] == missing]
        expected = len(split.sample_labeled) * len(candidates) / max(len(split.sample_unlabeled), 1)
        if np.sum(claimed[split.sample_labeled] == missing) < expected / 3:
            chosen.append(candidates[: round(expected)])
    positions = np.concatenate(chosen)
    return positions, split.space.one_hot(claimed[positions])

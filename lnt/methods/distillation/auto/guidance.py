"""What the labels say of the rules and the classes, before any student trains: once for each fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows, Trial, folds
from lnt.methods.distillation.auto.claims import DEFAULT_TEMPERATURE, Claims
from lnt.methods.distillation.auto.class_mix import estimate_shares
from lnt.methods.distillation.auto.probe import Kernel, Opinion
from lnt.methods.distillation.auto.trust import Trust, learn_trust
from lnt.methods.distillation.checking import FOLDS
from lnt.methods.distillation.shared import AppliedRules, EncodedData
from lnt.rules.columns.firings import Floats

ALL_LABELS = -2
"""In place of a fold: nothing is held out."""
_PROBED_LABELS, _PROBED_ROWS, _TRUSTED_LABELS = 600, 4_000, 20_000
_EXAMINED_LABELS = 4_000
"""In each fold. More would not change a choice, and every epoch predicts them all."""
_ROWS_AT_ONCE = 20_000


class TrainingData:
    """The rows that one or more trials learn from, and the folds of their labels."""

    def __init__(self, encoded: EncodedData, trial: Trial) -> None:
        self.encoded, data = encoded, encoded.data
        random = np.random.default_rng(0)
        self.labeled = random.permutation(np.concatenate([trial.labeled, trial.validation]))
        self.rows = np.concatenate([self.labeled, random.permutation(trial.unlabeled)])
        whole_folds = folds(data, self.labeled, FOLDS, random)
        self.folds = [rows[:_EXAMINED_LABELS] for rows in whole_folds]
        """The labeled rows of each fold that judge what the other folds taught."""
        fold_of_group = np.full(data.groups.max() + 1, -1, np.int8)
        for fold, rows in enumerate(whole_folds):
            fold_of_group[data.groups[rows]] = fold
        self.fold_of = fold_of_group[data.groups]
        """For each row of the data, the fold whose labeled rows it shares a group with, or -1."""
        self.classes = len(data.schema.classes)
        self.population = (self.rows[len(self.labeled) :] if len(trial.unlabeled) >= 20 else self.rows)[:_PROBED_ROWS]
        """A sample of rows like those that the model will meet."""
        self.probed = self.labeled[:_PROBED_LABELS]
        self._guidances: dict[tuple[AppliedRules | None, float | None], Guidance] = {}

    def outside_fold(self, rows: Rows, fold: int) -> Rows:
        return rows[self.fold_of[rows] != fold]

    def label_weights(self, shares: Floats, fold: int) -> Floats:
        """For each class, a weight that gives the labels outside a fold these shares, and all a mean of 1."""
        counts = np.bincount(self.encoded.data.labels[self.outside_fold(self.labeled, fold)], minlength=self.classes)
        weights = shares / (counts + 1)
        return weights * len(self.labeled) / (weights @ counts)

    def one_hot(self, rows: Rows) -> Floats:
        return np.eye(self.classes)[self.encoded.data.labels[rows]]

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel.of(self.encoded.matrix[self.probed], self.encoded.matrix[self.population], unit=True)

    def opinion(self, kernel: Kernel, fold: int) -> tuple[Floats, Opinion]:
        """The probed labels outside a fold, and what the probe makes of them."""
        kept = self.fold_of[self.probed] != fold
        one_hot = self.one_hot(self.probed[kept])
        return one_hot, Opinion.of(kernel.keeping(kept), one_hot)

    def shares(self, kernel: Kernel, fold: int) -> Floats:
        """The classes' shares in the population: as the user gave them, or else as estimated."""
        given = self.encoded.data.schema.class_prior
        return np.array(given) if given else estimate_shares(*self.opinion(kernel, fold))

    def shift_warnings(self, shares: Floats) -> list[str]:
        """Says so where the labels' mix of classes is far from the population's."""
        counts = np.bincount(self.encoded.data.labels[self.labeled], minlength=self.classes)
        labeled = counts / counts.sum()
        index = np.abs(labeled - shares).argmax()
        if abs(labeled - shares)[index] < max(0.1, 1 / np.sqrt(counts.sum())) or self.encoded.data.schema.class_prior:
            return []
        return [
            f"Class {self.encoded.data.schema.classes.names[index]!r} is {labeled[index]:.0%} of the labels but seems "
            f"to be {shares[index]:.0%} of the unlabeled rows. The model is fitted to the latter; "
            "give data.class_prior if you know better."
        ]

    def guidance(self, rules: AppliedRules | None, temperature: float | None = None) -> "Guidance":
        if (rules, temperature) not in self._guidances:
            self._guidances[rules, temperature] = Guidance(self, rules, temperature)
        return self._guidances[rules, temperature]

    @property
    def unguided(self) -> "Guidance":
        return self.guidance(None)


@dataclass(frozen=True)
class Advice:
    """What the labels outside one fold say."""

    shares: Floats
    trust: Trust | None
    """None where no rule is worth hearing."""

    def evidence(self, rows: Rows) -> NDArray[np.float32]:
        """The log of the rules' distribution, up to a constant for each row, in shape (classes, rows)."""
        if self.trust is None:
            return np.zeros((len(self.shares), len(rows)), np.float32)
        parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
        return np.hstack([self.trust.experts @ self.trust.claims.activations(part) for part in parts])


class Guidance:
    """A rule set, or none, applied to some training data."""

    def __init__(self, training: TrainingData, rules: AppliedRules | None, temperature: float | None) -> None:
        self.training, self.rules, self.temperature = training, rules, temperature
        sample = np.concatenate([training.labeled[:_TRUSTED_LABELS], training.population])
        self.claims = Claims(rules.firings, sample, temperature) if rules else None
        self._advice: dict[int, Advice] = {}

    def advice(self, fold: int) -> Advice:
        if fold not in self._advice:
            self._advice[fold] = self._advise(fold)
        return self._advice[fold]

    @cached_property
    def held_out_evidence(self) -> NDArray[np.float32]:
        """For the labeled rows, fold after fold, each with what the other folds taught."""
        return np.hstack([self.advice(fold).evidence(rows) for fold, rows in enumerate(self.training.folds)])

    @cached_property
    def teaches_a_class(self) -> bool:
        """Whether some class has no label, but has rules. The labels cannot show what dropping those would cost."""
        return bool(self.claims) and bool(self._shares_without_labels(ALL_LABELS).any())

    @cached_property
    def all_stated_classes(self) -> NDArray[np.int64]:
        return self.stated_classes(slice(None))

    def stated_classes(self, rows: Rows | slice) -> NDArray[np.int64]:
        """The class that the rules favour at the user's own weights, with copies counted once."""
        assert self.rules is not None
        assert self.claims is not None
        parts = self.rules.without(self.claims.copies).firings.take(rows).parts()
        temperature = self.temperature or DEFAULT_TEMPERATURE
        return np.concatenate([part.favoured_classes(part.evidence(temperature)) for _, part in parts])

    def _advise(self, fold: int) -> Advice:
        training, claims = self.training, self.claims
        if claims is None:
            return Advice(training.shares(training.kernel, fold), None)
        plain = training.unguided.advice(fold)
        if not claims:
            return plain
        shares = training.shares(self._kernel, fold)
        if not training.encoded.data.schema.class_prior:
            taught = self._shares_without_labels(fold)
            shares = np.maximum(shares * (1 - taught.sum()), taught)
            shares /= shares.sum()
        labeled = training.outside_fold(training.labeled[:_TRUSTED_LABELS], fold)
        beliefs = training.opinion(training.kernel, fold)[1].beliefs(shares)
        trust = learn_trust(
            claims, labeled, training.encoded.data.labels[labeled], claims.made(training.population), beliefs, shares
        )
        return Advice(shares, trust) if trust.lifts.any() else plain

    @cached_property
    def _kernel(self) -> Kernel:
        """That of the features and the rules' votes together."""
        claims = self.claims
        assert claims is not None

        def votes(rows: Rows) -> Floats:
            cast = claims.made(rows).T @ (claims.favoured / claims.favoured.sum(axis=1, keepdims=True))
            return cast / np.maximum(cast.sum(axis=1, keepdims=True), 1)

        training = self.training
        return training.kernel + Kernel.of(votes(training.probed), votes(training.population), unit=False)

    def _shares_without_labels(self, fold: int) -> Floats:
        """For each class that has no label, the share of rows that its rules claim and that labels seem to avoid."""
        training, claims = self.training, self.claims
        assert claims is not None
        labeled = training.outside_fold(training.labeled[:_TRUSTED_LABELS], fold)
        made = claims.made(training.population)
        avoided = claims.made(labeled).mean(axis=1) < made.mean(axis=1) / 3
        single = claims.favoured & (avoided & (claims.favoured.sum(axis=1) == 1))[:, None]
        claimed = 0.9 * (single.T @ made > 0).mean(axis=1) * ~training.one_hot(labeled).any(axis=0)
        return claimed / max(1, claimed.sum() / 0.9)

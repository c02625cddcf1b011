"""The teacher: the ensemble with rules, weighed against the one without, and shifted to the classes' shares."""

import numpy as np
from scipy.special import expit

from lnt.data.splits import Rows
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.competition import Competition
from lnt.methods.distillation.auto.ensemble import Ensemble, Folds
from lnt.methods.distillation.auto.kernels import Dense
from lnt.methods.distillation.auto.related_classes import RelatedClasses
from lnt.methods.distillation.auto.shares import FEWEST_UNLABELED, Evidence, offsets_for, outcome_shares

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
    """t is proportional to baseline * (guided / baseline) ** strength.

    With `related`, it is also conditioned on the rules between classes.
    """

    def __init__(
        self, split: Folds, guided: Ensemble, baseline: Ensemble, strength: float, related: bool = False
    ) -> None:
        self.guided, self.strength, self._space = guided, strength, split.space
        self._powers = {e: power for e, power in ((baseline, 1 - strength), (guided, strength)) if power}
        self._competition: Competition | None = None
        log_probs, data = self._combine([ensemble.on_sample for ensemble in self._powers]), split.sample.encoded.data
        if split.space.multi_label:
            held_out = split.out_of_fold(log_probs[:, split.sample_labeled])
            self._competition = Competition(split.space, held_out, split.sample_targets)
            log_probs = self._competition(log_probs)
        unlabeled = mean_of_folds(log_probs[:, split.sample_unlabeled])
        evidence = Evidence(
            all_labels=split.sample_labels,
            is_typical=data.can_evaluate(split.sample.rows[split.sample_labeled]),
            held_out=split.out_of_fold(log_probs[:, split.sample_labeled]),
            unlabeled=unlabeled,
            population=unlabeled if len(unlabeled) >= FEWEST_UNLABELED else mean_of_folds(log_probs),
            vote_totals=guided.vote_totals,
        )
        shares, self.warnings = outcome_shares(data.schema, evidence)
        self.shares = np.exp(evidence.population).mean(axis=0) if shares is None else shares
        self._offsets = offsets_for(self._space, self.shares, evidence.population).astype(np.float32)
        weights = np.exp(self._offsets)
        of_labels = self._space.group_sums(split.sample_targets * weights)
        self.label_weights = weights / (of_labels.mean(axis=0) if len(of_labels) else 1)
        """For each outcome, the weight that gives the labels the classes' shares among the unlabeled rows."""
        self.related: RelatedClasses | None = None
        if related and (rules := guided.rules.claims.between_classes):
            self.related = RelatedClasses(rules, self._space, evidence.held_out, evidence.all_labels)
            self._offsets += self.related.offsets_keeping_shares(evidence.population + self._offsets)
            self.shares = np.exp(self._shifted(evidence.population)).mean(axis=0)
        self.on_sample = self._shifted(log_probs)
        """Log-probabilities of shape (folds, sample rows, outcomes)."""

    def trust(self, claims: Claims) -> dict[int, tuple[float, float | None]]:
        """The weight and the temperature of each rule that it uses, by the rule's position."""
        found = claims.by_rule(self.guided.claim_weights) if self.strength else {}
        return found | {
            index: (weight, None) for index, weight in (self.related.weights if self.related else {}).items()
        }

    def _combine(self, probabilities: list[Dense]) -> Dense:
        logits = sum(power * np.log(p + 1e-6) for power, p in zip(self._powers.values(), probabilities, strict=True))
        log_probs = self._space.log_softmax(np.asarray(logits))
        return self._competition(log_probs) if self._competition else log_probs

    def _shifted(self, log_probs: Dense) -> Dense:
        return (self.related.conditioned if self.related else self._space.log_softmax)(log_probs + self._offsets)

    def predict(self, rows: Rows, folds: Rows | None = None) -> Dense:
        """Log-probabilities of shape (rows, outcomes): from the given fold for each row, or else from all folds."""
        parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
        by_fold = (self._combine([ensemble.probabilities(part) for ensemble in self._powers]) for part in parts)
        shifted = map(self._shifted, by_fold)
        if folds is None:
            return np.vstack([mean_of_folds(part) for part in shifted])
        return np.hstack(list(shifted))[folds, np.arange(len(rows))]


def mean_of_folds(log_probs: Dense) -> Dense:
    return np.log(np.exp(log_probs).mean(axis=0) + 1e-12)

"""A kernel softmax regression whose prior mean is the rules: it starts from them, and the labels correct it.

    logits = Σ weight_c · votes_c  +  a · rule scores  +  b · name scores  +  bias  +  kernel features · W

Every parameter has a Gaussian prior. The weights of the claims share a mean that is itself learned, so a claim that
meets no label is trusted as far as the others deserve. No weight is negative, so a wrong rule is never reversed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, logsumexp

from lnt.data.label_space import LabelSpace
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.inputs import Inputs, Training
from lnt.methods.distillation.auto.kernels import Dense
from lnt.rules.columns.firings import Floats

LEAST_WEIGHT = 0.2
"""A claim with less than this share of its stated weight is silenced."""
_USUAL_WEIGHT = 1.5
"""The prior mean of a claim's weight."""
_PRIOR_MEANS = np.array([_USUAL_WEIGHT, 0.7, 0.6])
_PRIOR_DEVIATIONS = np.array([1.2, 0.4, 0.5])
"""Those of the claims' mean weight, the rule scores' weight and the name scores' weight."""
_CLAIM_DEVIATION, _BIAS_DEVIATION = 1.0, 2.0
_SOUND = 0.8
"""The prior probability that a claim is sound."""
_SOUND_LIFTS, _WRONG_LIFTS = (0.7, 1.5, 3.0), (0.0, -1.5)
"""What a sound and a wrong claim may add to the log-odds of their classes."""
_SOFTPLUS = 6.0


def _positive(parameters: Floats) -> Floats:
    """A smooth version of max(parameters, 0)."""
    return np.logaddexp(0, _SOFTPLUS * parameters) / _SOFTPLUS


@dataclass(frozen=True)
class Design:
    """The terms of the logits for some rows."""

    space: LabelSpace
    features: Dense
    """The kernel features, and a constant for the bias."""
    votes: Dense
    favoured: Dense
    damping: Dense
    """Shape (rows, outcomes). With it, n votes for a class count as log(1 + n), since rules are not independent."""
    scores: Dense
    """Shape (rows, classes, 2): the rule scores and the name scores."""

    @classmethod
    def of(cls, inputs: Inputs, claims: Claims, parts: Sequence[str], scale: float) -> "Design":
        totals = np.maximum(inputs.votes @ claims.favoured, 1e-6)
        bias = np.full((len(totals), 1), _BIAS_DEVIATION, np.float32)
        features = np.hstack([bias, *(scale * inputs.kernels[part] for part in parts)])
        scores = np.stack([inputs.rule_scores, inputs.name_scores * ("text" in parts)], axis=2)
        return cls(claims.space, features, inputs.votes, claims.favoured, np.log1p(totals) / totals, scores)

    def trusting(self, trust: Dense) -> "Design":
        return replace(self, votes=self.votes * trust)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The three shared weights, the weight of each claim, and W."""
        end = 3 + len(self.favoured)
        return parameters[:3], parameters[3:end], parameters[end:].reshape(self.features.shape[1], -1)

    def log_probs(self, parameters: Floats) -> Dense:
        shared, claims, kernel = self.split(parameters.astype(np.float32))
        voted = self.damping * (self.votes @ (_positive(claims)[:, None] * self.favoured))
        voted[:, -self.space.classes :] += self.scores @ _positive(shared[1:]) + self.features @ kernel
        return self.space.log_softmax(voted)

    def fit(self, one_hot: Dense) -> Floats:
        """The parameters with the highest posterior density. With no labels they are the prior means."""
        free = self.features.shape[1] * self.space.classes
        start = np.concatenate([_PRIOR_MEANS, np.full(len(self.favoured), _USUAL_WEIGHT), np.zeros(free)])

        def loss(parameters: Floats) -> tuple[float, Floats]:
            shared, claims, kernel = self.split(parameters)
            log_probs = self.log_probs(parameters)
            errors = np.exp(log_probs) - one_hot
            by_class = errors[:, -self.space.classes :]
            shared_z, claim_z = (shared - _PRIOR_MEANS) / _PRIOR_DEVIATIONS, (claims - shared[0]) / _CLAIM_DEVIATION
            penalty = (shared_z @ shared_z + claim_z @ claim_z + np.vdot(kernel, kernel)) / 2
            by_score = by_class.ravel() @ self.scores.reshape(-1, 2) * expit(_SOFTPLUS * shared[1:])
            by_claim = (self.votes.T @ (errors * self.damping) * self.favoured).sum(axis=1) * expit(_SOFTPLUS * claims)
            gradient = [
                np.append(-claim_z.sum() / _CLAIM_DEVIATION, by_score) + shared_z / _PRIOR_DEVIATIONS,
                by_claim + claim_z / _CLAIM_DEVIATION,
                (self.features.T @ by_class + kernel).ravel(),
            ]
            return penalty - np.vdot(log_probs, one_hot), np.concatenate(gradient)

        options = {"maxiter": 100, "maxcor": 5, "ftol": 1e-4}
        return minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x


class KernelModel:
    """A kernel model on some parts of the rows, with parameters for each fold."""

    def __init__(self, training: Training, claims: Claims, parts: tuple[str, ...], scale: float) -> None:
        self.parts, self._claims, self._scale = parts, claims, scale
        self._trust = [_trust(rows.votes, claims, labels) for rows, labels in training]
        self._parameters = [
            Design.of(rows, claims, parts, scale).trusting(trust).fit(labels)
            for (rows, labels), trust in zip(training, self._trust, strict=True)
        ]
        weights = _positive(np.array(self._parameters)[:, 3 : 3 + len(claims)])
        self.claim_weights = weights * self._trust / _USUAL_WEIGHT
        """Shape (folds, claims), where 1 is what the user stated."""

    def is_used(self, weights: Floats | None = None) -> NDArray[np.bool_]:
        """Which claims are not silenced, at these weights or else at those of each fold."""
        return (self.claim_weights if weights is None else weights) * self._claims.kept_shares > LEAST_WEIGHT

    def probabilities(self, inputs: Inputs) -> Dense:
        """Shape (folds, rows, outcomes)."""
        design, folds = (
            Design.of(inputs, self._claims, self.parts, self._scale),
            zip(self._trust, self._parameters, strict=True),
        )
        return np.exp([design.trusting(trust).log_probs(parameters) for trust, parameters in folds])


def _trust(votes: Dense, claims: Claims, labels: Dense) -> Dense:
    """For each claim, the probability that it lifts its classes above their base rate, relative to the prior.

    The regression alone would keep a wrong rule, because the kernel can make up for it on the labeled rows.
    """
    is_right, made = claims.space.compatible(labels, claims.favoured).astype(np.float32), np.minimum(votes, 1)
    base_rate = (is_right.sum(axis=0) + claims.space.chance(claims.favoured)) / (len(labels) + 1)
    hits, misses = (made * is_right).sum(axis=0), (made * (1 - is_right)).sum(axis=0)

    def log_likelihood(lifts: Sequence[float]) -> Floats:
        log_odds = logit(base_rate) + np.array(lifts)[:, None]
        return logsumexp(hits * log_expit(log_odds) + misses * log_expit(-log_odds), axis=0) - np.log(len(lifts))

    sound = expit(logit(_SOUND) + log_likelihood(_SOUND_LIFTS) - log_likelihood(_WRONG_LIFTS))
    return np.minimum(sound / _SOUND, 1).astype(np.float32)

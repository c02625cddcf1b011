"""How far to trust each claim.

A claim lifts the log-odds of its classes where it is made. It is either sound, with a lift near the one that
the user stated, or broken, with a lift near 0. The labels tell which, and how large the lift is. Claims that
meet no label still learn from the others, since the share of sound ones is estimated too, and from the
probe's opinion of their rows. The posterior is computed on a grid of lifts.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, geometric_mean

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax, logit, logsumexp, softmax

from lnt.data.splits import Rows
from lnt.methods.distillation.auto.claims import Claims
from lnt.rules.columns.firings import Floats

_LIFTS = np.linspace(-6, 7, 53)
_SOUND_SPREAD = 1.6
_BROKEN = log_softmax(-0.5 * ((_LIFTS + 0.5) / 1.5) ** 2)
_SOUND_SHARES = np.array([0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97])
_SOUND_SHARE_PRIOR = np.array([0.04, 0.03, 0.03, 0.07, 0.2, 0.33, 0.3])
_SUREST = 0.99
"""The floor of uncertainty: no claim alone takes its classes past this."""
_NOISE = 0.3
"""The prior probability that a whole rule set has nothing to do with the classes."""
_LEAST_BELIEF = 0.25
_MOST_ROWS_FOR_FADING = 1_000


@dataclass(frozen=True)
class Trust:
    claims: Claims
    lifts: Floats
    """For each claim. Never negative: a claim that proves wrong is silenced, not reversed."""
    blends: list[Floats]
    """For each claim, the posterior of its temperatures."""

    @cached_property
    def experts(self) -> NDArray[np.float32]:
        """Shape (classes, lines). Times the claims' activations, it gives the rules' evidence for each class."""
        lines = np.repeat(self.claims.favoured * self.lifts[:, None], [len(blend) for blend in self.blends], axis=0)
        return (lines.T * np.concatenate([[], *self.blends])).astype(np.float32)

    def by_rule(self) -> dict[int, tuple[float, float | None]]:
        """Each rule's learned weight, which its copies share, and its temperature if it has one."""
        weights, temperatures = defaultdict(list), defaultdict(list)
        for claim, lift, blend in zip(self.claims.claims, self.lifts, self.blends, strict=True):
            for rule in claim.rules:
                weights[rule].append(lift / claim.unit / len(claim.rules))
                if claim.temperatures is not None:
                    temperatures[rule].append(np.exp(blend @ np.log(claim.temperatures)))
        return {
            rule: (fmean(own), geometric_mean(temperatures[rule]) if rule in temperatures else None)
            for rule, own in weights.items()
        }


def learn_trust(
    claims: Claims, labeled: Rows, labels: NDArray[np.int64], made: NDArray[np.float32], beliefs: Floats, shares: Floats
) -> Trust:
    """`made` and `beliefs` are the claims and the probe's probabilities on the same unlabeled rows."""
    chance = (claims.favoured @ shares).clip(1e-4, 1 - 1e-4)
    precision = expit(logit(chance)[:, None] + _LIFTS)
    likelihoods = _log_likelihoods(claims, labeled, labels, logit(chance))
    # A claim on 60% of the rows for a class that has 20% of them is right a third of the time at best.
    ceiling = 1.3 * chance / np.maximum(made.mean(axis=1), 1e-9)
    likelihood = np.array([logsumexp(own, axis=0) if len(own) > 1 else own[0] for own in likelihoods])
    likelihood -= 30 * np.maximum(precision - ceiling[:, None], 0)

    # The probe knows nothing of a class that has no label.
    support = _support(claims, made, beliefs) * claims.favoured[:, np.unique(labels)].any(axis=1)
    centres = np.minimum([claim.prior for claim in claims.claims] + 0.5 * support, _LIFTS[-1])
    sound = log_softmax(-0.5 * ((_LIFTS - centres[:, None]) / _SOUND_SPREAD) ** 2, axis=1) + likelihood
    broken = _BROKEN + likelihood
    if_sound, if_broken = logsumexp(sound, axis=1), logsumexp(broken, axis=1)
    belief = _soundness(if_sound - if_broken + np.minimum(2 * support, 2))
    if _is_noise(if_sound, if_broken, likelihood[:, np.abs(_LIFTS).argmin()]):
        belief = np.zeros_like(belief)

    posterior = belief[:, None] * softmax(sound, axis=1) + (1 - belief[:, None]) * softmax(broken, axis=1)
    lifts = np.minimum(posterior @ _LIFTS, np.maximum(logit(_SUREST) - logit(chance), 2))
    lifts = np.where(belief < _LEAST_BELIEF, 0, lifts.clip(min=0)) / claims.redundancy
    blends = [softmax(own, axis=0) @ weights for own, weights in zip(likelihoods, posterior, strict=True)]
    return Trust(claims, lifts, blends)


def _log_likelihoods(claims: Claims, rows: Rows, labels: NDArray[np.int64], odds: Floats) -> list[Floats]:
    """For each claim, that of the labels under each temperature (its prior included) and lift."""
    right, made = claims.favoured[:, labels], claims.made(rows)
    hits = (made * right).sum(axis=1, keepdims=True)
    misses = made.sum(axis=1, keepdims=True) - hits
    lifted = odds[:, None] + _LIFTS
    likelihoods = list((hits * log_expit(lifted) + misses * log_expit(-lifted))[:, None])
    for index, claim in enumerate(claims.claims):
        if claim.temperatures is not None:
            degrees = claims.degrees(index, rows[:_MOST_ROWS_FOR_FADING])
            met = np.flatnonzero(degrees.any(axis=0))
            by_row = (odds[index] + degrees[:, None, met] * _LIFTS[:, None]) * np.where(right[index, met], 1, -1)
            steps = np.log(claim.temperatures / np.median(claim.temperatures))
            likelihoods[index] = log_expit(by_row).sum(axis=2) + log_softmax(-0.5 * steps**2)[:, None]
    return likelihoods


def _support(claims: Claims, made: NDArray[np.float32], beliefs: Floats) -> Floats:
    """How much more the probe favours each claim's classes on its rows than anywhere, in log-odds."""
    rows = made.sum(axis=1)
    there = ((made @ beliefs) * claims.favoured).sum(axis=1) / np.maximum(rows, 1)
    anywhere = claims.favoured @ beliefs.mean(axis=0)
    return (logit(there.clip(0.01, 0.99)) - logit(anywhere.clip(0.01, 0.99))) * rows / (rows + 10)


def _fit_by_share(if_sound: Floats, if_broken: Floats | float) -> Floats:
    """The log-probability of the evidence and of each share of sound claims."""
    shares = _SOUND_SHARES[:, None]
    by_claim = np.logaddexp(np.log(shares) + if_sound, np.log(1 - shares) + if_broken)
    return np.log(_SOUND_SHARE_PRIOR) + by_claim.sum(axis=1)


def _soundness(evidence: Floats) -> Floats:
    """The probability that each claim is sound, from the log Bayes factor of each."""
    return softmax(_fit_by_share(evidence, 0.0)) @ expit(logit(_SOUND_SHARES[:, None]) + evidence)


def _is_noise(if_sound: Floats, if_broken: Floats, if_idle: Floats) -> bool:
    """Whether the likeliest account is that no claim has any lift. Among many such, a few look sound by luck."""
    return bool(if_idle.sum() + logit(_NOISE) > logsumexp(_fit_by_share(if_sound, if_broken)))

"""Estimating the classes' shares among the unlabeled rows.

Counting labels is not enough. Fifty of them give a noisy count, and people often label a balanced sample of
an unbalanced population. But the mean score of the unlabeled rows is the mean score of each class, weighted
by the shares, and that corrects the count. Several accounts of how the labels were drawn each give a
Gaussian prior, and the estimate is the mean of their posteriors, weighted by how well each fits.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from lnt.methods.distillation.auto.probe import Opinion
from lnt.rules.columns.firings import Floats

_CONCENTRATIONS = np.array([0.5, 1, 2, 4, 8, 16, 32, 64])
"""Of symmetric Dirichlet priors: from classes of very unequal size to classes of almost equal size."""
_PICKED = {2.0: 0.01, 200.0: 0.1}
"""The labeled rows may have been picked by class, and so say nothing of the shares.

This is the prior probability of that by the concentration of their mix: any mix at all, or a balanced one.
"""


def estimate_shares(one_hot: Floats, opinion: Opinion) -> Floats:
    """`one_hot` has shape (labeled rows, classes). A class with no label counts as half a row."""
    seen = one_hot.any(axis=0)
    shares = np.where(seen, len(one_hot), 0.5)
    if seen.sum() > 1:
        shares[seen] *= _estimate(one_hot[:, seen], Opinion(opinion.labeled[:, seen], opinion.unlabeled[:, seen]))
    return shares / shares.sum()


def _estimate(one_hot: Floats, opinion: Opinion) -> Floats:
    counts = one_hot.sum(axis=0)
    at_random = _log_fit(counts, _CONCENTRATIONS) + np.log((1 - sum(_PICKED.values())) / len(_CONCENTRATIONS))
    picked = logsumexp(_log_fit(counts, np.array([*_PICKED])), b=[*_PICKED.values()])
    accounts = [*zip(counts + _CONCENTRATIONS[:, None], at_random, strict=True), (np.ones_like(counts), picked)]

    # A row's scores add up to 0, so the last one tells nothing new.
    scores = opinion.labeled[:, :-1]
    means = one_hot.T @ scores / (counts[:, None] + 0.5)
    residuals = scores - one_hot @ means
    overall = np.atleast_2d(np.cov(opinion.unlabeled[:, :-1].T, bias=True))
    spread = (residuals.T @ residuals + len(counts) * overall) / len(scores) + 1e-12 * np.eye(len(overall))

    def update(dirichlet: Floats) -> tuple[Floats, float]:
        prior = shares = dirichlet / dirichlet.sum()
        covariance = (np.diag(prior) - np.outer(prior, prior)) / (dirichlet.sum() + 1)
        # The noise depends on the shares themselves, so the second pass uses those of the first.
        for _ in range(2):
            noise = spread * (shares**2 / (counts + 0.5)).sum() + overall / len(opinion.unlabeled)
            total, surprise = means.T @ covariance @ means + noise, -prior @ means
            scaled = np.linalg.solve(total, surprise)
            shares = np.maximum(prior + covariance @ means @ scaled, np.minimum(prior / 4, 0.02))
        return shares / shares.sum(), -0.5 * (surprise @ scaled + np.linalg.slogdet(total)[1])

    estimates, fits = zip(*(update(dirichlet) for dirichlet, _ in accounts), strict=True)
    return softmax(np.add(fits, [weight for _, weight in accounts])) @ np.array(estimates)


def _log_fit(counts: Floats, concentrations: Floats) -> Floats:
    """The log-probability of these labels under each symmetric Dirichlet prior."""
    each, total = concentrations[:, None], concentrations * len(counts)
    return gammaln(total) - gammaln(total + counts.sum()) + (gammaln(each + counts) - gammaln(each)).sum(axis=1)

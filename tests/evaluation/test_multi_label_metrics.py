from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import pytest
from sklearn import metrics as sklearn

from benchmarks.intervals import SeveralLabels
from lnt.evaluation.audits.estimation import audit_interval
from lnt.evaluation.audits.exact_match import reduced
from lnt.evaluation.audits.influence import influence
from lnt.evaluation.audits.sampling import Sample
from lnt.evaluation.metrics import gain, mean_score, stack_scores
from lnt.spec.metric_info import RequestedMetric

every_metric = pytest.mark.parametrize("metric", get_args(RequestedMetric))
SCIKIT_LEARN = {
    "macro_f1": partial(sklearn.f1_score, average="macro"),
    "accuracy": sklearn.accuracy_score,
    "balanced_accuracy": lambda *both: np.mean(list(map(sklearn.balanced_accuracy_score, *(each.T for each in both)))),
    "roc_auc": sklearn.roc_auc_score,
    "average_precision": sklearn.average_precision_score,
    "log_loss": lambda labels, probabilities: sklearn.log_loss(labels.ravel(), probabilities.ravel()),
}


def two_models(rows, skills=(2.0, 1.2), seed=0):
    """The first class is on most rows, so that it differs from the rarer of its two outcomes."""
    return SeveralLabels((0.7, 0.3, 0.08), rows).simulate(skills, rows, 1, np.random.default_rng(seed))[0]


def expected(metric, pair, name="model", classes=slice(None)):
    output = pair.outputs[name]
    uses_sets = metric in ("macro_f1", "accuracy", "balanced_accuracy")
    answers = output.predicted if uses_sets else np.exp(output.log_probs[1])
    return SCIKIT_LEARN[metric](pair.labels[classes].T, answers[classes].T)


@every_metric
def test_each_metric_is_scikit_learns(metric):
    pair = two_models(150)
    stacked = stack_scores(metric, pair.labels[None], pair.model.predicted[None], pair.model.log_probs[None])
    assert [mean_score(metric, [pair]), *stacked] == pytest.approx([expected(metric, pair)] * 2, abs=1e-6)


@pytest.mark.parametrize("metric", ["macro_f1", "balanced_accuracy", "roc_auc", "average_precision"])
def test_a_class_without_a_true_row_counts_for_neither_model_whoever_predicts_it(metric):
    pair = two_models(150)
    pair.labels[2] = pair.outputs["baseline"].predicted[2] = 0
    assert pair.model.predicted[2].any()
    model, baseline = (expected(metric, pair, name, slice(2)) for name in ("model", "baseline"))
    assert gain(metric, [pair]).gain == pytest.approx(model - baseline)


@every_metric
def test_an_audit_that_is_certain_of_the_labels_has_the_ordinary_gain(metric):
    pair = two_models(150)
    problem = reduced(metric, pair)
    certain = np.equal.outer(np.arange(len(problem.model.log_probs)), problem.labels).astype(float)
    assert influence(metric, certain, problem).gain == pytest.approx(gain(metric, [pair]).gain, abs=1e-3)


@pytest.mark.parametrize("metric", ["macro_f1", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"])
def test_residuals_predict_how_a_change_of_belief_moves_the_gain(metric):
    pair, random = two_models(50), np.random.default_rng(0)
    before, target = (random.dirichlet(np.ones(2), (50, 3)).T for _ in range(2))
    found, moved = (influence(metric, each, pair) for each in (before, before + 1e-5 * (target - before)))
    assert (moved.gain - found.gain) / 1e-5 == pytest.approx((found.residuals * target).sum(), abs=1e-5)


def test_an_audit_of_exact_match_draws_the_rows_where_the_sets_differ():
    pair = two_models(300)
    sample = Sample.draw("accuracy", pair, 40, np.random.default_rng(0))
    differ = (pair.model.predicted != pair.outputs["baseline"].predicted).any(axis=0)
    assert sorted(sample.pair.rows[: sample.size]) == sorted(pair.rows[differ])


@every_metric
def test_labels_overrule_what_the_models_expect_and_a_skipped_row_widens_the_interval(metric):
    pair = two_models(400)
    pair = replace(pair, labels=pair.outputs["baseline"].predicted)
    sample = Sample.draw(metric, pair, 60, np.random.default_rng(0))
    found = audit_interval(sample, sample.pair.labels, [60])
    assert found.low <= gain(metric, [pair]).gain <= found.high < 0
    skipped = audit_interval(sample, np.where(np.arange(400) < 5, -1, sample.pair.labels), [60])
    assert skipped.high - skipped.low > found.high - found.low

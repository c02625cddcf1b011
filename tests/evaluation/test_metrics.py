import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics as sk

from lnt.evaluation.decisions import DecisionRule, rule_for_metric
from lnt.evaluation.metrics import gain, mean_score, scores
from lnt.evaluation.predictions import Output, Predictions


def one_against_rest(score):
    def metric(labels, probabilities):
        codes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
        return np.mean([score(labels == code, probabilities[:, code]) for code in codes])

    return metric


REFERENCES = {
    "accuracy": lambda labels, p: sk.accuracy_score(labels, p.argmax(axis=1)),
    "macro_f1": lambda labels, p: sk.f1_score(labels, p.argmax(axis=1), average="macro"),
    "balanced_accuracy": lambda labels, p: sk.balanced_accuracy_score(labels, p.argmax(axis=1)),
    "roc_auc": one_against_rest(sk.roc_auc_score),
    "average_precision": one_against_rest(sk.average_precision_score),
    "log_loss": sk.log_loss,
}


def noisy(shares, rows=30, skill=1.0):
    """Predictions whose probabilities have ties, against a baseline that knows nothing."""
    random, count = np.random.default_rng(0), len(shares)
    labels = np.repeat(np.arange(count), np.round(np.array(shares) * rows).astype(int))
    logits = random.integers(3, size=(2, count, rows)).astype(np.float32)
    logits[0] += skill * (labels == np.arange(count)[:, None])
    model, baseline = (Output.likeliest(found.round(6)) for found in log_softmax(logits, axis=1))
    return Predictions("abc"[:count], np.arange(rows), labels, np.arange(rows), {"model": model, "baseline": baseline})


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.1, 0.3)])
@pytest.mark.parametrize("metric", REFERENCES)
def test_a_metric_and_its_jackknife_agree_with_scikit_learn(metric, shares):
    found, reference = noisy(shares), REFERENCES[metric]
    labels, probabilities = found.labels, np.exp(found.model.log_probs.T)
    whole = reference(labels, probabilities)
    without = np.array([reference(np.delete(labels, row), np.delete(probabilities, row, 0)) for row in range(30)])
    assert mean_score(metric, [found]) == pytest.approx(whole, abs=1e-6)
    assert scores(metric, found).values == pytest.approx(whole + 29 * (without.mean() - without), abs=1e-4)


@pytest.mark.parametrize("metric", REFERENCES)
def test_a_better_model_has_a_positive_gain(metric):
    assert gain(metric, [noisy((0.8, 0.2), rows=200, skill=3)]).low > 0


def test_a_ranking_metric_on_one_class_is_undefined_and_its_gain_unknown():
    found = noisy((1, 0))
    assert not scores("roc_auc", found).is_defined
    assert vars(gain("roc_auc", [found])) == {"gain": 0, "low": -1, "high": 1}


def test_the_decision_for_macro_f1_finds_a_class_that_is_never_the_likeliest():
    risk = np.repeat(np.float32([0.01, 0.4]), [90, 10])
    log_probs = np.log([1 - risk, risk])
    assert rule_for_metric("macro_f1", log_probs).output(log_probs).predicted.tolist() == [0] * 90 + [1] * 10
    assert rule_for_metric("accuracy", log_probs) == DecisionRule()

"""The parts of the automatic teacher, each against a worked example or another library."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel

from lnt.data.classes import Classes
from lnt.data.label_space import LabelSpace
from lnt.data.schema import Schema
from lnt.methods.distillation.auto.calibration import Calibration
from lnt.methods.distillation.auto.claims import Claims
from lnt.methods.distillation.auto.competition import Competition
from lnt.methods.distillation.auto.inputs import _RIDGE, Inputs, _balanced_votes, _ridge
from lnt.methods.distillation.auto.kernel_model import KernelModel
from lnt.methods.distillation.auto.kernels import TableKernel
from lnt.methods.distillation.auto.shares import estimate_shares, offsets_for
from lnt.training.stack import Layer
from tests.support import applied

X = np.random.default_rng(0).random(400)
ROWS = np.arange(400)


def fitted(rules, labels, classes="ab", x=X, features=None):
    """A kernel model of the first labels, and its probabilities for all rows. By default it has only the rules."""
    claims = Claims(applied(rules, {"x": list(x)}, classes), ROWS, None)
    nothing = np.zeros((400, len(classes)), np.float32)
    kernel = nothing if features is None else features
    inputs = Inputs({"table": kernel}, None, nothing, claims.votes(ROWS), nothing)
    model = KernelModel([(inputs.take(ROWS[: len(labels)]), claims.space.one_hot(labels))], claims, ("table",), 1.0)
    return model, model.probabilities(inputs)[0]


def test_many_labels_move_a_rule_to_its_true_precision():
    labels = np.random.default_rng(1).random(400) < np.where(X > 0.5, 0.7, 0.3)
    _, probabilities = fitted([{"when": "x > 0.5", "then": "b", "confidence": 0.99}], labels)
    assert probabilities[X > 0.5, 1] == pytest.approx(labels[X > 0.5].mean(), abs=0.02)


def test_a_rule_that_makes_a_rare_class_likelier_is_trusted_although_it_is_mostly_wrong():
    labels = np.random.default_rng(1).random(400) < np.where(X > 0.8, 0.2, 0.03)
    model, _ = fitted([{"when": "x > 0.8", "then": "b"}], labels)
    assert labels[X > 0.8].mean() < 0.3
    assert model.claim_weights[0, 0] > 0.5


def test_without_labels_the_users_weight_and_confidence_set_the_order():
    rule, changes = {"when": "x > 0.9", "then": "b"}, ({"confidence": 0.6}, {}, {"weight": 2})
    found = [fitted([rule | change], np.array([]))[1][X.argmax(), 1] for change in changes]
    assert 0.5 < found[0] < found[1] < found[2]


def test_then_not_keeps_the_ratio_of_the_other_classes():
    _, probabilities = fitted([{"when": "x > 0.5", "then_not": "a"}], np.array([]), classes="abc")
    assert (probabilities[X > 0.5, 0] < 0.2).all()
    assert np.array_equal(probabilities[:, 1], probabilities[:, 2])


def test_a_missing_value_abstains_under_not_too():
    rules = [{"when": "not x > 0.5", "then": "a"}, {"coefficients": {"x": 1}, "bias": -0.5, "positive_class": "b"}]
    assert fitted(rules, np.array([]), x=[None, *X[1:]])[1][0].tolist() == pytest.approx([0.5, 0.5])


def test_without_rules_the_kernel_model_is_logistic_regression():
    features = np.random.default_rng(2).normal(size=(400, 4)).astype(np.float32)
    labels = (features[:, :3] + features[:, 3:]).argmax(axis=1)
    with_bias = np.column_stack([features, np.full(400, 2)])
    expected = LogisticRegression(fit_intercept=False).fit(with_bias[:60], labels[:60]).predict_proba(with_bias)
    assert fitted([], labels[:60], "abc", features=features)[1] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_table_kernels_features_give_a_linear_plus_a_gaussian_kernel(form):
    rows = np.random.default_rng(0).normal(1, 2, (50, 6)).astype(np.float32)
    features = TableKernel(form(rows), labeled=10).features(form(rows))[0]
    scaled = (rows - rows.mean(axis=0)) / np.sqrt(rows.var(axis=0).sum())
    expected = 0.4 * scaled @ scaled[:10].T + 0.8 * rbf_kernel(scaled, scaled[:10], gamma=0.5)
    assert features @ features[:10].T == pytest.approx(expected, abs=1e-3)


def test_the_ridge_regression_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    features, targets, weights = random.normal(size=(80, 5)), random.normal(size=(80, 3)), random.dirichlet([1] * 80)
    ridge = Ridge(_RIDGE * features.var(axis=0).sum())
    expected = ridge.fit(features, targets, weights).coef_.T
    assert _ridge(features, targets, weights) == pytest.approx(expected, abs=1e-4)


def test_rows_that_the_rules_miss_stand_for_a_class_with_no_rule_and_weigh_as_much():
    fires = X > 0.8
    targets, weights = _balanced_votes(fires[:, None].astype(np.float32), np.array([[0, 1]], np.float32))
    assert np.array_equal(targets.argmax(axis=1), fires)
    assert weights[fires].sum() == pytest.approx(weights[~fires].sum(), rel=0.1)


def test_a_broad_rule_weighs_about_as_much_as_a_narrow_one_of_its_class():
    fires = np.column_stack([X < 0.6, (X > 0.6) & (X < 0.7), X > 0.8])
    _, weights = _balanced_votes(fires.astype(np.float32), np.array([[1, 0], [1, 0], [0, 1]], np.float32))
    assert weights @ fires == pytest.approx([0.5, 0.5, 1], abs=0.07)
    assert not weights[~fires.any(axis=1)].any()


def shares_of(labeled_share, separation, random, sampling=None):
    """For a class that is a fifth of the population: its estimated share, its share of 100 labels, and warnings."""
    classes = [random.random(rows) < share for rows, share in ((100, labeled_share), (2_000, 0.2))]
    logits = [separation * (random.normal(size=len(part)) + separation * (part - 0.5)) for part in classes]
    prior = np.log(classes[0].mean() / (1 - classes[0].mean()))
    log_probs = [log_softmax(np.outer(part + prior, [0, 1]), axis=1) for part in logits]
    schema = Schema("label", Classes("ab"), {}, [], label_sampling=sampling)
    shares, warnings = estimate_shares(schema, classes[0].astype(int), *log_probs)
    return None if shares is None else shares[1], classes[0].mean(), warnings


@pytest.mark.parametrize(("labeled_share", "factor"), [(0.2, 1.0), (0.5, 0.25)], ids=["random", "balanced"])
def test_estimated_class_shares_beat_counting_the_labels(labeled_share, factor):
    random = np.random.default_rng(0)
    estimated, counted = np.abs(np.array([shares_of(labeled_share, 2, random)[:2] for _ in range(60)]) - 0.2).mean(0)
    assert estimated < factor * counted


def test_where_predictions_are_too_weak_to_settle_the_shares_the_result_asks_for_them():
    random = np.random.default_rng(0)
    assert "Give the true shares in data.class_prior." in shares_of(0.6, 0.3, random, "by_class")[2][0]
    assert shares_of(0.6, 0.3, random, "random")[::2] == (None, [])


def test_the_only_label_of_a_rare_class_does_not_make_the_class_common():
    labels = (np.arange(50) == 0).astype(int)
    # The fold that held that label out never saw the class, and gave it the least probability.
    rare = np.where(labels, 0.01, 0.04 + 0.01 * X[:50]), 0.02 + 0.02 * X
    log_probs = (np.log(np.column_stack([1 - part, part])) for part in rare)
    assert estimate_shares(Schema("label", Classes("ab"), {}, []), labels, *log_probs) == (None, [])


@pytest.mark.parametrize("counts", [(1, 2), (1, 6, 5)])
def test_labels_picked_by_class_get_a_warning_for_a_class_with_one_and_true_label_shares(counts):
    labels, classes = np.repeat(range(len(counts)), counts), len(counts)
    log_probs = (np.log(np.random.default_rng(0).dirichlet([5] * classes, rows)) for rows in (len(labels), 100))
    schema = Schema("label", Classes("abc"[:classes]), {}, [], label_sampling="by_class")
    first, *others = estimate_shares(schema, labels, *log_probs)[1]
    assert first.startswith("Class 'a' has only one label")
    assert [other.split(" of the labels")[0] for other in others] == ["Class 'b' is 50%"] * (classes == 3)


def test_offsets_give_the_wanted_shares():
    logits, shares = np.random.default_rng(0).normal(0, 2, (500, 3)), np.array([0.05, 0.25, 0.7])
    assert softmax(logits + offsets_for(LabelSpace(3), shares, logits), axis=1).mean(axis=0) == pytest.approx(
        shares, rel=0.02
    )


def test_calibration_recovers_a_known_distortion_and_folds_into_the_last_layer():
    logits = np.random.default_rng(0).normal(0, 2, (3, 500)).astype(np.float32)
    true = softmax(0.4 * logits + [[1], [0], [-1]], axis=0)
    calibration = Calibration.fit(LabelSpace(3), logits, true)
    assert np.exp(calibration(logits)) == pytest.approx(true, abs=0.01)
    layer = calibration.folded_into(Layer(torch.eye(3), torch.zeros(3)))
    assert np.allclose((layer.weight @ torch.as_tensor(logits) + layer.bias[:, None]).softmax(dim=0), true, atol=0.01)


@pytest.mark.parametrize(("second", "is_discounted"), [("x > 0.7", True), ("x < 0.2", False)])
def test_a_rule_loses_votes_only_if_both_another_rule_and_the_baseline_contradict_it(second, is_discounted):
    rules = [{"when": "x > 0.6", "then": "a"}, {"when": second, "then": "b" if is_discounted else "a"}]
    claims = Claims(applied(rules, {"x": list(X)}, "ab"), ROWS, None)
    kept = claims.discounted(ROWS, np.array([1 - X, X], np.float32).T).by_rule(np.ones(2))
    assert kept[1][0] == pytest.approx(1)
    assert kept[0][0] < 0.05 if is_discounted else kept[0][0] == pytest.approx(1)


@pytest.mark.parametrize("one_a_row", [True, False])
def test_several_labels_compete_only_if_the_labels_show_it(one_a_row):
    random, space = np.random.default_rng(0), LabelSpace(5, multi_label=True)
    applies = np.eye(5)[random.integers(5, size=400)] if one_a_row else random.random((400, 5)) < 0.2
    # Each class's own evidence gives exactly these log-odds.
    log_odds = np.log(1 / 4) + 2 * (random.normal(size=(400, 5)) + 2 * applies - 1)
    log_probs, one_hot = space.log_softmax(np.hstack([0 * log_odds, log_odds])), space.one_hot(applies.T)
    gain = (one_hot * (Competition(space, log_probs, one_hot)(log_probs) - log_probs)).sum() / 400
    assert gain > 0.1 if one_a_row else gain < 0.01

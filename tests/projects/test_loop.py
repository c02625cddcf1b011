import numpy as np
import polars as pl
import pytest

import lnt
from lnt.errors import InputError
from lnt.evaluation.metrics import stack_scores
from lnt.evaluation.predictions import Output
from lnt.projects.learning_curve import drawn_scores
from tests.projects.conftest import LOANS, answer
from tests.support import LOAN_RULES, loans

QUICK = {"seeds": [0], "hyperparameters": {"epochs": 2}}


def test_chosen_rows_are_hard_and_train_but_only_random_ones_evaluate(create):
    project = create()
    assert project.curve().points == []
    for _ in range(3):
        answer(project, project.next(20))
    searched = project.search("income > 85000", labeled=False, limit=2).rows
    answer(project, searched)
    assert project.read().by_picked == {"model": 38, "random": 22, "search": 2}
    model, random = ([one.row for one in project.labels() if one.picked == how] for how in ("model", "random"))
    distance = (LOANS["debt"] / LOANS["income"] - 0.5).abs()
    assert distance[model].mean() < 0.7 * distance[random].mean()

    result = project.run(**QUICK)
    assert sorted(result.predictions[0].rows) == sorted(result.held_out.validation[0].rows) == random
    assert result.model.featurizer.types.keys() == {"income", "debt", "home"}
    curve = project.curve()
    assert (curve.evaluated_rows, [point.labels for point in curve.points]) == (22, [15, 31, 62])
    assert curve.gain.value == pytest.approx(curve.points[-1].value - curve.points[-2].value)
    test = loans(500, seed=1)
    assert (
        curve.points[-1].low < np.mean(result.model.predict(test) == test["label"].to_numpy()) < curve.points[-1].high
    )


@pytest.mark.parametrize(("count", "is_flat"), [(40, False), (200, True)])
def test_labels_stop_paying_only_once_there_are_enough_to_tell(create, count, is_flat):
    x = np.random.default_rng(0).choice([-1, 1], 300) + np.linspace(0, 0.1, 300)
    table = pl.DataFrame({"x": x, "label": np.where(x > 0, "high", "low")})
    curve = create(table.with_columns(pl.when(pl.int_range(300) < count).then("label")), rules=[]).curve()
    assert curve.gain.high < 0.02
    assert (curve.outcome == "flat") == is_flat


def test_the_curve_ends_at_the_most_labels_that_the_quick_model_takes(create):
    assert create(loans(3_010), rules=[]).curve().points[-1].labels == 3_000


def test_without_rules_or_labels_the_rows_are_random(create):
    project = create(rules=[])
    assert {row.picked for row in project.next(100)} == {"random"}
    project.change_classes(add=["default", "repaid"])
    answer(project, project.next(20))
    assert {row.picked for row in project.next(20)} == {"random", "model"}


def test_labeling_a_search_leaves_the_random_rows_as_they_would_have_been(create):
    untouched, project = (create(rules=[], classes=["default"]) for _ in range(2))
    project.label({row.row: "default" for row in project.search("income > 60000", limit=200).rows})
    assert set(project.read().by_picked) == {"search"}
    project.label({row.row: "default" for row in project.next(20)})
    random = {one.row for one in project.labels() if one.picked == "random"}
    assert len(random) > 20
    assert random == {row.row for row in untouched.next(len(random))}


def test_a_small_table_can_be_labeled_to_its_end(create):
    project, handed = create(LOANS.drop("label").head(25)), []
    while rows := project.next(10):
        handed += answer(project, rows).rows
    assert sorted(handed) == list(range(25))


def test_a_wrong_label_comes_up_for_review_until_someone_confirms_it(create):
    project = create(loans(300, labeled=40))
    row = (LOANS["debt"] / LOANS["income"])[40:].arg_min() + 40
    project.label({row: "default"})
    assert [(one.row, one.label, one.suggested) for one in project.review(1)] == [(row, "default", "repaid")]
    project.label({row: "default"})
    assert row not in [one.row for one in project.review()]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_one_to_three_labels_train_a_model_that_is_not_scored(count):
    spec = {"data": {"dataset": loans(80, labeled=count)}, "rules": LOAN_RULES}
    result = lnt.run(spec | {"seeds": [0]})
    assert result.metrics.verdict is None
    assert np.mean(result.model.predict(LOANS) == LOANS["label"].to_numpy()) > 0.7
    with pytest.raises(InputError, match="fixed teacher needs 4"):
        lnt.run(spec | {"hyperparameters": {"teacher": "fixed"}})


def test_chosen_rows_do_not_distort_the_class_shares():
    random = np.random.default_rng(0)
    x = random.normal(size=1_500)
    is_rare = x + random.normal(size=len(x)) > 1.9
    chosen = np.isin(np.arange(len(x)), np.flatnonzero(is_rare[60:])[:40] + 60)
    label = pl.Series(np.where(is_rare, "rare", "usual")).set(pl.Series(~chosen & (np.arange(len(x)) >= 60)), None)
    table = pl.DataFrame({"x": x, "label": label, "how": ["search" if one else None for one in chosen]})
    result = lnt.run({"data": {"dataset": table, "chosen": "how"}} | QUICK)
    assert result.chosen[0]["class_prior"]["rare"] == pytest.approx(is_rare.mean(), abs=0.06)


@pytest.mark.parametrize("metric", ["macro_f1", "roc_auc", "log_loss"])
def test_drawn_scores_find_the_truth_although_the_model_is_overconfident(metric):
    random = np.random.default_rng(0)
    margin = random.normal(size=1_000)
    labels = (margin + random.logistic(size=len(margin)) / 2 > 0.5).astype(np.int64)
    output = Output.likeliest(-np.logaddexp(0, [3 * margin, -3 * margin]).astype(np.float32))
    truth = stack_scores(metric, labels[None], output.predicted[None], output.log_probs[None])[0]
    is_labeled = np.arange(len(labels)) < 300
    low, high = np.quantile(drawn_scores(metric, [(output, output.only(is_labeled))], labels[:300]), [0.025, 0.975])
    assert low < truth < high < low + 0.3

import numpy as np
import polars as pl
import pytest

import lnt
from lnt import InputError
from lnt.data.classes import Classes
from lnt.data.labels import with_new_classes
from tests.encoders import ANIMALS, FOODS
from tests.support import LOAN_RULES, loans

RULES, TEST = LOAN_RULES[:2], loans(400, seed=1)
UNLABELED = loans(400, labeled=0)
BRIEF = {"seeds": [0], "hyperparameters": {"epochs": 6}}


def run(dataset=UNLABELED, rules=RULES, options=BRIEF, **data):
    return lnt.run({"data": {"dataset": dataset, **data}, "rules": rules} | options)


def accuracy(predicted):
    return np.mean(np.array(predicted) == TEST["label"].to_numpy())


@pytest.mark.parametrize("dataset", [UNLABELED, UNLABELED.drop("label")], ids=["empty", "absent"])
def test_rules_alone_train_a_model_whose_figures_are_null(dataset, tmp_path):
    result = run(dataset)
    metrics = result.metrics
    assert accuracy(result.model.predict(TEST)) > 0.8
    assert (metrics.model_score, metrics.verdict, metrics.validation, metrics.evaluated_on) == (None,) * 4
    assert [(rule.accuracy, rule.learned_weight > 0) for rule in metrics.rules] == [(None, True)] * 2
    assert len(metrics.label_next) == 20
    report = result.save(tmp_path).read_text()
    assert ("so it is not scored" in report, "No baseline was trained" in report) == (True, False)
    assert "No rule has been tested on a labeled row" in report


def test_the_rows_that_no_rule_claims_go_to_the_class_that_has_no_rule():
    result = run(rules=[{"when": "debt / income > 0.9", "then": "default"}], classes=["default", "repaid"])
    claimed = (UNLABELED["debt"] / UNLABELED["income"] > 0.9).mean()
    assert result.chosen[0]["class_prior"]["default"] == pytest.approx(claimed, abs=0.01)


def test_a_test_table_scores_a_model_of_rules_alone():
    result = run(test=TEST)
    assert result.metrics.model_accuracy == accuracy(result.model.predict(TEST))
    assert len(set(result.predictions[0].outputs["baseline"].predicted)) == 1
    assert (result.metrics.verdict.outcome, result.metrics.validation) == ("helped", None)


@pytest.mark.parametrize("data", [{}, {"test": TEST}], ids=["alone", "tested"])
def test_a_threshold_needs_no_labels_and_a_least_recall_does(data):
    result = run(**data)
    cautious = result.with_decision({"positive_class": "default", "threshold": 0.999})
    assert set(cautious.model.predict(TEST)) == {"repaid"}
    with pytest.raises(InputError, match="fitted on labeled rows"):
        result.with_decision({"positive_class": "default", "min_recall": 0.9})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rules": []}, "fill in some cells of 'label', or give rules"),
        ({"rules": RULES[:1]}, "the rules name only one class"),
        ({"options": {"hyperparameters": {"teacher": "fixed"}}}, "the fixed teacher needs 4"),
        ({"rules": [{"guess": "home"}]}, "the rules name no class"),
        ({"rules": [RULES[0], RULES[1] | {"then": "defalt"}]}, "other names look like misspellings"),
        ({"options": {"hyperparameters": {"max_distill_weight": 0}}}, "a max_distill_weight of 0 needs 4"),
        ({"rules": [rule | {"when": "income < 0"} for rule in RULES]}, "nothing to learn from"),
        ({"options": {"diagnostics": ["ablation"]}}, "a diagnostic needs 4"),
        ({"dataset": TEST.rename({"label": "outcome"})}, "It seems to be 'outcome'"),
    ],
)
def test_what_cannot_work_without_labels_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        run(**arguments)


def test_a_rule_may_name_a_new_class_but_not_a_misspelled_one():
    def naming(name):
        return run(loans(400, labeled=30), [{"when": "income > 85000", "then": name}])

    assert naming("not_repaid").model.classes == ["default", "repaid", "not_repaid"]
    for name in ("repayed", "defaulted"):
        with pytest.raises(InputError, match="did you mean"):
            naming(name)


@pytest.mark.parametrize(
    ("known", "name", "is_new"),
    [
        ("<=50K", ">50K", True),
        ("inbound", "outbound", True),
        ("increase", "decrease", True),
        ("type_a", "type_b", True),
        ("grade 1", "grade 2", True),
        ("benign", "venign", False),
        ("benign", "ebnign", False),
        ("benign", "enign", False),
        ("type_a", "tpye_a", False),
    ],
)
def test_opposites_and_lettered_names_are_not_taken_for_misspellings(known, name, is_new):
    assert (name in with_new_classes(Classes([known]), [name])) == is_new


TEXTS = pl.DataFrame({"text": [f"something about the {a} {b}" for g in (ANIMALS, FOODS) for a in g for b in g]})
DESCRIPTIONS = {0: "horse tiger", 1: "pizza bread"}


def test_descriptions_alone_name_the_classes_and_teach_them(tiny_encoder):
    result = run(TEXTS, [], class_descriptions=DESCRIPTIONS)
    estimator = lnt.RuleClassifier(class_descriptions=DESCRIPTIONS, epochs=6).fit(TEXTS, [None] * len(TEXTS))
    assert result.model.predict(TEXTS) == ["0"] * 36 + ["1"] * 36
    assert estimator.predict(TEXTS).tolist() == [0] * 36 + [1] * 36


@pytest.mark.parametrize("data", [{"encoder": None}, {"classes": ["0", "1", "2"]}], ids=["no encoder", "incomplete"])
def test_descriptions_that_cannot_be_used_give_no_model(tiny_encoder, data):
    with pytest.raises(InputError, match="nothing to learn from"):
        run(TEXTS, [], class_descriptions=DESCRIPTIONS, **data)


def test_a_class_that_no_word_describes_gets_a_warning(tiny_encoder):
    result = run(TEXTS, [{"terms": ["horse"], "then": 0, "else": 1}], class_descriptions={0: "horse tiger"})
    assert any("also describes class '1'" in warning for warning in result.metrics.warnings)


@pytest.mark.parametrize(("rules", "kind"), [(RULES, str), ([RULES[0] | {"then": 1}, RULES[1] | {"then": 0}], int)])
def test_the_estimator_takes_its_classes_from_the_rules(rules, kind):
    estimator = lnt.RuleClassifier(rules, epochs=6).fit(UNLABELED.drop("label"), np.full(400, -1))
    predicted = estimator.predict(TEST.drop("label"))
    assert accuracy(predicted if kind is str else np.where(predicted == 1, "default", "repaid")) > 0.8


def test_the_service_checks_trains_shows_and_compares(service):
    data = {"dataset": service.upload(UNLABELED.drop("label"))}
    checked = service.post("/rules/check", json={"data": data, "rules": RULES}).raise_for_status().json()
    assert [(rule["coverage"] > 0.2, rule["accuracy"]) for rule in checked["rules"]] == [(True, None)] * 2
    first, second = (service.submit({"data": data, "rules": rules} | BRIEF) for rules in (RULES, LOAN_RULES))
    assert [service.metrics(id)["status"] for id in (first, second)] == ["succeeded"] * 2
    assert "so it is not scored" in service.get(f"/ui/experiments/{first}").raise_for_status().text
    assert first in service.get("/ui/experiments", follow_redirects=True).raise_for_status().text
    rows = {"rows": [{"income": 30_000, "debt": 29_000, "home": "rent"}]}
    answer = service.post(f"/experiments/{first}/predict?explain=true", json=rows).raise_for_status().json()
    assert answer["predictions"][0]["label"] == "default"
    comparison = service.get(f"/experiments/{first}/compare/{second}").raise_for_status().json()
    assert "too few labeled rows" in comparison["summary"]


def test_the_page_offers_to_start_without_labels(service):
    id = service.upload(UNLABELED.drop("label"))
    assert "No labels yet" in service.get(f"/ui/tables/{id}").text
    editor = service.get("/ui/rules", params={"dataset": id, "label": "label", "class_list": "default, repaid"})
    assert "</strong>: default, repaid" in editor.raise_for_status().text

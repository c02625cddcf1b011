import sys

import polars as pl
import pytest

import lnt
from lnt import InputError
from lnt.running import load_experiment
from tests.support import LOAN_RULES, loans

ROW = pl.int_range(pl.len())
TEACHERS = pytest.mark.parametrize("teacher", ["fixed", "auto"])


def spec(rules=LOAN_RULES, teacher="fixed", columns=(), **data):
    """Loans with `columns` added or replaced in both tables."""
    tables = {"dataset": loans(100, 30).with_columns(columns), "test": loans(60, seed=1).with_columns(columns)}
    return {"data": tables | data, "rules": rules, "seeds": [0], "hyperparameters": {"teacher": teacher, "epochs": 1}}


@TEACHERS
def test_a_soft_rule_is_judged_only_where_its_condition_holds(teacher):
    metrics = lnt.run(spec([{"when": "debt / income > 0.7", "then": "default", "soft": True}], teacher)).metrics
    holds = loans(60, seed=1).select(pl.col("debt") / pl.col("income") > 0.7).to_series()
    assert (metrics.rule_accuracy, metrics.rule_coverage) == (1, pytest.approx(holds.mean()))
    assert "the rules are wrong" not in {row.reason for row in metrics.disagreements}


def test_a_rule_of_weight_0_has_no_vote():
    rules = [{"when": "debt / income > 0.7", "then": "default"}, {"when": "debt >= 0", "then": "default", "weight": 0}]
    assert lnt.run(spec(rules)).metrics.majority_vote_accuracy == 1


@TEACHERS
@pytest.mark.parametrize(("groups", "options"), [(1, {}), (2, {"test": None})])
def test_too_few_groups_are_refused_at_submission_and_one_more_is_enough(teacher, groups, options):
    def with_groups(count):
        return spec(teacher=teacher, columns=(ROW % count).alias("site"), group="site", **options)

    with pytest.raises(InputError, match=f"takes {groups + 1} groups, and column 'site' makes {groups}"):
        load_experiment(with_groups(groups))
    assert lnt.run(with_groups(groups + 1)).metrics.status == "succeeded"


@pytest.mark.parametrize("every", [2, 50])
def test_an_infinite_cell_is_refused_by_name_and_its_column_can_be_ignored(every):
    ratio = pl.when(ROW % every == 0).then(float("inf")).otherwise(ROW % 3 / 2).alias("ratio")
    with pytest.raises(InputError, match=r"column 'ratio' must hold numbers .* has 'inf'"):
        load_experiment(spec(columns=ratio))
    assert "ratio" not in lnt.run(spec(columns=ratio, ignore=["ratio"])).model.featurizer.types


def test_a_year_that_python_cannot_hold_is_refused_by_name():
    with pytest.raises(InputError, match=r"column 'opened' must hold dates .*12020-01-01"):
        load_experiment(spec(columns=pl.date(2020 + 10_000 * (ROW == 3), 1, 1).alias("opened")))


def test_a_long_class_name_and_the_largest_float_are_reported_on():
    columns = [pl.col("label").replace("default", "a" * 300), (ROW % 2 * sys.float_info.max).alias("sentinel")]
    assert [row.name for row in lnt.run(spec([], columns=columns)).metrics.classes] == ["a" * 300, "repaid"]


def test_the_fixed_teacher_says_that_it_has_no_use_for_a_prior():
    assert any("class_prior" in warning for warning in lnt.run(spec(class_prior=[0.5, 0.5])).metrics.warnings)


def test_the_fixed_teacher_does_not_hold_out_the_only_label_of_a_class():
    table = pl.DataFrame({"kind": list("aaaaabbbbc") * 10, "label": [*"aaaaabbbbc", *[None] * 90]})
    data = {"dataset": table, "test": table[9]}
    # One epoch of many steps, so that the choice of epoch plays no part.
    settings = {"teacher": "fixed", "epochs": 1, "hidden_dim": 0, "learning_rate": 0.1, "batch_size_unlabeled": 1}
    assert lnt.run({"data": data, "seeds": list(range(10)), "hyperparameters": settings}).metrics.model_accuracy == 1

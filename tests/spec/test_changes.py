import pytest

from lnt.errors import InputError
from lnt.spec.changes import as_requested, changed
from lnt.spec.experiment import EXPERIMENT

RULE_SETS = {"pair": [{"name": "old", "weight": 1}, {"name": "young", "weight": 1}]}


def change(document, changes):
    return changed(document, changes, lambda named: RULE_SETS[named["rules"]])


def test_a_path_makes_the_objects_on_its_way_and_leaves_the_original_alone():
    base = {"data": {"labeled": 8}}
    assert change(base, {"data.test": 4, "hyperparameters.epochs": 2}) == {
        "data": {"labeled": 8, "test": 4},
        "hyperparameters": {"epochs": 2},
    }
    assert base == {"data": {"labeled": 8}}


def test_a_rule_goes_by_name_or_position_even_inside_a_rule_set_that_is_changed_with_it():
    result = change({}, {"rules.young.weight": 3, "rules.0.weight": 2, "rules": "pair"})
    assert [rule["weight"] for rule in result["rules"]] == [2, 3]
    assert [rule["weight"] for rule in RULE_SETS["pair"]] == [1, 1]


@pytest.mark.parametrize(
    ("path", "message"),
    [("rules.yung.weight", "did you mean 'young'"), ("seeds.2", "in a list of 2"), ("name.first", "single value")],
)
def test_a_path_that_leads_nowhere_is_refused(path, message):
    with pytest.raises(InputError, match=message):
        change({"rules": "pair", "seeds": [0, 1], "name": "mine"}, {path: 1})


def test_filled_in_defaults_are_not_taken_for_choices():
    spec = EXPERIMENT.validate_python({"hyperparameters": {"teacher": "fixed", "epochs": 7}})
    asked = as_requested(spec)
    assert asked["hyperparameters"].keys() - {"teacher"} == {"epochs"}
    assert EXPERIMENT.validate_python(asked) == spec


@pytest.mark.parametrize(
    ("kind", "path", "meant"),
    [
        ("distill", "epochs", "hyperparameters.epochs"),
        ("distill", "hyperparameters.batch_size", "hyperparameters.batch_size_labeled"),
        ("distill", "data.teacher", "hyperparameters.teacher"),
        ("feature_selection", "k", "hyperparameters.k"),
        ("logic_layer", "columns", "data.columns"),
    ],
)
def test_a_misplaced_field_is_refused_with_its_path_in_that_kind(kind, path, meant):
    with pytest.raises(InputError, match=f"no path '{path}'; did you mean '{meant}'"):
        change({}, {path: 1, "kind": kind})


def test_a_field_of_another_kind_is_refused_with_that_kind():
    with pytest.raises(InputError, match="set kind to 'logic_layer'"):
        change({}, {"data.columns": ["word", "label"]})


def test_a_path_may_go_on_into_a_mapping():
    assert change({}, {"data.types.zip": "category"}) == {"data": {"types": {"zip": "category"}}}

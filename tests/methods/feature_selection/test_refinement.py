import numpy as np
import pytest
from scipy.special import expit

from lnt.methods.feature_selection.selector_training import SelectorResult, SelectorTrainer
from lnt.methods.feature_selection.selectors import fixed_selector
from lnt.methods.feature_selection.subset_losses import SubsetLosses
from tests.methods.feature_selection.test_method import run, selected, table


@pytest.fixture
def refined(monkeypatch):
    """Refine the given choices of the two selectors among x0 to x44, with a given loss for each set of columns."""

    def refine(guided, baseline, loss, *rules):
        def results(trainer):
            family = trainer._setup.family
            layers = [fixed_selector(family, np.isin(np.arange(45), columns)) for columns in (guided, baseline)]
            return [SelectorResult("fully", *layers)] * len(trainer._halves)

        def losses(_, subsets):
            return np.array([[loss(set(np.flatnonzero(subset)))] for subset in subsets])

        monkeypatch.setattr(SelectorTrainer, "results", results)
        monkeypatch.setattr(SubsetLosses, "__call__", losses)
        rows = {f"x{at}": np.arange(200) % 3 for at in range(45)} | {"label": np.arange(200) % 2}
        test = {name: values[:20] for name, values in rows.items()}
        return {int(name[1:]) for name in selected(run(*rules, train=rows, test=test, ignore=(), epochs=1))}

    return refine


def test_useless_columns_that_a_rule_ties_together_leave_together():
    rule = f"together({', '.join(f'z{number}' for number in range(12))})"
    result = run(rule, train=table(300, 1, more_noise=12), test=table(20, more_noise=12))
    assert selected(result) == {"strong", "fair"}
    assert result.metrics.rules[0].satisfaction == 1


def test_the_last_of_many_rules_gets_its_trial(refined):
    rules = [f"together(x{at}, x{at + 1}, x{at + 2})" for at in range(3, 45, 3)]
    assert refined([0], [0], lambda columns: 1 - (0 in columns) - (columns >= {42, 43, 44}), *rules) == {0, 42, 43, 44}


def test_an_addition_is_tried_again_once_the_columns_that_hid_its_gain_have_left(refined):
    def loss(columns):
        return 1 - (0 in columns) - (columns >= {1, 2} and 3 not in columns)

    assert refined([0, 3], [0], loss, "together(x1, x2)") == {0, 1, 2}


@pytest.mark.parametrize("strong", [0, 5])
def test_a_swap_within_a_budget_removes_the_column_that_matters_least(refined, strong):
    def loss(columns):
        return 2 - 0.5 * (strong in columns) - 0.8 * (44 in columns)

    rule = {"formula": "count(selected) == 3", "weight": 100}
    assert refined([0, 3, 5], [strong, 44], loss, rule) > {strong, 44}


def test_a_wrong_rule_is_overruled_though_its_column_acts_on_only_half_of_the_rows():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        x = random.standard_normal((30, count))
        logit = np.where(x[0] > 0, 1.5 * (x[1] + x[2] - x[3]), 1.5 * (x[4] - x[2] + x[3]))
        return {f"x{at}": own for at, own in enumerate(x)} | {
            "label": (random.random(count) < expit(logit)).astype(int)
        }

    result = run("avoid(x1)", train=rows(200, 3), test=rows(20, 99), ignore=())
    assert selected(result) == {"x0", "x1", "x2", "x3", "x4"}

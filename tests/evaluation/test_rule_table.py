import numpy as np
import pytest

from lnt.evaluation.rule_table import rule_table
from tests.support import LOAN_RULES, applied, loans


def test_rules_counted_in_runs_of_rows_have_the_figures_of_one_pass(monkeypatch):
    frame = loans(50)
    firings = applied(LOAN_RULES, frame.drop("label").to_dict(as_series=False), classes=("default", "repaid"))
    labels = np.where(np.arange(50) % 3, frame["label"] == "repaid", -1)
    whole, majority = rule_table(firings, labels), firings.majority()
    monkeypatch.setattr("lnt.rules.columns.firings._ROWS_AT_ONCE", 7)
    assert rule_table(firings, labels) == whole
    assert np.array_equal(firings.majority(), majority)


@pytest.mark.parametrize("reach", [2, 40], ids=["on few rows", "on many"])
def test_rules_that_repeat_or_oppose_each_other_are_flagged(reach):
    low, high = f"x < {reach}", f"x >= {100 - reach}"
    said = [(low, "a"), (low, "a"), (high, "a"), (high, "b"), ("x == 50.5", "a")]
    firings = applied([{"when": when, "then": then} for when, then in said], {"x": [x + 0.5 for x in range(100)]})
    flags = [{"duplicate", "opposed"} & set(rule.flags) for rule in rule_table(firings, np.zeros(100, np.int64))]
    assert flags == [{"duplicate"}, {"duplicate"}, {"opposed"}, {"opposed"}, set()]

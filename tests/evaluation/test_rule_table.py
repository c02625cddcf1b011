import numpy as np

from lnt.evaluation.rule_table import rule_table
from tests.support import LOAN_RULES, applied, loans


def test_rules_counted_in_runs_of_rows_have_the_figures_of_one_pass(monkeypatch):
    frame = loans(50)
    firings = applied(LOAN_RULES, frame.drop("label").to_dict(as_series=False), classes=("default", "repaid"))
    labels = np.where(np.arange(50) % 3, frame["label"] == "repaid", -1)
    whole, majority = rule_table(firings, labels), firings.majority()
    monkeypatch.setattr("lnt.rules.firings._ROWS_AT_ONCE", 7)
    assert rule_table(firings, labels) == whole
    assert np.array_equal(firings.majority(), majority)

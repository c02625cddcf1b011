import pytest

import lnt

RULES = [
    {"name": "right", "when": "x1 > 0.5", "then": 1},
    {"name": "diagonal", "coefficients": {"x1": 1, "x2": -1}, "positive_class": 1},
    {"name": "mistaken", "when": "x1 < -1", "then": 1},
    {"name": "idle", "when": "x1 > 9", "then": 1},
]


@pytest.fixture(scope="session")
def result():
    settings = {"teacher": "fixed", "epochs": 4}
    return lnt.run(
        {"rules": RULES, "seeds": [0, 1], "hyperparameters": settings, "diagnostics": ["ablation", "sensitivity"]}
    )


@pytest.fixture
def run(result):
    """A copy of its documents, to change."""
    return result.report.documents.model_copy(deep=True)

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import expit

from lnt.methods.logic_layer.rho_search import choose_rho
from lnt.methods.logic_layer.setup import LogicSetup
from lnt.running import load_experiment
from lnt.spec.logic_layer import HARD_RHO


@pytest.mark.parametrize("too_small", [1, 4])
def test_rho_is_in_the_units_of_the_networks_own_logits(too_small):
    """The true log odds are x + 2 where the rule fires. Beside logits of x / 4, that takes a rho of 0.5."""
    random = np.random.default_rng(0)
    x, flag = random.normal(0, 2, 4_000), random.integers(2, size=4_000)
    table = pl.DataFrame({"x": x, "flag": flag, "label": (random.random(4_000) < expit(x + 2 * flag)).astype(int)})
    spec = {"kind": "logic_layer", "data": {"dataset": table}, "rules": [{"when": "flag == 1", "then": 1}]}
    setup = LogicSetup(*load_experiment(spec))
    logits = torch.tensor(np.column_stack([0 * x, x / too_small]), dtype=torch.float32)
    held_out = [(setup.encoded.examples(np.arange(len(x))), logits)]
    assert choose_rho(setup, held_out, np.array([2.0]), np.array([True])) == pytest.approx([2 / too_small], rel=0.1)


def test_a_label_that_breaks_a_hard_rule_gives_no_rho_to_a_rule_that_repeats_the_network():
    """The true log odds are x, and the network's are x / 4. Only scaling those up shows that the rule adds nothing."""
    random = np.random.default_rng(0)
    x = random.normal(0, 2, 4_000)
    table = pl.DataFrame({"x": x, "label": (random.random(4_000) < expit(x)).astype(int)})
    rules = [{"when": "x > 0", "then": 1}, {"when": "x < -3", "then": 0, "rho": "hard"}]
    assert table.filter(x < -3)["label"].sum() > 0
    setup = LogicSetup(*load_experiment({"kind": "logic_layer", "data": {"dataset": table}, "rules": rules}))
    logits = torch.tensor(np.column_stack([0 * x, x / 4]), dtype=torch.float32)
    held_out = [(setup.encoded.examples(np.arange(len(x))), logits)]
    chosen = choose_rho(setup, held_out, np.array([2.0, HARD_RHO]), np.array([True, False]))
    assert chosen == pytest.approx([0, HARD_RHO], abs=0.05)

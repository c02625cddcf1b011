import re
import runpy

import polars as pl
import pytest
import torch
from torch.nn import functional

from lnt import InputError
from lnt.nn import DistillationLoss, rule_evidence, teacher_log_probs
from tests.support import LOAN_RULES, ROOT


def test_evidence_is_the_product_of_the_rules_in_the_order_of_the_users_classes():
    rows = pl.DataFrame({"income": [10, 10, None, 10], "debt": [9, 9, None, 4], "home": ["rent", "own", None, "rent"]})
    evidence = rule_evidence(LOAN_RULES, rows, ["repaid", "default"])
    # The second row: 0.1 * 0.7 against 0.9 * 0.3. The third is empty, and must keep its place.
    expected = [[0.1, 0.9], [7 / 34, 27 / 34], [0.5, 0.5], [0.5, 0.5]]
    torch.testing.assert_close(evidence.exp(), torch.tensor(expected))


def test_a_linear_rule_reads_the_columns_of_a_tensor():
    points = torch.tensor([[1.0, 0.25], [0.0, 2.0]], requires_grad=True)
    rules = [{"coefficients": [1, -1], "bias": 0.5, "positive_class": 1}]
    expected = torch.sigmoid(3 * torch.tensor([1.25, -1.5]))
    torch.testing.assert_close(rule_evidence(rules, points, [0, 1], temperature=3).exp()[:, 1], expected)


@pytest.mark.parametrize(
    ("rule", "classes", "message"),
    [
        ({"when": "label == 'a'", "then": "a"}, "ab", "reads the label column"),
        ({"when": "size > 1", "then": "c"}, "ab", "no class 'c'"),
        ({"when": "size > 1"}, "ab", "rule 1"),
        ({"when": "size > 1", "then": "a"}, "aA", "different names"),
    ],
)
def test_rules_that_do_not_fit_are_refused(rule, classes, message):
    with pytest.raises(InputError, match=message):
        rule_evidence([rule], {"size": [1, 2], "label": ["a", None]}, classes)


def test_the_teacher_is_the_belief_times_the_rules_and_passes_no_gradient():
    logits = torch.tensor([[0.2, 0.8]]).log().add(3).requires_grad_()
    teacher = teacher_log_probs(logits, torch.tensor([[0.75, 0.25]]).log(), strength=2)
    torch.testing.assert_close(teacher.exp(), torch.tensor([[9 / 13, 4 / 13]]))
    assert not teacher.requires_grad


@pytest.mark.parametrize("labels", [[-1, 2, -100, 0], [-1, -1, -1, -1]], ids=["some labels", "no labels"])
def test_the_loss_and_its_gradient_match_torchs_own_losses(labels):
    random = torch.Generator().manual_seed(0)
    logits, labels = torch.randn(4, 3, generator=random, requires_grad=True), torch.tensor(labels)
    evidence = torch.randn(4, 3, generator=random).log_softmax(1)
    teacher = functional.normalize(logits.detach().softmax(1) * evidence.exp() ** 1.5, p=1)
    expected = 0.4 * functional.kl_div(logits.log_softmax(1), teacher, reduction="batchmean")
    if (labeled := labels >= 0).any():
        expected = expected + 0.6 * functional.cross_entropy(logits[labeled], labels[labeled])
    loss = DistillationLoss(strength=1.5)(logits, labels, evidence, 0.4)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, logits), torch.autograd.grad(expected, logits))


def test_evidence_that_was_not_indexed_by_the_batch_is_refused():
    with pytest.raises(InputError, match="index the evidence"):
        teacher_log_probs(torch.zeros(1, 2), torch.zeros(100, 2))


def test_in_the_example_the_rules_help(capsys):
    runpy.run_path(str(ROOT / "examples/own_network.py"), run_name="__main__")
    alone, guided = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert guided > alone + 3

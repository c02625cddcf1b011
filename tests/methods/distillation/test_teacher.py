import math

import pytest
import torch
from torch.nn import functional

from lnt.methods.distillation import teacher


def column(*probabilities):
    return torch.tensor(probabilities).log()[:, None]


def test_the_teacher_is_student_times_rules_to_the_strength():
    # (0.8 * 0.25**2, 0.2 * 0.75**2) is proportional to (4, 9).
    taught = teacher.teacher_log_probs(column(0.8, 0.2), column(0.25, 0.75), strength=2)
    assert taught.exp().flatten().tolist() == pytest.approx([4 / 13, 9 / 13])


def test_no_gradient_flows_through_the_teacher():
    assert not teacher.teacher_log_probs(column(0.8, 0.2).requires_grad_(), column(0.25, 0.75), 1).requires_grad


def test_the_divergence_runs_from_teacher_to_student():
    loss = teacher.distill_loss(student=column(0.5, 0.5), teacher=column(0.25, 0.75))
    assert loss.item() == pytest.approx(0.25 * math.log(0.5) + 0.75 * math.log(1.5))


def test_the_weight_ramps_up_and_then_stays():
    assert [teacher.distill_weight(epoch, 0.6, 4) for epoch in (1, 2, 4, 9)] == pytest.approx([0.15, 0.3, 0.6, 0.6])
    assert teacher.distill_weight(1, 0.6, 0) == 0.6


def test_the_targets_give_the_gradient_of_the_mixed_loss():
    random = torch.Generator().manual_seed(0)
    logits, rules = torch.randn(2, 3, 7, generator=random)
    student, labels = logits.requires_grad_().log_softmax(0), torch.tensor([2, 0, 1])
    taught = teacher.teacher_log_probs(student, rules, 1.25)
    supervised = functional.nll_loss(student.T[:3], labels)
    loss = 0.35 * supervised + 0.65 * functional.kl_div(student.T, taught.T.exp(), reduction="batchmean")
    one_hot = functional.one_hot(labels).T
    ours = -(teacher.loss_targets(taught, one_hot, 0.65) * student).sum()
    assert torch.allclose(*(torch.autograd.grad(one, logits, retain_graph=True)[0] for one in (loss, ours)), atol=1e-7)
    assert torch.allclose(teacher.supervised_loss(student, one_hot), supervised)

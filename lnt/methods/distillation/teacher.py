"""The formulas of rule distillation. Tensors have shape (..., classes, rows)."""

from torch import Tensor


def teacher_log_probs(student: Tensor, rules: Tensor, strength: Tensor | float) -> Tensor:
    """Reweight the student's belief by the rules: t is proportional to p * q**strength.

    `student` and `rules` are log-probabilities, up to a constant for each row.
    """
    return (student.detach() + strength * rules).log_softmax(dim=-2)


def distill_weight(epoch: int, maximum: float, ramp_up_epochs: int) -> float:
    """The teacher's share of the loss. It starts low, since an untrained student makes a poor teacher."""
    return maximum * min(1.0, epoch / max(1, ramp_up_epochs))


def loss_targets(teacher: Tensor, labels: Tensor, weight: Tensor | float) -> Tensor:
    """Targets whose cross-entropy is (1 - weight) * supervised loss + weight * KL(teacher || student).

    The two differ by the teacher's entropy, which has no gradient. `teacher` holds log-probabilities for
    all rows, and `labels` is one-hot for the labeled rows, which come first.
    """
    labeled, rows = labels.shape[-1], teacher.shape[-1]
    targets = teacher.exp().mul(weight / rows)
    targets[..., :labeled].add_(labels * (1 - weight), alpha=1 / labeled)
    return targets


def supervised_loss(student: Tensor, labels: Tensor) -> Tensor:
    return -(labels * student[..., : labels.shape[-1]]).sum(dim=-2).mean(dim=-1)


def distill_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """KL(teacher || student), as a mean over rows."""
    return (teacher.exp() * (teacher - student)).sum(dim=-2).mean(dim=-1)

"""The teacher and the loss as plain torch pieces, for a network and a training loop of your own.

Tensors have shape (rows, classes), as in `torch.nn.functional.cross_entropy`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from warnings import warn

import torch
from pydantic import TypeAdapter
from torch import Tensor

from lnt.data.classes import Classes
from lnt.data.files.frames import as_frame
from lnt.data.loading import table_from_frame
from lnt.data.rows import read_rows
from lnt.data.schema import Schema
from lnt.errors import InputError
from lnt.methods.distillation import teacher
from lnt.rules.columns.binding import bind_rules
from lnt.rules.mistakes import check_rules
from lnt.spec.base import ClassName, Request, validate
from lnt.spec.distill import FIXED_DEFAULTS
from lnt.spec.files import with_rules
from lnt.spec.rules import BETWEEN_CLASSES, ClassRule, Rules


class _Arguments(Request):
    rules: Rules
    classes: list[ClassName]


def rule_evidence(
    rules: Any,
    rows: Any,
    classes: Sequence[str | int],
    *,
    temperature: float = FIXED_DEFAULTS["rule_temperature"],
    label: str = "label",
) -> Tensor:
    """The log-probabilities that the rules give together, uniform where all abstain. Compute it once, and index it.

    `rules` is a list, a path or a built-in set's name. `rows` is a frame, or an array or tensor whose columns
    the rules call x0, x1 and so on. `classes` is in the order of your logits. No rule may read the column `label`.
    """
    given = validate(TypeAdapter(_Arguments), with_rules({"rules": rules, "classes": list(classes)}, Path()))
    if between := [rule.name for rule in given.rules if isinstance(rule, ClassRule)]:
        raise InputError(
            f"rule {between[0]!r} is {BETWEEN_CLASSES}; here a row has one label, so give 'when' and 'then'"
        )
    named = Classes(given.classes)
    if len(named) < max(len(classes), 2):
        raise InputError(f"classes must be two or more different names, not {given.classes}")
    frame = as_frame(rows.numpy(force=True) if isinstance(rows, Tensor) else rows)
    profile = table_from_frame(frame).profile
    types = {name: column.type for name, column in profile.columns.items() if name != label}
    check_rules(given.rules, types)
    bound = bind_rules(given.rules, Schema(label, named, types, list(types), {"dataset": profile}))
    for warning in bound.warnings:
        warn(warning, stacklevel=2)
    typed = read_rows(frame, {name: types[name] for name in bound.columns}) if bound.columns else frame
    return torch.tensor(bound.apply(typed).evidence(temperature).T, dtype=torch.float32).log_softmax(dim=1)


def teacher_log_probs(logits: Tensor, evidence: Tensor, strength: float = FIXED_DEFAULTS["rule_strength"]) -> Tensor:
    """The teacher: the network's probabilities times the rules' to the power of `strength`. It has no gradient."""
    if logits.ndim != 2 or logits.shape != evidence.shape:
        raise InputError(
            f"logits and evidence must both have shape (rows, classes), not {tuple(logits.shape)} and "
            f"{tuple(evidence.shape)}; index the evidence by the rows of the batch"
        )
    return teacher.teacher_log_probs(logits.T, evidence.T, strength).T


class DistillationLoss(torch.nn.Module):
    """(1 - weight) * cross-entropy on the labeled rows + weight * KL(teacher || network) on all rows."""

    def __init__(self, strength: float = FIXED_DEFAULTS["rule_strength"]) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, logits: Tensor, labels: Tensor, evidence: Tensor, weight: float) -> Tensor:
        """`labels` holds each row's class index, or -1 if it has none. `distill_weight` gives a `weight`."""
        if labels.ndim != 1:
            raise InputError(
                f"labels must hold one class index for each row, and have shape {tuple(labels.shape)}; "
                "for several labels a row, use lnt.run or lnt.RuleClassifier"
            )
        teacher_belief = teacher_log_probs(logits, evidence, self.strength)
        student = logits.log_softmax(dim=1)
        labeled = labels >= 0
        # The divisor is at least 1, so that a batch with no labels adds 0 and not NaN.
        supervised = torch.nn.functional.nll_loss(student, labels.clamp(min=-1), ignore_index=-1, reduction="sum")
        supervised = supervised / labeled.sum().clamp(min=1)
        return (1 - weight) * supervised + weight * teacher.distill_loss(student.T, teacher_belief.T)

    def extra_repr(self) -> str:
        return f"strength={self.strength}"

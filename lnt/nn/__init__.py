"""Rules for a network and a training loop of your own: as its teacher, or as a layer inside it."""

from lnt.methods.distillation.teacher import distill_weight
from lnt.nn.constrained import Constrained, Violations
from lnt.nn.distillation import DistillationLoss, rule_evidence, teacher_log_probs
from lnt.nn.neurons import Neurons, Predicate

__all__ = [
    "Constrained",
    "DistillationLoss",
    "Neurons",
    "Predicate",
    "Violations",
    "distill_weight",
    "rule_evidence",
    "teacher_log_probs",
]

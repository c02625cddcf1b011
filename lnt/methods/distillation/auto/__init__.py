"""The automatic teacher: it learns how far to trust each rule, and chooses the rest on the labels."""

from lnt.methods.distillation.auto.fitting import fit

__all__ = ["fit"]

"""Evaluating a theory by exact weighted model counting."""

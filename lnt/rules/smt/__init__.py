"""Evaluating a theory with the SMT solver z3."""

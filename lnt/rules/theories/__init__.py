"""Logical theories: variables and constraints, in the form that the SMT solver and the model counter both take."""

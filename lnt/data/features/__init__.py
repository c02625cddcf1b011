"""Turning typed columns into the numbers that a model reads."""

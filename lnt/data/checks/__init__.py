"""Comparing the rows that a model is asked about with those that it was trained on."""

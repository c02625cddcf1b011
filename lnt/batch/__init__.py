"""Predicting for a whole file or query in little memory, and writing the answers."""

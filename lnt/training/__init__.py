"""Stacks of models, and the one loop that trains them."""

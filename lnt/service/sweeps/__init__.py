"""Many experiments at once: a grid of them, one again with changes, and two side by side."""

"""The automatic teacher: models that learn from the rules and a few labels, distilled into a small student."""

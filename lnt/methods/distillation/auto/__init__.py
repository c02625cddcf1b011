"""The automatic teacher: it learns how far to trust each rule, and chooses the rest on the labels."""

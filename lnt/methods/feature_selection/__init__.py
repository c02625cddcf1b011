"""Feature selection guided by rules: a selector learns from the labels and from a teacher over subsets of columns."""

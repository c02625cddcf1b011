"""The rule language: one grammar, one syntax tree, and its evaluators."""

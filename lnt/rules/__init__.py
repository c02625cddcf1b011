"""The rule language: its parser and syntax tree, and one folder for each way to evaluate a formula.

`columns` evaluates it on a table, and `logic` inside a neural network. `theories` turns it into constraints on
integers, which `smt` solves and `counting` computes probabilities of.
"""

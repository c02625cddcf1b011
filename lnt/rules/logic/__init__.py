"""Rules inside a neural network: where a rule's condition holds, it adds to the logits of its conclusion.

planning.py compiles rules in three steps, which need no torch. translation.py turns a syntax tree into a formula over
positions, implications.py decides which neurons each rule changes, and graph.py builds the circuit that computes how
true each condition is. network.py runs the result on tensors.
"""

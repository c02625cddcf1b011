"""Training many small networks at once, as a stack: their inputs, the optimiser and the training loop."""

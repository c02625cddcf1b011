"""The solver layer: a network learns to read symbols, such as digits, from labels that a theory derives from them."""

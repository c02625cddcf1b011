"""Task types: what a target is, which metric judges predictions of it, and which other figures describe them."""

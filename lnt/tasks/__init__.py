"""Task types: what a target is, which metric scores predictions of it, and which other figures describe them."""

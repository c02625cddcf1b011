"""Learning to read symbols from labels that only a logical theory ties to them."""

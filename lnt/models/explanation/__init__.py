"""Which columns, conditions and words moved a prediction, and by how much."""

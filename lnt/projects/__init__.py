"""Projects: the loop of labeling rows, writing rules and training, on a table that is kept in a store."""

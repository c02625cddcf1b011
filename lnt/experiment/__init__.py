"""The one experiment runner. It splits the rows, has a method fit them, scores the fits and builds the result."""

"""The type of each column, and reading its cells as that type."""

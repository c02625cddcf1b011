"""From the bytes of a file, or a table held in Python, to rows and columns."""

"""Reading rows and columns from each file format, and from data frames."""

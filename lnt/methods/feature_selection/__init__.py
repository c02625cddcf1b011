"""Feature selection guided by rules: a selector learns which columns to use, from labels and from a teacher."""

"""The fixed teacher: rules at the user's own weights, multiplied into the student at every step."""

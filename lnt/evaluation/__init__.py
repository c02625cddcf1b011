"""From predictions to the metrics document."""

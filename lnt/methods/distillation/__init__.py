"""Rule distillation: a student learns from labels, and from a teacher that reweights its predictions by rules."""

"""Rule distillation: a student learns from its labels, and from a teacher made of student x rules."""

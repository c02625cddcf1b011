"""The fixed teacher, which reweights the student's predictions by the rules, with the weights that the user gave."""

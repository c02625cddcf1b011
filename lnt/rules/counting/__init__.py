"""The exact probability that a theory holds, given a distribution for each variable (weighted model counting)."""

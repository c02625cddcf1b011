"""Compiling rules to a network without parameters, which nudges the neurons of another.

A rule is lowered to a formula over positions, oriented into pushes on neurons, and wired into a circuit. All that is
the plan, which needs no torch and finds every mistake. network.py runs it.
"""

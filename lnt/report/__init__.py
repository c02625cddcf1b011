"""Plots and HTML reports of results. They are made from result documents alone, and matplotlib loads only to draw."""

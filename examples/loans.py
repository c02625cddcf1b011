"""Writes the made-up tables that the manual uses into the current folder: loans.csv, test.csv and others.

A loan tends to default once debt passes half of income, or 0.7 of it for a home owner. Income alone says nothing.
"""

import numpy as np
import polars as pl


def loans(rows, seed):
    random = np.random.default_rng(seed)
    income = random.integers(200, 900, rows) * 100
    debt = (income * random.uniform(0, 1, rows)).round(-2).astype(int)
    home = random.choice(["own", "rent", "other"], rows)
    strain = debt / income - np.where(home == "own", 0.7, 0.5) + random.normal(0, 0.05, rows)
    label = np.where(strain > 0, "default", "repaid")
    return pl.DataFrame({"income": income, "debt": debt, "home": home, "label": label})


loans(2_000, seed=0).with_columns(pl.when(pl.int_range(2_000) < 24).then("label")).write_csv("loans.csv")
loans(1_000, seed=1).write_csv("test.csv")
loans(3, seed=2).drop("label").write_csv("new.csv")
loans(2_000, seed=3).drop("label").write_csv("unlabeled.csv")
print("Wrote loans.csv, with labels on 24 of its 2,000 rows, unlabeled.csv, test.csv and new.csv.")

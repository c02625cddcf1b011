"""Synthetic tasks whose true columns are known.

Tasks 1 to 6 are those of INVASE (Yoon, Jordon and van der Schaar, 2019). Task 7 is an exclusive or beside a linear
term, and task 8 has a product of two columns and a product of three.
"""

import numpy as np

PRODUCT, SQUARES, CURVES = [1, 2], [3, 4, 5, 6], [7, 8, 9, 10]
TRUE_COLUMNS = {
    task: [f"x{number}" for number in numbers]
    for task, numbers in {
        1: PRODUCT,
        2: SQUARES,
        3: CURVES,
        4: [*PRODUCT, *SQUARES, 11],
        5: [*PRODUCT, *CURVES, 11],
        6: [*SQUARES, *CURVES, 11],
        7: [1, 2, 3],
        8: [1, 2, 3, 4, 5],
    }.items()
}


def syn(task, rows, columns=11, seed=0):
    """Standard normal columns x1, x2, ... and a label that is 1 with probability 1 / (1 + exp(s))."""
    random = np.random.default_rng([task, rows, columns, seed])
    x = dict(enumerate(random.standard_normal((columns, rows)), start=1))
    product = x[1] * x[2]
    squares = sum(x[number] ** 2 for number in SQUARES) - 4
    curves = -10 * np.sin(0.2 * x[7]) + np.abs(x[8]) + x[9] + np.exp(-x[10]) - 2.4
    branches = [(product,) * 2, (squares,) * 2, (curves,) * 2, (product, squares), (product, curves), (squares, curves)]
    branches += [(3 * np.sign(product) + 1.5 * x[3],) * 2, (2 * product + 3 * x[3] * x[4] * x[5],) * 2]
    s = np.where(x[11] < 0, *branches[task - 1])
    label = (random.random(rows) < 1 / (1 + np.exp(s))).astype(np.int64)
    return {f"x{number}": values for number, values in x.items()} | {"label": label}

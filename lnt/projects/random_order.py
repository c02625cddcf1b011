"""The fixed random order of a project's rows.

Random rows are taken from its start, and the model never chooses from its first fifth. So the random rows stay a fair
sample of the table, however many hard rows the model has taken.
"""

from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.splits import Rows

RANDOM_SHARE = 0.2


@lru_cache(4)
def random_order(rows: int) -> tuple[Rows, NDArray[np.bool_]]:
    """The order, and whether each row is kept for random picks. Appended rows leave the others' order as it was."""
    places = np.random.default_rng(1_000).random(rows)
    return np.argsort(places), places < RANDOM_SHARE


def with_passed_rows_as_random(labels: pl.DataFrame, numbers: Rows) -> pl.DataFrame:
    """A searched row counts as random once the random picks have passed it, since they would have included it.

    Otherwise the random rows would lack whatever people search for. `numbers` are those of all the table's rows.
    """
    start = pl.DataFrame({"row": numbers[random_order(len(numbers))[0][: 2 * len(labels)]]})
    picked = pl.col("picked")
    # An imported random label may lie anywhere in the order. Before one of the project's own, most rows have labels.
    is_reached = (picked == "random") & (2 * picked.cum_count() > pl.int_range(pl.len()))
    in_order = start.join(labels, on="row", how="left", maintain_order="left")
    passed = in_order.filter(picked == "search", pl.int_range(pl.len()) < is_reached.arg_true().max())["row"]
    return labels.with_columns(
        picked=pl.when(pl.col("row").is_in(passed.implode())).then(pl.lit("random")).otherwise(picked)
    )

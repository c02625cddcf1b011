"""Detecting identifier columns, such as row numbers and order codes, which a model could only memorise."""

import re

import polars as pl

from lnt.data.columns import bulk
from lnt.data.columns.scripts import UNSPACED

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|(customer|client|user|patient|order|record|row|item)id)$|^id[\W_])|[a-z]I[dD]$"
)
_LIKE_AN_ID_NAME = re.compile(r"(?i)(^|[\W_])(key|idx|row|no|nr|number)\.?$|^(row.?)?index$|^unnamed|^column_1$|^#$")
_CODE = rf"^[\w\-#/.{{--{UNSPACED}]*\d[\w\-/.}}--{UNSPACED}]*$"
_FEWEST = 20
_FEWEST_IN_ORDER = 50
_DENSE = 0.8
_FEWEST_EXPECTED_PAIRS = 7
"""If chance would give this many pairs of equal values, then having none suggests an identifier."""


def is_identifier(values: pl.Series, distinct: int, mistyped: bool) -> bool:
    """`values` are text or whole numbers. A few may be missing or repeated, as where a row was pasted twice.

    A column is `mistyped` if it is text only because of a stray cell among numbers or dates.
    """
    present = bulk.present(values)
    nearly_all_differ = distinct >= 0.9 * len(present)
    if _ID_NAME.search(values.name):
        # An id that many rows share, such as a shop's, is a category.
        return distinct >= max(_FEWEST, len(present) / 10) or (nearly_all_differ and distinct > 2)
    if distinct < _FEWEST or not nearly_all_differ:
        return False
    if _LIKE_AN_ID_NAME.search(values.name):
        return True
    if values.dtype == pl.String:
        return not mistyped and present.str.contains(_CODE).sum() >= 0.95 * len(present)
    return _are_row_numbers(present, distinct)


def _are_row_numbers(present: pl.Series, distinct: int) -> bool:
    """Whether whole numbers repeat too seldom to be measurements, and either fill their range or are sorted."""
    numbers = present.to_numpy().clip(-1e300, 1e300)
    span = numbers.max() - numbers.min() + 1
    # Measurements in so narrow a range would have repeats, as in the birthday problem.
    pairs = len(present) ** 2 / 2 / span
    never_collide = (
        pairs >= _FEWEST_EXPECTED_PAIRS
        and len(present) - distinct <= pairs / 5
        and (distinct == len(present) or pairs > 50)
    )
    # Row numbers that are shuffled and have wide gaps tell nothing of the label, so keeping them costs little.
    return never_collide and (distinct >= _DENSE * span or _is_monotonic(present))


def runs_in_order(values: pl.Series, distinct: int) -> bool:
    """Whole numbers that rise or fall down the table: row numbers with gaps, or a measurement that it was sorted by."""
    if values.dtype != pl.Float64 or distinct < max(_FEWEST_IN_ORDER, 0.9 * (len(values) - values.null_count())):
        return False
    return _is_monotonic(bulk.present(values))


def _is_monotonic(numbers: pl.Series) -> bool:
    distinct = numbers.unique(maintain_order=True)
    return distinct.is_sorted() or distinct.is_sorted(descending=True)

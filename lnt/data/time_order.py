"""Finding the column that orders the rows in time, and warning where folds by time limit the evaluation."""

import re
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.schema import Schema
from lnt.data.splits import OUTER_FOLDS, Fold, Observations, Rows, Times, time_folds
from lnt.errors import InputError
from lnt.spec.data import TableData

Data = TypeVar("Data", bound=Observations)

_SHUFFLES, _NEIGHBOURS = 2_000, 3
_MOST_TESTED_ROWS, _RUN_OF_ROWS = 3_000, 100
_DATE_OF_BIRTH = re.compile(r"birth|(?<![a-z])(?:born|dob)(?![a-z])", re.IGNORECASE)
"""People of the same age often share a label, which says nothing of the order in which their rows arrived."""


def order_in_time(data: Data, source: TableData, schema: Schema, read: Callable[[str], pl.Series]) -> Data:
    """The data with the time of each row, if `source` names a column or one is detected. `read` gives any column."""
    if source.time is False:
        return data
    column = source.time or _detected_column(data, schema, read)
    if column is None:
        return data
    ordered = replace(data, times=_ranks(read(column)), time_column=column)
    split, warnings = data.first_split, list(data.warnings)
    folds = time_folds(ordered, split.labeled, OUTER_FOLDS)
    if not folds and not len(split.test):
        if source.time is None:
            return data
        raise InputError(
            f"data.time: too few labeled rows have different values of {column!r} to train on some and evaluate on "
            "later ones; label rows from more times, or give a later test table",
            ("data", "time"),
        )
    if source.time is None:
        warnings.append(
            f"Rows that are close in {column!r} share labels more often than chance allows, so random folds would "
            "flatter the model. Folds are therefore blocks of time, evaluated with models that trained on earlier "
            "rows. Set data.time to false if that column does not order the rows."
        )
    if not len(split.test):
        warnings += _fold_warnings(ordered, folds, schema)
    too_early = {role: _not_later(ordered, getattr(split, role)) for role in ("validation", "test")}
    # A user who named the column is promised a verdict on later rows. One who did not may have meant to test on these.
    if source.time and too_early["test"].any():
        leaked, reasons = too_early.pop("test"), ["are not later than the labeled rows"]
        if data.repeated is not None:
            leaked, reasons = leaked | data.repeated, [*reasons, data.repeated_because]
        ordered = replace(ordered, repeated=leaked, repeated_because=", or ".join(reasons))
    warnings += [
        f"By {column!r}, {early.sum():,} of {len(early):,} {role} rows are not later than the labeled training rows, "
        f"so their figures may be better than future ones. Give a later {role} table, or leave it out."
        for role, early in too_early.items()
        if early.any()
    ]
    return replace(ordered, warnings=warnings)


def _ranks(column: pl.Series) -> Times:
    return column.rank("dense").cast(pl.Float64).fill_null(np.inf).to_numpy()


def _not_later(data: Observations, rows: Rows) -> NDArray[np.bool_]:
    """Which rows have no time, or are earlier than some labeled row. The last labeled time itself counts as later."""
    assert data.times is not None
    before = data.times[np.setdiff1d(data.first_split.known, rows)]
    return np.isinf(data.times[rows]) | (data.times[rows] < before[np.isfinite(before)].max(initial=0))


def _fold_warnings(data: Observations, folds: list[Fold], schema: Schema) -> list[str]:
    assert data.times is not None
    labeled, warnings = data.first_split.labeled, []
    if undated := np.isinf(data.times[labeled]).sum():
        warnings.append(
            f"Column {data.time_column!r} is empty in {undated:,} of the labeled rows. Those train the final model, "
            "and take no part in evaluating it."
        )
    evaluated = data.classes_among(np.concatenate([fold.held_out for fold in folds]))
    unseen = [
        np.setdiff1d(data.classes_among(fold.held_out), data.classes_among(fold.training(labeled))) for fold in folds
    ]
    for problem, codes in {
        "no label before a block of time in which it is evaluated, so its figures understate the final model": unseen,
        "labels only among the earliest rows, so it is never evaluated": [
            np.setdiff1d(data.classes_among(labeled), evaluated)
        ],
    }.items():
        warnings += [
            f"Class {schema.classes.names[code]!r} has {problem}." for code in np.unique(np.concatenate(codes))
        ]
    return warnings


def _detected_column(data: Observations, schema: Schema, read: Callable[[str], pl.Series]) -> str | None:
    """The date column along which labels are most alike, if any has them more alike than chance allows."""
    # The rows of one group share folds already, so their being alike is no reason to order the rows.
    labeled = data.first_split.labeled
    rows = np.random.default_rng(0).permutation(labeled[np.unique(data.groups[labeled], return_index=True)[1]])
    excess = {}
    for name, type in schema.types.items():
        if type == "date" and not _DATE_OF_BIRTH.search(name) and schema.is_readable(name):
            times = _ranks(read(name))[rows]
            # Ties keep the shuffled order, because a file may be sorted by label within each day.
            in_order = rows[np.argsort(times, kind="stable")][: np.isfinite(times).sum()]
            excess[name] = excess_agreement(data.labels[in_order])
    return max((name for name in excess if excess[name]), key=excess.__getitem__, default=None)


def excess_agreement(labels: NDArray[np.int64]) -> float:
    """How much more often labels equal their next few neighbours than shuffled labels do, or 0 if luck explains it.

    This is a permutation test. Labels in a random order pass it once in 1,000 times.
    """
    if len(labels) <= _NEIGHBOURS:
        return 0.0
    labels = labels[np.arange(len(labels)) // _RUN_OF_ROWS % ceil(len(labels) / _MOST_TESTED_ROWS) == 0]

    def agreement(order: NDArray[np.int64]) -> float:
        return sum(np.count_nonzero(order[lag:] == order[:-lag]) for lag in range(1, _NEIGHBOURS + 1)) / len(order)

    observed, random, shuffled, as_alike = agreement(labels), np.random.default_rng(0), [], 0
    for _ in range(_SHUFFLES):
        shuffled.append(agreement(random.permutation(labels)))
        as_alike += shuffled[-1] >= observed
        if as_alike > 1:
            return 0.0
    return float(observed - np.mean(shuffled)) / _NEIGHBOURS

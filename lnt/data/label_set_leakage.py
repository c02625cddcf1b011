"""Detecting label leakage where a row can have several labels.

Most sets of labels are rare, so any column would seem to tell them apart. Each class is checked against its absence.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.classes import Classes
from lnt.data.label_cells import is_list, names_in
from lnt.data.label_sets import encode_label_sets, label_sets_of
from lnt.data.leakage import check_classes
from lnt.data.table import Table
from lnt.errors import InputError
from lnt.spec.data import LabelChecks, Leak, TableData

_PAIRS = 25_000
"""The most pairs of a class and a column to compare. In a wide table, the commonest classes are checked."""
_COMPARED_ROWS, _FEWEST_ROWS, _NEARLY_ALL = 100, 4, 0.95
_ANY_SEPARATOR = re.compile(r"[;,/+&\n]")


def with_label_checks(table: Table, data: TableData) -> Table:
    """The table, with a profile that knows which columns would leak these labels."""
    if not data.multi_label:
        return table.with_label(data.label)
    # The check of the request reports labels that cannot be read.
    with suppress(InputError):
        if data.label_key not in table.profile.as_label and (sets := label_sets_of(data, {"": table.profile}, [])):
            checks = table.profile.as_label | {data.label_key: _checks(table, sets.read(table), data)}
            return replace(table, profile=table.profile.model_copy(update={"as_label": checks}))
    return table


def _checks(table: Table, labels: pl.Series, data: TableData) -> LabelChecks:
    counts = Counter(name for cell in labels.drop_nulls().unique() for name in names_in(cell))
    if not (classes := Classes(name for name, _ in counts.most_common())):
        return LabelChecks()
    codes, sets = encode_label_sets(labels, classes)
    checked = classes.names[: max(_PAIRS // table.frame.width, 1)]
    applies = (
        pl.Series(name, sets[codes, code]).cast(pl.String).set(labels.is_null(), None)
        for code, name in enumerate(checked)
    )
    by_class = list(check_classes(applies, table.frame, table.written, table.profile.columns))
    found = [
        (column, leak.model_copy(update={"how": f"{leak.how}, for the class {name!r} against its absence"}))
        for name, checks in zip(checked, by_class, strict=True)
        for column, leak in checks.giveaways.items()
    ]
    leaks = dict(sorted(found, key=lambda pair: pair[1].certain))
    rows = np.flatnonzero((codes >= 0) & sets[codes].any(axis=1))[:_COMPARED_ROWS]
    for column in table.frame[rows].select(pl.col(pl.String)) if len(rows) >= _FEWEST_ROWS else []:
        if column.name not in data.label_sources and _names_the_labels(column, sets[codes[rows]], classes):
            leaks[column.name] = Leak(how="names the labels", certain=True)
    return LabelChecks(giveaways=leaks, few_values=by_class[0].few_values)


def _names_the_labels(column: pl.Series, labels: NDArray[np.bool_], classes: Classes) -> bool:
    spelled = pl.Series([cell if is_list(cell) else _ANY_SEPARATOR.sub("|", cell) for cell in column.fill_null("")])
    codes, sets = encode_label_sets(spelled, classes)
    return bool((sets[codes] == labels).all(axis=1).mean() >= _NEARLY_ALL)

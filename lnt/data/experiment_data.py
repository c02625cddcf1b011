"""All rows of an experiment in one frame, and the part that each row plays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data import toy
from lnt.data.classes import UNLABELED, labels_in
from lnt.data.columns import cells
from lnt.data.duplicates import Repeats
from lnt.data.schema import Schema
from lnt.data.table import Table, conform
from lnt.spec.data import Data, TableData, ToyData

Rows = NDArray[np.int64]
"""Positions in a task's frame."""


@dataclass(frozen=True)
class Split:
    labeled: Rows
    unlabeled: Rows
    validation: Rows
    test: Rows

    @property
    def known(self) -> Rows:
        """The labeled rows that training and choosing may use."""
        return np.concatenate([self.labeled, self.validation])


@dataclass(frozen=True)
class ExperimentData:
    schema: Schema
    frame: pl.DataFrame
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    """Rows with the same number here always share a split."""
    splits: Mapping[int, Split]
    """By seed. The user's tables give every seed the same split, and the toy task gives each its own rows."""
    reference: pl.DataFrame
    """The rows that features are fitted on."""
    training_rows: int | None = None
    """The height of the user's training table, which comes first."""
    warnings: list[str] = field(default_factory=list)
    repeated: NDArray[np.bool_] | None = None
    """Which test rows are copies of a labeled row, or share a group with one. None if none are."""

    def origin(self, row: int) -> dict[str, Any]:
        """The `table` that a training or validation row came from, and its `row` there."""
        if self.training_rows is None or row < self.training_rows:
            return {"table": "dataset", "row": row}
        return {"table": "validation", "row": row - self.training_rows}

    @cached_property
    def open_rows(self) -> Rows:
        """The training and validation rows of every seed."""
        is_open = np.zeros(self.frame.height, bool)
        for split in self.splits.values():
            is_open[split.known] = is_open[split.unlabeled] = True
        return np.flatnonzero(is_open)


def load_data(
    source: Data, schema: Schema, tables: Mapping[str, Table], seeds: Sequence[int], columns: Iterable[str] = ()
) -> ExperimentData:
    """Gather the features, and any other `columns` that rules read."""
    if isinstance(source, ToyData):
        return _toy_data(source, schema, seeds)
    return _table_data(source, schema, tables, seeds, columns)


def _toy_data(source: ToyData, schema: Schema, seeds: Sequence[int]) -> ExperimentData:
    sizes = [source.labeled, source.unlabeled, source.validation, source.test]
    # Each part has a stream of its own, so that changing one size leaves the other parts as they were.
    points = np.concatenate([
        toy.draw(size, source.positive_share, np.random.default_rng([seed, part]))
        for seed in seeds
        for part, size in enumerate(sizes)
    ])  # fmt: skip
    labels = toy.true_labels(points)
    rows = np.arange(len(points))
    splits = {
        seed: Split(*np.split(own, np.cumsum(sizes[:-1])))
        for seed, own in zip(seeds, np.split(rows, len(seeds)), strict=True)
    }
    for split in splits.values():
        labels[split.unlabeled] = UNLABELED
    frame, reference = (pl.DataFrame(part, schema=schema.features, orient="row") for part in (points, toy.grid()))
    return ExperimentData(schema, frame, labels, rows, splits, reference)


def _table_data(
    source: TableData, schema: Schema, tables: Mapping[str, Table], seeds: Sequence[int], columns: Iterable[str]
) -> ExperimentData:
    parts = {role: tables[reference] for role, reference in source.references.items()}
    types = {name: schema.types[name] for name in (*schema.features, *columns)}
    usual = {role: [] if role == "dataset" else schema.notation for role in parts}
    frame = pl.concat([conform(part.columns(types), types, usual[role]) for role, part in parts.items()])
    labels = np.concatenate([_labels(part, schema) for part in parts.values()])
    roles = np.repeat(list(parts), [part.frame.height for part in parts.values()])
    training = roles == "dataset"
    given = labels.copy()
    groups, height = _groups(source.group, parts.values()), int(training.sum())
    if source.labeled:
        turns = in_turns(np.flatnonzero(training & (labels != UNLABELED)), labels)
        labels[_spanning_groups(turns, groups)[source.labeled :]] = UNLABELED
    labeled = labels != UNLABELED
    split = Split(
        labeled=np.flatnonzero(training & labeled),
        unlabeled=np.flatnonzero((roles != "test") & ~labeled),
        validation=np.flatnonzero((roles == "validation") & labeled),
        test=np.flatnonzero((roles == "test") & labeled),
    )
    warnings = [
        f"data.labeled leaves class {schema.classes.names[lost]!r} no labeled row, so only rules can teach it."
        for lost in np.setdiff1d(given[training & (given != UNLABELED)], labels[split.known])
    ]
    data = ExperimentData(
        schema, frame, labels, groups, dict.fromkeys(seeds, split), frame.head(height), height, warnings
    )
    return _minding_copies(data, split)


def _minding_copies(data: ExperimentData, split: Split) -> ExperimentData:
    """The task, arranged so that no row is judged by a model that has learnt a copy of it, or else marked."""
    repeats, warnings = Repeats(data.frame[data.schema.features]), list(data.warnings)
    groups = repeats.joined(data.groups, split.known)
    repeated = repeats.of(split.known, split.test, split.unlabeled) | np.isin(groups[split.test], groups[split.known])
    if (copies := repeats.of(split.labeled, split.validation, split.unlabeled)).any():
        warnings.append(f"{copies.sum():,} validation rows are copies of a labeled training row, and are left out.")
        split = replace(split, validation=split.validation[~copies])
    if (taught := repeats.of(split.unlabeled, split.test).sum()) > len(split.test) / 4:
        warnings.append(
            f"{taught:,} of {len(split.test):,} test rows are also unlabeled training rows, "
            "on which the model may do better than on new ones."
        )
    splits = dict.fromkeys(data.splits, split)
    return replace(data, groups=groups, splits=splits, warnings=warnings, repeated=repeated if repeated.any() else None)


def in_turns(rows: Rows, labels: NDArray[np.int64]) -> Rows:
    """In a fixed, shuffled order in which every start has each class, at about its share."""
    rows = np.random.default_rng(0).permutation(rows)
    turns = pl.DataFrame({"label": labels[rows]}).select((pl.int_range(pl.len()) / pl.len()).over("label"))
    return rows[np.argsort(turns.to_series().to_numpy(), kind="stable")]


def _spanning_groups(rows: Rows, groups: NDArray[np.int64]) -> Rows:
    """With a row from each of the first three groups in front: one to train on, and two to hold out."""
    firsts = np.sort(np.unique(groups[rows], return_index=True)[1])[:3]
    return np.concatenate([rows[firsts], np.delete(rows, firsts)])


def _labels(table: Table, schema: Schema) -> NDArray[np.int64]:
    name = table.profile.label(schema.label)
    return schema.classes.encode(labels_in(table.column(name, "category"), table.profile.columns[name].type))


def _groups(name: str | None, tables: Iterable[Table]) -> NDArray[np.int64]:
    """A number for each group. A row that names no group is a group of its own."""
    names = pl.concat([
        cells.parse(table.column(name, "category"), "category")
        if name is not None and name in table.frame
        else pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
        for table in tables
    ])  # fmt: skip
    rows = names.alias("group").to_frame().with_row_index("row")
    first = pl.when(pl.col("group").is_null()).then("row").otherwise(pl.col("row").min().over("group"))
    return rows.select(first).to_series().to_numpy().astype(np.int64)

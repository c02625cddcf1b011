"""All rows of an experiment in one frame, and the part that each row plays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data import toy
from lnt.data.categories import KnownCategories
from lnt.data.checks.statistics import TrainingStatistics
from lnt.data.classes import UNLABELED, UNSEEN, labels_in
from lnt.data.columns import cells
from lnt.data.duplicates import guard_against_copies
from lnt.data.features.featurizer import FeatureOptions, Featurizer
from lnt.data.label_cells import joined
from lnt.data.label_sets import encode_label_sets
from lnt.data.labels import table_title
from lnt.data.rows import read_rows
from lnt.data.schema import Schema
from lnt.data.splits import Observations, Rows, Split
from lnt.data.table import Table
from lnt.data.time_order import order_in_time
from lnt.errors import located
from lnt.spec.data import Data, TableData, ToyData

_SAMPLE_ROWS = 1_000


@dataclass(frozen=True, kw_only=True)
class ExperimentData(Observations):
    schema: Schema
    frame: pl.DataFrame
    reference: pl.DataFrame
    """The rows that features are fitted on."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """The user's tables by their field in `data`, in the order of their rows here. The toy task has none."""

    def fit_featurizer(self, options: FeatureOptions) -> Featurizer:
        types = {name: self.schema.types[name] for name in self.schema.features}
        return Featurizer.fit(self.reference, types, options, self.schema.notation)

    @cached_property
    def statistics(self) -> TrainingStatistics:
        return TrainingStatistics.of(self.reference, {name: self.schema.types[name] for name in self.reference.columns})

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Some of the training rows, in a random order."""
        height = self.reference.height
        return self.reference[np.random.default_rng(0).choice(height, min(height, _SAMPLE_ROWS), replace=False)]

    @cached_property
    def label_names(self) -> list[str]:
        """What each code in `labels` stands for, such as `spam` or `card|fraud`."""
        names = self.schema.classes.names
        return names if self.label_sets is None else [joined(compress(names, each)) for each in self.label_sets]

    def coded(self, *answers: NDArray[np.int64]) -> tuple[list[str], list[NDArray[np.int64]]]:
        """Answers in the form of predictions as one code for each row, and the codes' names. A negative one stays."""
        if self.label_sets is None:
            return self.label_names, list(answers)
        together = np.hstack(answers)
        # Eight classes to a byte are far quicker to sort.
        packed = np.ascontiguousarray(np.packbits(together > 0, axis=0).T)
        _, firsts, codes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        names = [joined(compress(self.schema.classes.names, each)) for each in together[:, firsts].T > 0]
        return names, np.split(np.where(together[0] < 0, together[0], codes), len(answers))

    def targets(self, rows: Rows) -> NDArray[np.float32]:
        """The labels of these rows, one-hot in shape (rows, outcomes)."""
        return self.schema.space.one_hot(self.answers(rows))

    def with_columns(self, names: Iterable[str]) -> pl.DataFrame:
        """`frame`, with any of these columns that neither the model nor a rule reads."""
        missing = [name for name in names if name not in self.frame]
        return self.frame.hstack(_read_columns(self.tables, self.schema, missing)) if missing else self.frame

    def origin(self, row: int) -> dict[str, Any]:
        """The `table` that a training or validation row came from, its `row` in that file, and its `identifier`."""
        for role, table in self.tables.items():
            if row < table.frame.height:
                return {"table": role, **table.identify(row)}
            row -= table.frame.height
        return {"table": "dataset", "row": row}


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
        seed: Split(*np.split(part, np.cumsum(sizes[:-1])))
        for seed, part in zip(seeds, np.split(rows, len(seeds)), strict=True)
    }
    for split in splits.values():
        labels[split.unlabeled] = UNLABELED
    frame, reference = (pl.DataFrame(part, schema=schema.features, orient="row") for part in (points, toy.grid()))
    return ExperimentData(schema=schema, frame=frame, reference=reference, labels=labels, groups=rows, splits=splits)


def _table_data(
    source: TableData, schema: Schema, tables: Mapping[str, Table], seeds: Sequence[int], columns: Iterable[str]
) -> ExperimentData:
    parts = {role: tables[reference] for role, reference in source.references.items()}
    frame = _read_columns(parts, schema, [*schema.features, *columns])
    labels, label_sets = _labels(parts, schema)
    roles = np.repeat(list(parts), [part.frame.height for part in parts.values()])
    training = roles == "dataset"
    given = np.flatnonzero(training & (labels != UNLABELED))
    all_labels = Observations(labels=labels.copy(), label_sets=label_sets, groups=labels, splits={})
    groups, height = _groups(source.group, parts.values()), int(training.sum())
    if source.labeled:
        # Most sets of labels are rare, so a sample with a row of each would be far from typical.
        order = stratified_order(given, labels if label_sets is None else np.zeros_like(labels))
        labels[_spanning_groups(order, groups)[source.labeled :]] = UNLABELED
    labeled = labels != UNLABELED
    split = Split(
        labeled=np.flatnonzero(training & labeled),
        unlabeled=np.flatnonzero((roles != "test") & ~labeled),
        validation=np.flatnonzero((roles == "validation") & labeled),
        test=np.flatnonzero((roles == "test") & labeled),
    )
    warnings = [
        f"data.labeled leaves class {schema.classes.names[lost]!r} no labeled row, so only rules can teach it."
        for lost in np.setdiff1d(all_labels.classes_among(given), all_labels.classes_among(split.known))
    ]
    chosen = np.zeros(len(labels), bool)
    if source.chosen:
        chosen[:height] = parts["dataset"].frame[source.chosen].is_not_null().to_numpy() & labeled[:height]
    data = ExperimentData(
        chosen=chosen if chosen.any() else None,
        schema=schema,
        frame=frame,
        reference=frame.head(height),
        tables=parts,
        labels=labels,
        label_sets=label_sets,
        groups=groups,
        splits=dict.fromkeys(seeds, split),
        warnings=[*schema.warnings, *warnings],
    )
    data = guard_against_copies(data, frame[schema.features], split.known)
    return order_in_time(data, source, schema, lambda name: data.with_columns([name])[name])


def _read_columns(tables: Mapping[str, Table], schema: Schema, names: Iterable[str]) -> pl.DataFrame:
    types, (training, *others) = {name: schema.types[name] for name in names}, tables.values()
    first = training.typed(types)
    if not others:
        return first
    later = pl.concat(read_rows(table.new_rows(types), types, schema.notation, schema.optional) for table in others)
    # The other tables are read as the trained model will read new rows.
    categories = (name for name in types if types[name] == "category")
    return pl.concat([first, later.with_columns(KnownCategories.of(first[c]).respell(later[c]) for c in categories)])


def stratified_order(rows: Rows, labels: NDArray[np.int64]) -> Rows:
    """The rows in a fixed, shuffled order, such that any first part of them has each class at about its share."""
    rows = np.random.default_rng(0).permutation(rows)
    turns = pl.DataFrame({"label": labels[rows]}).select((pl.int_range(pl.len()) / pl.len()).over("label"))
    return rows[np.argsort(turns.to_series().to_numpy(), kind="stable")]


def _spanning_groups(rows: Rows, groups: NDArray[np.int64]) -> Rows:
    """Move a row of each of the first three groups to the front, so that one can train while two are held out."""
    firsts = np.sort(np.unique(groups[rows], return_index=True)[1])[:3]
    return np.concatenate([rows[firsts], np.delete(rows, firsts)])


def _labels(tables: Mapping[str, Table], schema: Schema) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
    """The `labels` and the `label_sets` of all rows."""
    if not schema.label_sets:
        return np.concatenate([_classes(table, schema) for table in tables.values()]), None
    written = []
    for role, table in tables.items():
        with located("data", role, subject=table_title(role)):
            written.append(schema.label_sets.read(table).alias("label"))
    return encode_label_sets(pl.concat(written), schema.classes)


def _classes(table: Table, schema: Schema) -> NDArray[np.int64]:
    name = table.profile.label(schema.label)
    if name not in table.frame:
        return np.full(table.frame.height, UNLABELED)
    written = table.column(name, "category")
    labels = schema.classes.encode(written)
    # Among numbers, a word such as `NA` marks an unlabeled row unless it is declared as a class.
    is_mark = labels_in(written, table.profile.columns[name].type).is_null().to_numpy()
    return np.where(is_mark & (labels == UNSEEN), UNLABELED, labels)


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

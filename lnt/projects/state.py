"""A project as it stands: its definition, its table, and the labels that its edits leave."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from lnt.data.classes import UNLABELED, Classes
from lnt.data.columns import cells
from lnt.data.label_sets import encode_label_sets
from lnt.data.schema import Schema
from lnt.data.splits import Observations, Rows
from lnt.evaluation.predictions import Codes
from lnt.projects.random_order import with_passed_rows_as_random
from lnt.projects.tables import ProjectTable, codes_of, load_table
from lnt.rules.columns.binding import bind_rules
from lnt.rules.columns.firings import Firings
from lnt.spec.projects import CHOSEN, LabelRecord
from lnt.store import Store, project_labels, projects
from lnt.store.project_definition import Definition
from lnt.store.projects import StoredProject

_EDITS = pl.Schema(
    {
        "row": pl.Int64(),
        "code": pl.String(),
        "picked": pl.String(),
        "labeled_by": pl.String(),
        "labeled_at": pl.Float64(),
    }
)


@dataclass(frozen=True, eq=False)
class State:
    stored: StoredProject
    table: ProjectTable
    labels: pl.DataFrame
    """A line for each labeled row, in the order in which the rows got their first label.

    It has the columns of an edit, and `reviewed`, which says whether someone gave the row a label a second time.
    """

    @classmethod
    def load(cls, store: Store, id: str) -> Self:
        # The edits are read first, so that the definition has every class and row that they name.
        edits = pl.DataFrame(project_labels.standing_edits(store, id), _EDITS, orient="row")
        stored = projects.get(store, id)
        table = load_table(store, stored.definition)
        # A file is often sorted by class, and the learning curve needs its first labels to be typical.
        at = np.random.default_rng(0).permutation(table.uploaded_positions)
        uploaded = pl.DataFrame(
            {"row": table.numbers[at], "code": codes_of(table.uploaded.gather(at), stored.definition.classes)}
        ).with_columns(picked=pl.lit("upload"))
        labels = (
            pl.concat([uploaded, edits], how="diagonal")
            .group_by("row", maintain_order=True)
            .agg(
                pl.col("code", "labeled_by", "labeled_at").last(),
                # A corrected label from the upload is still one whose row came with the upload.
                picked=pl.when((pl.col("picked").first() == "upload") & ~pl.col("code").has_nulls())
                .then(pl.col("picked").first())
                .otherwise(pl.col("picked").last()),
                reviewed=pl.col("code").count() > 1,
            )
        )
        return cls(stored, table, with_passed_rows_as_random(labels.drop_nulls("code"), table.numbers))

    @property
    def definition(self) -> Definition:
        return self.stored.definition

    @cached_property
    def schema(self) -> Schema:
        return self.table.schema(self.definition)

    @cached_property
    def labeled(self) -> Rows:
        """The positions of the labeled rows."""
        return self.table.positions(self.labels["row"].to_numpy())

    @cached_property
    def observations(self) -> Observations:
        """The label at every position of the table, in the form that an experiment has."""
        classes, stored = self.definition.classes, self.labels["code"]
        codes, sets = np.full(len(self.table.numbers), UNLABELED), None
        if classes.multi_label:
            codes[self.labeled], sets = encode_label_sets(stored, Classes(map(str, range(len(classes.names)))))
        else:
            codes[self.labeled] = stored.cast(pl.Int64).to_numpy()
        return Observations(labels=codes, label_sets=sets, groups=codes, splits={})

    @property
    def codes(self) -> Codes:
        """A number for the label at every position, which is negative where there is none."""
        return self.observations.labels

    @cached_property
    def members(self) -> NDArray[np.bool_]:
        """Which classes each of `codes` stands for, in shape (codes, classes)."""
        sets = self.observations.label_sets
        return np.eye(len(self.definition.classes.names), dtype=bool) if sets is None else sets

    @cached_property
    def is_chosen(self) -> NDArray[np.bool_]:
        """For each of `labeled`, whether it may only train."""
        return self.labels["picked"].is_in(CHOSEN).to_numpy()

    @property
    def firings(self) -> Firings:
        """The project's rules on every position of the table."""
        return _firings(self)

    def count_by_class(self, positions: Rows) -> dict[str, int]:
        names, codes = self.definition.classes.names, self.codes[positions]
        counts = np.bincount(codes[codes >= 0], minlength=len(self.members)) @ self.members
        return dict(zip(names, counts.tolist(), strict=True))

    def records(self, positions: Rows) -> list[LabelRecord]:
        """The label of each of these rows, if it has one, with the user's identifier."""
        table, classes = self.table.table, self.definition.classes
        found = pl.DataFrame({"row": self.table.numbers[positions]}).join(
            self.labels, on="row", how="left", maintain_order="left"
        )
        name = table.profile.identifier
        identifiers = cells.as_written(table.column(name, "category")[positions]) if name else [None] * len(positions)
        return [
            LabelRecord(
                **label,
                label=None if label["code"] is None else classes.label(label["code"]),
                identifier={name: identifier} if name and identifier else {},
            )
            for label, identifier in zip(found.iter_rows(named=True), identifiers, strict=True)
        ]


@cached(LRUCache(4), key=lambda state: state.definition.model_dump_json(include={"parts", "data", "classes", "rules"}))
def _firings(state: State) -> Firings:
    rules, types = bind_rules(state.definition.rules, state.schema), state.schema.types
    # A frame needs a column to have a height, even if no rule reads one.
    return rules.apply(
        state.table.table.typed({name: types[name] for name in rules.columns or state.schema.features[:1]})
    )

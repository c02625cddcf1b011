"""Where the model and the rules disagree most, described in the rule language."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData
from lnt.data.splits import Rows
from lnt.evaluation.predictions import Codes
from lnt.rules import writing
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.columns.firings import ABSTAINS
from lnt.rules.parsing import parse
from lnt.spec.metrics import Region

_MOST_ROWS, _MOST_COLUMNS, _MOST_REGIONS, _MOST_CONDITIONS = 4_000, 40, 3, 3
_LEAST_SCORE = 4.0
"""The least excess of disagreement, in standard errors. It is high because hundreds of regions are tried."""


class RegionFinder:
    """Simple conditions on a sample of rows, evaluated once for all experiments on those rows."""

    def __init__(self, data: ExperimentData, rows: Rows) -> None:
        self.sample = np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)
        """Positions in `rows`."""
        frame, schema = data.frame[rows[self.sample]], data.schema
        self._conditions = [
            condition
            for name in schema.features[:_MOST_COLUMNS]
            for condition in _conditions(frame[name], schema.types[name])
        ]
        compiler = ColumnCompiler(schema)
        conditions = [compiler.expect(parse(when), "condition") for when in self._conditions]
        self._holds = (truth_values(conditions, frame) == 1).astype(np.float32)

    def regions(self, names: list[str], labels: Codes, model: Codes, rules: Codes) -> list[Region]:
        """For the sampled rows, the labels and what the model and the rules predict, as positions in `names`."""
        fired = rules != ABSTAINS
        differ, regions = fired & (model != rules), list[Region]()
        left = fired.copy()
        while self._conditions and len(regions) < _MOST_REGIONS and 0 < differ[left].sum() < left.sum():
            used = self._densest(left, differ)
            if not used:
                break
            inside = fired & self._holds[used].all(axis=0)
            contested = inside & differ
            regions.append(
                Region(
                    when=" and ".join(self._conditions[index] for index in used),
                    share=inside.mean(),
                    disagreement=differ[inside].mean(),
                    model=names[np.bincount(model[contested]).argmax()],
                    rules=names[np.bincount(rules[contested]).argmax()],
                    model_right=(model == labels)[contested].sum(),
                    rules_right=(rules == labels)[contested].sum(),
                )
            )
            left &= ~inside
        return regions

    def _densest(self, among: NDArray[np.bool_], differ: NDArray[np.bool_]) -> list[int]:
        """Add one condition at a time, for as long as the excess of disagreement becomes clearly more significant."""
        rate = differ[among].mean()
        inside, used, best = among.astype(np.float32), [], _LEAST_SCORE
        for _ in range(_MOST_CONDITIONS):
            rows, hits = self._holds @ inside, self._holds @ (inside * differ)
            scores = (hits - rate * rows) / np.sqrt(rate * (1 - rate) * rows + 1)
            if scores.max() <= best:
                break
            used.append(int(scores.argmax()))
            inside, best = inside * self._holds[used[-1]], 1.1 * scores.max()
        return used


def _conditions(column: pl.Series, type: str) -> Iterator[str]:
    name, present = writing.name(column.name), column.drop_nulls()
    if type in ("number", "date") and len(present):
        deciles = np.unique(np.quantile(present.to_numpy(), np.arange(1, 10) / 10, method="lower"))
        for value in dict.fromkeys(map(_threshold, deciles)):
            yield from (f"{name} <= {value}", f"{name} > {value}")
    elif type == "category":
        yield from (f"{name} == {writing.text(value)}" for value in _commonest(present, 8))
    elif type == "text":
        words = present.head(1_000).str.to_lowercase().str.extract_all(r"\b[a-z]{3,30}\b").explode().drop_nulls()
        yield from (rf"matches({name}, '\b{word}\b')" for word in _commonest(words, 30))


def _threshold(value: np.float64 | np.datetime64) -> str:
    if isinstance(value, np.datetime64):
        return f"'{value.astype('M8[D]')}'"
    # Some programs write the largest float for a missing cell, and that would round up to infinity.
    rounded = float(f"{np.clip(value, -1e308, 1e308):.3g}")
    return f"{rounded:.12g}"


def _commonest(values: pl.Series, count: int) -> list[str]:
    counts = values.filter(values.str.len_chars() <= 200).alias("value").value_counts()
    return counts.sort(["count", "value"], descending=[True, False])["value"].head(count).to_list()

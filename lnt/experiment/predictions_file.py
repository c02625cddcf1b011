"""The file of predictions that is stored with an experiment, for later comparisons and changes of its decision.

It is a Parquet table with a line for each seed and each evaluated or validation row. Its columns are `is_evaluated`,
`seed`, `row`, `group`, `label`, and the class and log-probabilities of each predictor, as far as the method gives them.
The classes are those of the default decision. Further columns mark repeated rows and the members of each slice.
The lines where `is_evaluated` is null are unlabeled rows, which audits draw from.
With several labels a row, a label or a prediction is an array of 0 and 1, and each predictor also has its thresholds.
"""

import io
import json
from typing import Any

import numpy as np
import polars as pl

from lnt.data.splits import Rows
from lnt.evaluation.metrics import Scores, scores
from lnt.evaluation.predictions import Output, Predictions, PredictorName
from lnt.experiment.deciding import decide
from lnt.experiment.scoring import HeldOut
from lnt.methods.interface import BySeed
from lnt.spec.decision import Decision
from lnt.spec.metric_info import Metric

_STORED: tuple[PredictorName, ...] = ("model", "baseline", "rule")


def to_parquet(held_out: HeldOut) -> bytes:
    evaluated, validation = (
        [predictions_frame(one).with_columns(seed=pl.lit(seed, pl.Int64)) for seed, one in part.items()]
        for part in (held_out.evaluated, held_out.validation)
    )
    if held_out.repeated is not None:
        evaluated = [frame.with_columns(repeated=held_out.repeated) for frame in evaluated]
    parts = [frame.with_columns(is_evaluated=True) for frame in evaluated]
    parts += [frame.with_columns(is_evaluated=False) for frame in validation]
    if held_out.unlabeled:
        parts.append(predictions_frame(held_out.unlabeled).with_columns(is_evaluated=pl.lit(None, pl.Boolean)))
    table = pl.concat(parts, how="diagonal") if parts else pl.DataFrame(schema={"row": pl.Int64})
    rows = table["row"].to_numpy()
    table = table.with_columns(**{f"slice_{at}": inside[rows] for at, inside in enumerate(held_out.slices.values())})
    about = {name: getattr(held_out, name) for name in ("evaluated_on", "repeated_because", "class_shares", "warnings")}
    if held_out.multi_label:
        about |= {"multi_label": True, "hard_formulas": list(held_out.hard_formulas)}
    about |= {"classes": list(held_out.classes), "slices": list(held_out.slices)}
    table.write_parquet(file := io.BytesIO(), metadata={"lnt": json.dumps(about)})
    return file.getvalue()


def predictions_frame(predictions: Predictions) -> pl.DataFrame:
    columns: dict[str, Any] = {"row": predictions.rows, "group": predictions.groups, "label": predictions.labels.T}
    for name in filter(predictions.outputs.__contains__, _STORED):
        output = predictions.outputs[name]
        arrays = {
            name: output.predicted,
            f"{name}_log_probs": output.log_probs,
            f"{name}_thresholds": output.thresholds,
        }
        columns |= {column: array.T for column, array in arrays.items() if array is not None}
    return pl.DataFrame(columns)


def from_parquet(content: bytes) -> HeldOut:
    about, table = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["lnt"]), pl.read_parquet(content)
    classes, slices = about.pop("classes"), {}
    if "is_evaluated" in table and table["is_evaluated"].has_nulls():
        about["unlabeled"] = frame_predictions(table.filter(pl.col("is_evaluated").is_null()), classes)
        table = table.drop_nulls("is_evaluated")
    rows = table["row"].to_numpy()
    if table.is_empty():
        return HeldOut(evaluated={}, validation={}, repeated=None, classes=classes, **about | {"slices": {}})
    evaluated, validation = (_by_seed(table.filter(is_evaluated=part), classes) for part in (True, False))
    for position, name in enumerate(about.pop("slices")):
        slices[name] = np.zeros(rows.max() + 1, bool)
        slices[name][rows] = table[f"slice_{position}"].to_numpy()
    first_seed = table.head(len(next(iter(evaluated.values())).rows))
    repeated = first_seed["repeated"].to_numpy() if "repeated" in table else None
    return HeldOut(
        evaluated=evaluated, validation=validation, repeated=repeated, classes=classes, slices=slices, **about
    )


def _by_seed(table: pl.DataFrame, classes: list[str]) -> BySeed:
    return {seed: frame_predictions(part, classes) for (seed,), part in table.group_by("seed", maintain_order=True)}


def frame_predictions(frame: pl.DataFrame, classes: list[str]) -> Predictions:
    columns = {column.name: column.to_numpy().T for column in frame if not column.null_count()}
    outputs = {
        name: Output(columns[name], columns.get(f"{name}_log_probs"), thresholds=columns.get(f"{name}_thresholds"))
        for name in _STORED
        if name in columns
    }
    return Predictions(classes, columns["row"], columns["label"], columns["group"], outputs)


def has_predictions(content: bytes) -> bool:
    """It is False for a file of version 0.1.0, which holds only scores."""
    return "right" not in pl.read_parquet_schema(io.BytesIO(content))


def shared_rows(*contents: bytes) -> tuple[Rows, bool]:
    """The evaluation rows that have the same label in two files, and whether those are all that either has."""
    one, other = (
        {
            (row, label.tobytes())
            for seed in from_parquet(content).evaluated.values()
            for row, label in zip(seed.rows, seed.labels.T, strict=True)
        }
        for content in contents
    )
    return np.array(sorted(row for row, _ in one & other), np.int64), one == other


def read_scores(
    content: bytes, metric: Metric, decision: Decision | None = None, rows: Rows | None = None
) -> dict[int, Scores]:
    """By seed, the model's scores. With `rows`, they are of those rows alone, in the order of the table.

    In a file of version 0.1.0, the column `right` holds the scores themselves. They are those of span F1 for a tagger,
    and of accuracy for any other model.
    """
    if not has_predictions(content):
        parts = pl.read_parquet(content).cast({"right": pl.Float64}).group_by("seed", maintain_order=True)
        return {seed: Scores(part["right"].to_numpy(), part["group"].to_numpy()) for (seed,), part in parts}
    held_out = from_parquet(content)
    evaluated = (decide(held_out, decision)[0] if decision else held_out).evaluated
    if rows is not None:
        evaluated = {
            seed: one.only(np.intersect1d(one.rows, rows, return_indices=True)[1]) for seed, one in evaluated.items()
        }
    return {seed: scores(metric, predictions) for seed, predictions in evaluated.items()}

"""The file of predictions that is stored with an experiment, so that it can be paired with another one later.

It is a Parquet table with a line for each seed and evaluated row. Its columns are `seed`, `row`, `group`, `label`,
`model`, `model_log_probs`, `baseline` and `baseline_log_probs`, as far as the method gives them. Its metadata holds
the names of the classes.
"""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from lnt.evaluation.metrics import Scores, scores
from lnt.evaluation.predictions import Output, Predictions, PredictorName
from lnt.spec.metric_info import Metric

_STORED: tuple[PredictorName, ...] = ("model", "baseline")


def to_parquet(seeds: Mapping[int, Predictions]) -> bytes:
    joined = Predictions.concatenate(list(seeds.values()))
    seed = np.repeat(list(seeds), [len(part.rows) for part in seeds.values()])
    columns: dict[str, Any] = {"seed": seed, "row": joined.rows, "group": joined.groups, "label": joined.labels}
    for name in filter(joined.outputs.__contains__, _STORED):
        columns[name] = joined.outputs[name].predicted
        if (log_probs := joined.outputs[name].log_probs) is not None:
            columns[f"{name}_log_probs"] = log_probs.T
    pl.DataFrame(columns).write_parquet(file := io.BytesIO(), metadata={"classes": json.dumps(joined.classes)})
    return file.getvalue()


def from_parquet(content: bytes) -> dict[int, Predictions]:
    classes, seeds = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["classes"]), {}
    for (seed,), part in pl.read_parquet(content).group_by("seed", maintain_order=True):
        columns = {column.name: column.to_numpy().T for column in part}
        outputs = {name: Output(columns[name], columns.get(f"{name}_log_probs")) for name in _STORED if name in columns}
        seeds[seed] = Predictions(classes, columns["row"], columns["label"], columns["group"], outputs)
    return seeds


def has_predictions(content: bytes) -> bool:
    """It is False for a file of version 0.1.0."""
    return "right" not in pl.read_parquet_schema(io.BytesIO(content))


def read_scores(content: bytes, metric: Metric) -> dict[int, Scores]:
    """By seed, the model's scores.

    Version 0.1.0 stored no predictions. Its column `right` holds the scores themselves, which are those of span F1 for
    a tagger and of accuracy for any other model.
    """
    if not has_predictions(content):
        parts = pl.read_parquet(content).cast({"right": pl.Float64}).group_by("seed", maintain_order=True)
        return {seed: Scores(part["right"].to_numpy(), part["group"].to_numpy()) for (seed,), part in parts}
    return {seed: scores(metric, predictions) for seed, predictions in from_parquet(content).items()}

"""What an experiment would add to a job, judged without opening its tables. Nothing here imports torch.

The time is good to a small factor, and the memory errs on the high side.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lnt.data.schema import resolve_schema
from lnt.spec.data import ColumnProfile, Profile, ToyData
from lnt.spec.distill import FIXED_DEFAULTS, DistillExperiment

_OWN_TO_A_MODEL = {"rule_strength", "rule_temperature", "max_distill_weight", "ramp_up_epochs"}
_TRIALS_WITHOUT_TEST_ROWS = 6
_SEARCHED_MODELS = 10
"""How many models a teacher that makes its own choices trains for each one that it keeps."""
_TEXT_FEATURES = 40_000
_FEATURES_IN_A_ROW = 500
"""Wide features are sparse, so a row touches about this many at most."""
_SECONDS_PER_WEIGHT_AND_ROW = 1.3e-10
_SECONDS_PER_UPDATE = 2e-9


@dataclass(frozen=True)
class Footprint:
    study: str
    """The same for experiments that share rows and features."""
    stack: str
    """The same for those of a study that can train as one stack."""
    seconds: float
    bytes: int


@dataclass(frozen=True)
class Shape:
    """What one seed sees."""

    labeled: int
    unlabeled: int
    rows: int
    features: int
    classes: int
    trials: int


def footprint(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> Footprint:
    shape = _shape(spec, profiles)
    given: dict[str, Any] = FIXED_DEFAULTS | spec.hyperparameters.model_dump(exclude_none=True)
    models = len(spec.seeds) * (1 if given["teacher"] == "fixed" else _SEARCHED_MODELS)
    batches = [(shape.labeled, given["batch_size_labeled"]), (shape.unlabeled, given["batch_size_unlabeled"])]
    steps = given["epochs"] * shape.trials * max(math.ceil(rows / size) for rows, size in batches)
    batch = sum(min(rows, size) for rows, size in batches)
    hidden = given["hidden_dim"]

    def weights(features: int) -> int:
        return hidden * (features + hidden + shape.classes) if hidden else features * shape.classes

    touched = batch * weights(min(shape.features, _FEATURES_IN_A_ROW))
    step_seconds = touched * _SECONDS_PER_WEIGHT_AND_ROW + weights(shape.features) * _SECONDS_PER_UPDATE
    # A weight has a gradient, two moments, a best value and an owner, and so has that of a baseline.
    model_bytes = 96 * weights(shape.features) + 32 * batch * hidden + 32 * shape.rows * (shape.classes + 1)
    all_rows = shape.rows * (len(spec.seeds) if isinstance(spec.data, ToyData) else 1)
    return Footprint(
        study=spec.model_dump_json(include={"data", "seeds"}),
        stack=spec.hyperparameters.model_dump_json(exclude=_OWN_TO_A_MODEL),
        seconds=models * steps * step_seconds,
        bytes=models * model_bytes + 24 * all_rows * len(spec.rules) + 1_000 * given["epochs"],
    )


def _shape(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> Shape:
    data = spec.data
    if isinstance(data, ToyData):
        rows = data.labeled + data.unlabeled + data.validation + data.test
        return Shape(data.labeled, data.unlabeled, rows, features=2, classes=2, trials=1)
    schema, training = resolve_schema(data, profiles), profiles[data.dataset]
    unlabeled = training.columns[data.label].missing
    return Shape(
        labeled=training.rows - unlabeled,
        unlabeled=unlabeled,
        rows=sum(profiles[id].rows for id in data.references.values()),
        features=sum(_features(training.columns[name], schema.types[name]) for name in schema.features),
        classes=len(schema.classes),
        trials=1 if data.test else _TRIALS_WITHOUT_TEST_ROWS,
    )


def _features(column: ColumnProfile, type: str) -> int:
    """At most how many features a column turns into."""
    text = min(_TEXT_FEATURES, 200 * column.distinct)
    return {"number": 2, "date": 8, "category": min(column.distinct + 1, 2_000)}.get(type, text)

"""Estimating an experiment's training time and memory from table profiles, so that a sweep can be split into jobs.

The time is right to within a small factor, and the memory errs on the high side. Nothing here imports torch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lnt.data.features.model_size import most_features
from lnt.data.label_space import LabelSpace
from lnt.data.labels import count_labels
from lnt.data.schema import resolve_schema
from lnt.data.splits import OUTER_FOLDS
from lnt.methods.distillation.checking import FOLDS
from lnt.methods.distillation.epoch_length import auto_steps, fixed_batching
from lnt.spec.data import Profile, ToyData
from lnt.spec.distill import DistillExperiment, auto_defaults

_SENSITIVITY_VARIANTS = 25
_FEATURES_IN_A_ROW = 500
"""Wide features are sparse, so a row touches about this many at most."""
_SECONDS_PER_WEIGHT_AND_ROW = 1.3e-10
_SECONDS_PER_UPDATE = 2e-9
_SECONDS_PER_STEP = 4e-6
_SECONDS_PER_TEACHER = 0.2
_SECONDS_PER_LABEL = 0.04
"""What each class adds to a teacher, if a row can have several."""


@dataclass(frozen=True)
class CostEstimate:
    data_key: str
    """The same for experiments that share rows and features."""
    stack: str
    """The same for those with one `data_key` that can train as one stack."""
    seconds: float
    bytes: int


@dataclass(frozen=True)
class DataSize:
    """The size of the data for one seed."""

    labeled: int
    unlabeled: int
    rows: int
    features: int
    classes: int
    trials: int
    has_text: bool = False
    multi_label: bool = False


@dataclass(frozen=True)
class Work:
    """The training that one experiment adds, not counting a baseline that it may share."""

    models: int
    steps: int
    batch: int
    features: int
    hidden: int
    automatic_teachers: int = 0


def estimate_cost(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> CostEstimate:
    size, given = _data_size(spec, profiles), spec.hyperparameters
    work = _fixed_work(spec, size) if given.teacher == "fixed" else _auto_work(spec, size)

    def weights(features: int) -> int:
        return work.hidden * (features + work.hidden + size.classes) if work.hidden else features * size.classes

    touched = work.batch * weights(min(work.features, _FEATURES_IN_A_ROW))
    step_seconds = touched * _SECONDS_PER_WEIGHT_AND_ROW + weights(work.features) * _SECONDS_PER_UPDATE
    student_seconds = work.models * work.steps * (step_seconds + _SECONDS_PER_STEP)
    teacher_seconds = _SECONDS_PER_TEACHER + size.multi_label * size.classes * _SECONDS_PER_LABEL
    outcomes = LabelSpace(size.classes, size.multi_label).size
    variants = sum(len(spec.rules) if name == "ablation" else _SENSITIVITY_VARIANTS for name in spec.diagnostics)
    # Each weight is stored with its gradient, two moments, its best value and its model's index, as is a baseline's.
    seed_bytes = 96 * weights(work.features) + 32 * work.batch * work.hidden + 64 * size.rows * (outcomes + 1)
    all_rows = size.rows * (len(spec.seeds) if isinstance(spec.data, ToyData) else 1)
    return CostEstimate(
        data_key=spec.model_dump_json(include={"data", "seeds"}),
        stack=given.cohort,
        seconds=(size.trials + variants) * (student_seconds + work.automatic_teachers * teacher_seconds),
        bytes=len(spec.seeds) * seed_bytes + 24 * all_rows * len(spec.rules) + 1_000 * (given.epochs or 0),
    )


def _fixed_work(spec: DistillExperiment, size: DataSize) -> Work:
    given: dict[str, Any] = vars(spec.hyperparameters)
    sizes = given["batch_size_labeled"], given["batch_size_unlabeled"]
    steps, *batches = fixed_batching(size.labeled, size.unlabeled, *sizes)
    return Work(len(spec.seeds), given["epochs"] * steps, sum(batches), size.features, given["hidden_dim"])


def _auto_work(spec: DistillExperiment, size: DataSize) -> Work:
    """Seeds that have the same labels share a teacher, and the students that validate it."""
    given, seeds = spec.hyperparameters, len(spec.seeds)
    teachers = seeds if isinstance(spec.data, ToyData) else 1
    used = auto_defaults(size.has_text, size.classes) | given.model_dump(exclude_none=True)
    sizes = used["batch_size_labeled"], used["batch_size_unlabeled"]
    steps, batch = used["epochs"] * auto_steps(size.labeled, sizes[0]), min(sum(sizes), 2 * size.rows)
    return Work(teachers * FOLDS + seeds, steps, batch, size.features, used["hidden_dim"], teachers)


def _data_size(spec: DistillExperiment, profiles: Mapping[str, Profile]) -> DataSize:
    data = spec.data
    if isinstance(data, ToyData):
        rows = data.labeled + data.unlabeled + data.validation + data.test
        return DataSize(data.labeled, data.unlabeled, rows, features=2, classes=2, trials=1)
    schema, training = resolve_schema(data, profiles, spec.rules), profiles[data.dataset]
    labeled = min(count_labels(data, training), data.labeled or training.rows)
    return DataSize(
        labeled=labeled,
        unlabeled=training.rows - labeled,
        rows=sum(profiles[id].rows for id in data.references.values()),
        features=most_features(schema),
        classes=len(schema.classes),
        trials=1 if data.test else 1 + OUTER_FOLDS,
        has_text=any(schema.types[name] == "text" for name in schema.features),
        multi_label=schema.space.multi_label,
    )

"""The students to choose from, and how each is trained."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lnt.data.features.featurizer import FeatureOptions
from lnt.methods.distillation.auto.guidance import TrainingData
from lnt.methods.distillation.epoch_length import auto_steps
from lnt.spec.distill import AUTO_DEFAULTS, Hyperparameters

_HIDDEN_DIM = AUTO_DEFAULTS["hidden_dim"]
_DROPOUT = 0.5
_NARROW = 8
"""With fewer features than this, dropping half of them leaves too little to go on."""
_MOST_COLUMNS_WITH_STEPS = 200
_MOST_STEP_CELLS = 100_000_000


@dataclass(frozen=True)
class Outline:
    """What tells the students on offer apart."""

    view: FeatureOptions
    hidden_dim: int = 0
    dropout: float = _DROPOUT
    eager: bool = False
    """Whether it sets out to learn from unlabeled texts the many words that are in no labeled one."""


@dataclass(frozen=True, kw_only=True)
class Student(Outline):
    learning_rate: float
    weight_decay: float
    max_distill_weight: float
    steps_per_epoch: int
    epochs: int
    ramp_up_epochs: int
    batch_size_labeled: int
    batch_size_unlabeled: int

    @property
    def epsilon(self) -> float:
        """Adam's own. A large one keeps a noisy student from treating its rarest features as its strongest.

        But most words are rare, and under it they would take thousands of steps to learn.
        """
        return 1e-4 if self.eager else 1e-2 if self.dropout else 1e-8

    @property
    def leak(self) -> float:
        """How much of its shift towards the estimated class shares the teacher forgets at each step.

        An eager student would soon learn the estimate's error too.
        """
        return 0.25 if self.eager else 0.1

    def described(self) -> dict[str, Any]:
        features = {"embedding" if name == "encoder" else name: on for name, on in vars(self.view).items()}
        settings = {name: value for name, value in vars(self).items() if name != "view"}
        used = [name for name, on in features.items() if on]
        return {"student": "mlp" if self.hidden_dim else "linear", "features": ["columns", *used], **settings}


def students(training: TrainingData, given: Hyperparameters, guided: bool) -> list[Student]:
    """The first is the one to use unless the labels show that another is better."""
    settings = given.model_dump(include=set(Student.__dataclass_fields__), exclude_none=True)
    return list(dict.fromkeys(_student(training, outline, settings, guided) for outline in _outlines(training)))


def _outlines(training: TrainingData) -> list[Outline]:
    data, schema = training.encoded.data, training.encoded.data.schema
    types = [schema.types[name] for name in schema.features]
    plain = FeatureOptions(words=False, letters=False, encoder=schema.encoder)
    words = replace(plain, words=True)
    if schema.encoder or "text" in types:
        network = Outline(plain, _HIDDEN_DIM) if schema.encoder else Outline(words, _HIDDEN_DIM, eager=True)
        calm = Outline(words if schema.encoder else FeatureOptions())
        eager = replace(calm, eager=True)
        # Beside other columns a text may be mere noise, and an eager student would learn that.
        return [eager, calm, network] if set(types) == {"text"} else [calm, eager, network]
    numbers = types.count("number")
    has_steps = 0 < numbers <= _MOST_COLUMNS_WITH_STEPS and 10 * numbers * len(data.labels) <= _MOST_STEP_CELLS
    stepped = replace(plain, steps=has_steps)
    exact = [Outline(plain, _HIDDEN_DIM, dropout=0.0), Outline(plain, dropout=0.0)]
    if training.encoded.featurizer.width < _NARROW:
        return [*exact, Outline(stepped, dropout=_DROPOUT / 2)]
    return [Outline(stepped, _HIDDEN_DIM), Outline(plain, _HIDDEN_DIM), Outline(stepped), *exact]


def _student(training: TrainingData, outline: Outline, settings: dict[str, Any], guided: bool) -> Student:
    settings = AUTO_DEFAULTS | vars(outline) | settings
    hidden_dim, dropout = settings["hidden_dim"], outline.dropout
    sample = training.encoded.features_for(outline.view)[1][training.population]
    length = max(math.sqrt(float(np.mean((sample * sample).sum(axis=1)))), 1.0)
    if outline.eager:
        learning_rate = (0.005 if hidden_dim else 0.06) / length
    elif hidden_dim:
        learning_rate = min(0.1, 0.2 / length) if dropout else min(0.05, 0.08 / length)
    else:
        learning_rate = (0.45 if dropout else 0.2) / length
    # A teacher is worth most where it has rules or is sharpened, and where the student has noise to overcome.
    distill_weight = (0.85 if guided or outline.eager else 0.6) if dropout else 0.4
    weight_decay = round(min(5 / len(training.labeled), 0.5), 3) if hidden_dim and not dropout else 0.0
    usual: dict[str, Any] = {
        "learning_rate": float(f"{learning_rate:.2g}"),
        "weight_decay": weight_decay,
        "max_distill_weight": distill_weight,
    }
    batches = settings["batch_size_labeled"], settings["batch_size_unlabeled"]
    steps = auto_steps(len(training.labeled), len(training.rows), *batches, outline.eager)
    return Student(steps_per_epoch=steps, **usual | settings)

"""What the model, the baseline and any other predictor say of some labeled rows. Every figure is derived from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import Rows
from lnt.rules.columns.firings import ABSTAINS

Codes = NDArray[np.int64]
"""A class for each row, given by its position in the list of classes.

With several labels a row the shape is (classes, rows), with 1 where a class applies and 0 where it does not.
"""
LogProbs = NDArray[np.float32]
"""Shape (classes, rows). With several labels a row it is (2, classes, rows), for "does not apply" and "applies"."""
PredictorName = Literal["model", "baseline", "teacher", "all_columns", "rule", "majority_vote"]


@dataclass(frozen=True)
class Output:
    """One predictor's answers. The last axis of each array runs over the rows."""

    predicted: Codes
    """Rules give ABSTAINS where they favour no class."""
    log_probs: LogProbs | None = None
    """Rules and solvers give answers without probabilities."""
    symbols: NDArray[np.int64] | None = None
    """The input values that a solver layer read, in shape (symbols, rows)."""
    thresholds: NDArray[np.float32] | None = None
    """With several labels a row, those that `predicted` was chosen with, in its shape. Folds have their own."""

    @classmethod
    def likeliest(cls, log_probs: LogProbs) -> Self:
        """The output that predicts the likeliest class of each row."""
        return cls(log_probs.argmax(axis=0), log_probs)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        names = [name for name, array in vars(parts[0]).items() if array is not None]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in names})

    def of_class(self, code: int) -> Self:
        """With several labels a row, the answers for one class."""
        return type(self)(self.predicted[code], None if self.log_probs is None else self.log_probs[:, code])

    def only(self, kept: NDArray[np.bool_] | Rows) -> Self:
        return type(self)(**{name: array[..., kept] for name, array in vars(self).items() if array is not None})


def compared(predicted: Codes, other: Codes) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each row, whether `predicted` does not abstain, and whether all that it says is as in `other`."""
    answered = np.atleast_2d(predicted != ABSTAINS)
    has_answer = np.asarray(answered.any(axis=0))
    return has_answer, has_answer & ((predicted == other) | ~answered).all(axis=0)


Outputs = Mapping[PredictorName, Output]


@dataclass(frozen=True)
class Predictions:
    """The outputs of one seed's predictors, beside the true labels."""

    classes: Sequence[str]
    """The names that the codes in `labels` and in the outputs stand for."""
    rows: Rows
    labels: Codes
    groups: NDArray[np.int64]
    """Rows with the same number here count as one observation in an interval."""
    outputs: Outputs

    @property
    def model(self) -> Output:
        return self.outputs["model"]

    @property
    def multi_label(self) -> bool:
        return self.labels.ndim == 2

    def of_class(self, code: int) -> Self:
        """With several labels a row, one class as a problem of two: code 0 is "does not apply", and 1 is "applies"."""
        name, outputs = self.classes[code], {name: output.of_class(code) for name, output in self.outputs.items()}
        return type(self)([f"not {name}", name], self.rows, self.labels[code], self.groups, outputs)

    def against_rest(self, code: int) -> tuple[Self, int]:
        """Predictions with one label a row that tell a class from the others, and the code that it has there."""
        return (self.of_class(code), 1) if self.multi_label else (self, code)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            classes=parts[0].classes,
            rows=np.concatenate([part.rows for part in parts]),
            labels=np.concatenate([part.labels for part in parts], axis=-1),
            groups=np.concatenate([part.groups for part in parts]),
            outputs={name: Output.concatenate([part.outputs[name] for part in parts]) for name in parts[0].outputs},
        )

    def only(self, kept: NDArray[np.bool_] | Rows) -> Self:
        outputs = {name: output.only(kept) for name, output in self.outputs.items()}
        return type(self)(self.classes, self.rows[kept], self.labels[..., kept], self.groups[kept], outputs)

    def with_output(self, name: PredictorName, output: Output) -> Self:
        return replace(self, outputs={**self.outputs, name: output})

"""The outputs of a theory for each row. A row is right only if all of them match their labels exactly."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt import limits
from lnt.evaluation.predictions import Codes, Predictions
from lnt.evaluation.summary_statistics import class_figures
from lnt.rules.theories.theory import Theory
from lnt.tasks.task import Task

NO_SOLUTION = "no solution"


def classes_of(theory: Theory) -> list[str]:
    """The values of the output, if there is just one and it has few enough values to be classes."""
    output, *others = theory.outputs
    if others or output.shape or output.size > limits.CLASSES:
        return []
    return [json.dumps(output.to_python(value)) for value in range(output.low, output.high + 1)]


class TheoryOutputs(Task):
    """Each combination of output values has a code, so that exact match is accuracy over codes."""

    def __init__(self, theory: Theory, labels: NDArray[np.int64]) -> None:
        """`labels` holds the true outputs of every row, in shape (rows, output cells)."""
        super().__init__(classes_of(theory), "accuracy")
        self.reported_metrics = ("accuracy", "macro_f1", "balanced_accuracy") if self.classes else ("accuracy",)
        known = theory.outputs[0].low + np.arange(len(self.classes))[:, None] if self.classes else labels
        self._codes = {values: code for code, values in enumerate(dict.fromkeys(map(tuple, known.tolist())))}

    def encode(self, values: NDArray[np.int64], solved: NDArray[np.bool_] | bool = True) -> Codes:
        """Unsolved rows get one further code, and so do outputs that are neither a class nor any row's label."""
        other = len(self._codes)
        return np.where(solved, [self._codes.get(tuple(row), other) for row in values.tolist()], other)

    def tables(self, seeds: Sequence[Predictions]) -> dict[str, Any]:
        if not self.classes:
            return {}
        unsolved = any((seed.model.predicted == len(self.classes)).any() for seed in seeds)
        classes, confusion = class_figures(seeds, [*self.classes, NO_SOLUTION] if unsolved else self.classes)
        return {"classes": classes, "confusion": confusion}

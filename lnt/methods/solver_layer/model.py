"""A trained solver-layer model and its file. The solver stays active at prediction."""

import json
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

from lnt import limits
from lnt.data.files.arrays import numbers, same_rows
from lnt.data.files.frames import by_column
from lnt.errors import InputError, unknown
from lnt.methods.solver_layer.layer import SolverLayer, Tensors
from lnt.methods.solver_layer.learners import SolverLearner, in_chunks, row_count
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.loading import Predictor
from lnt.rules.counting.factors import TooLargeError
from lnt.rules.theories.theory import Theory
from lnt.spec.prediction import Prediction
from lnt.spec.solver_layer import Gradient, TheorySpec
from lnt.tasks.theory_outputs import NO_SOLUTION, classes_of

_COUNTED_AT_ONCE = 64


class SolverManifest(Manifest):
    kind: Literal["solver_layer"] = "solver_layer"
    theory: TheorySpec
    gradient: Gradient
    solver_seconds: float = Field(gt=0, le=600)
    items: dict[str, tuple[PositiveInt, ...]]


class SolverModel(Predictor):
    """Wherever a method takes `rows`, give a mapping from each input to its array, or a list of one mapping a row."""

    def __init__(self, theory: TheorySpec, learner: SolverLearner) -> None:
        self._spec, self._learner = theory, learner
        self.theory = learner.theory
        self.classes = classes_of(self.theory)

    def __repr__(self) -> str:
        return f"<lnt solver-layer model from {list(self._spec.inputs)} to {list(self._spec.outputs)}>"

    def predict(self, rows: Any) -> list[str]:
        """Each row's outputs in JSON, such as `7`, or `no solution`."""
        return [str(prediction["label"]) for prediction in self.predictions(rows)]

    def predict_proba(self, rows: Any) -> NDArray[np.float32]:
        """Shape (rows, classes), in the order of `classes`."""
        if not self.classes:
            raise InputError(f"only a single output of at most {limits.CLASSES} values has classes; use predictions()")
        return self._probabilities(self._logits(rows)).numpy()

    def predictions(self, rows: Any) -> list[Prediction]:
        if isinstance(rows, list) and not rows:
            return []
        logits = self._logits(rows)
        answers = self._learner.answer(logits)
        best = [part.amax(dim=-1, keepdim=True).flatten(1) for part in self._learner.layer.log_probs(logits).values()]
        probabilities: list[list[float]] = [[]] * row_count(logits)
        with suppress(TooLargeError):
            probabilities = self._probabilities(logits).tolist() if self.classes else probabilities
        return [
            {
                "label": label_of(outputs) if solved else NO_SOLUTION,
                "probabilities": dict(zip(self.classes, row_probabilities, strict=False)),
                "outputs": outputs,
                "satisfiable": solved,
                "symbols": symbols,
                "confidence": confidence,
            }
            for outputs, solved, symbols, row_probabilities, confidence in zip(
                self._by_row(answers.outputs),
                answers.solved.tolist(),
                self._by_row(answers.symbols),
                probabilities,
                torch.cat(best, dim=1).sum(dim=1).exp().tolist(),
                strict=True,
            )
        ]

    def _logits(self, rows: Any) -> Tensors:
        given, arrays = by_column(rows), {}
        for variable in self.theory.inputs:
            name = variable.name
            if name not in given:
                raise InputError(unknown("input", name, given.keys() - self._spec.inputs.keys()))
            arrays[name] = numbers(name, given[name])
            wanted = (*variable.shape, *self._learner.perception.items[name])
            if arrays[name].shape[1:] != wanted:
                raise InputError(f"each row of {name!r} must have the shape {wanted}, not {arrays[name].shape[1:]}")
        same_rows(arrays)
        logits = self._learner.logits({name: torch.tensor(array) for name, array in arrays.items()})
        if not all(tensor.isfinite().all() for tensor in logits.values()):
            raise InputError("a row holds numbers far beyond those of the training rows; scale it as they were")
        return logits

    def _probabilities(self, logits: Tensors) -> Tensor:
        parts = map(self._learner.layer.probabilities, in_chunks(logits, _COUNTED_AT_ONCE))
        return torch.cat([tensor for part in parts for tensor in part.values()]).clip(0, 1)

    def _by_row(self, values: Tensors) -> list[dict[str, Any]]:
        columns = [
            (tensor.bool() if self.theory.variables[name].boolean else tensor).tolist()
            for name, tensor in values.items()
        ]
        return [dict(zip(values, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_archive(self) -> Archive:
        layer, perception = self._learner.layer, self._learner.perception
        manifest = SolverManifest(
            theory=self._spec,
            gradient=layer.gradient,
            solver_seconds=layer.solver.seconds,
            items=dict(perception.items),
        )
        return Archive.of(manifest, {name: tensor.numpy() for name, tensor in perception.state_dict().items()})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        manifest = archive.manifest(SolverManifest)
        if manifest.items.keys() != manifest.theory.inputs.keys():
            raise damaged("its items are not those of the theory's inputs")
        layer = SolverLayer(Theory(**manifest.theory.model_dump()), manifest.gradient, manifest.solver_seconds)
        with torch.random.fork_rng(devices=[]):
            learner = SolverLearner(layer, manifest.items)
        try:
            learner.perception.load_state_dict({name: torch.tensor(array) for name, array in archive.arrays.items()})
        except RuntimeError as error:
            raise damaged(str(error).splitlines()[1].strip(" \t.")[:200]) from None
        return cls(manifest.theory, learner)


def label_of(outputs: dict[str, Any]) -> str:
    return json.dumps(outputs if len(outputs) > 1 else next(iter(outputs.values())), ensure_ascii=False)

"""From solver-layer requests to results: for each seed a model and its baseline, one after the other."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from lnt.data.arrays import numbers
from lnt.data.repeats import Repeats
from lnt.data.table import Table
from lnt.data.trials import OUTER_FOLDS
from lnt.errors import InputError, LntError
from lnt.evaluation.marks import Marks
from lnt.methods.interface import Result, Watcher, one_by_one
from lnt.methods.solver_layer import scoring
from lnt.methods.solver_layer.checking import item_shapes, symbols_name
from lnt.methods.solver_layer.fitting import Point, Run
from lnt.methods.solver_layer.layer import SolverLayer, Tensors
from lnt.methods.solver_layer.learners import DenseLearner, SolverLearner, row_count, take
from lnt.methods.solver_layer.model import SolverModel
from lnt.methods.solver_layer.restarts import health, sound_start
from lnt.methods.solver_layer.samples import readings
from lnt.rules.theory import Theory
from lnt.spec.exhibits import Exhibits
from lnt.spec.metrics import Epoch
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.training.devices import lean_cpu


def train(
    specs: Sequence[SolverLayerExperiment], tables: Mapping[str, Table], watch: Watcher
) -> list[Result | LntError]:
    with lean_cpu(), torch.random.fork_rng(devices=[]):
        return one_by_one(lambda *own: _Study(*own).run(), specs, tables, watch)


def _tensors(theory: Theory, table: Table, with_symbols: bool) -> Tensors:
    inputs = [variable.name for variable in theory.inputs]
    values = [variable.name for variable in theory.outputs]
    values += [symbols_name(theory, variable) for variable in theory.inputs if with_symbols]
    arrays = {name: torch.tensor(numbers(name, table.frame[name])) for name in inputs + values if name in table.frame}
    return {name: own.long() if name in values else own for name, own in arrays.items()}


class _Study:
    def __init__(
        self,
        spec: SolverLayerExperiment,
        tables: Mapping[str, Table],
        history: list[Epoch],
        report: Callable[[float], None],
    ) -> None:
        self.spec, self.settings, self.history, self.report = spec, spec.hyperparameters, history, report
        self.theory = Theory(**spec.theory.model_dump())
        self.items = item_shapes(spec, self.theory, {name: table.profile for name, table in tables.items()})
        self.arrays = {
            role: _tensors(self.theory, tables[name], with_symbols=role != "dataset" or not spec.data.test)
            for role, name in spec.data.references.items()
        }
        self.layer = SolverLayer(self.theory, self.settings.gradient, self.settings.solver_seconds)
        self.warnings: list[str] = []
        self._curves: list[list[Point]] = []
        self._baseline_curves: list[list[Point]] = []
        self._points = 0
        self._done = 0.0

    def run(self) -> Result:
        models, scores, validation, chosen = {}, {}, [], []
        for index, seed in enumerate(self.spec.seeds):
            training, judged, rows = self._split(seed)
            learner, choices = self._fit_model(seed, training, partial(self._progress, index, 0))
            baseline = self._fit_baseline(seed, training, partial(self._progress, index, 1))
            scores[seed] = scoring.score(learner, baseline, judged, rows)
            if held := self.arrays.get("validation"):
                validation.append(scoring.score(learner, baseline, held, np.arange(row_count(held))))
            if not index:
                exhibits = Exhibits(readings=readings(learner, held or (training if self.spec.data.test else judged)))
            models[seed] = SolverModel(self.spec.theory, learner)
            chosen.append({"seed": seed, **choices})
        tested = "test" in self.arrays
        metrics = scoring.metrics_document(
            self.theory,
            scores,
            "test" if tested else "out_of_fold",
            validation or ([] if tested else list(scores.values())),
            self.warnings,
            self._repeated(),
        )
        marks = Marks.of({seed: own.predictions for seed, own in scores.items()})
        return Result(self.spec, metrics, self.history, chosen, models, marks, exhibits)

    def _repeated(self) -> NDArray[np.bool_]:
        """Which test rows have the very inputs of a training row."""
        if "test" not in self.arrays:
            return np.zeros(0, bool)
        parts = self.arrays["dataset"], self.arrays["test"]
        inputs = pl.DataFrame({
            variable.name: [hash(row.tobytes()) for part in parts for row in part[variable.name].float().numpy()]
            for variable in self.theory.inputs
        })  # fmt: skip
        training, test = np.split(np.arange(inputs.height), [row_count(parts[0])])
        return Repeats(inputs).of(training, test)

    def _split(self, seed: int) -> tuple[Tensors, Tensors, NDArray[np.int64]]:
        """The rows to train on, the rows to judge on, and the numbers of those."""
        dataset, test = self.arrays["dataset"], self.arrays.get("test")
        if test:
            return dataset, test, np.arange(row_count(test))
        # Each seed takes another fold, so the five default seeds judge every row once, at no extra cost.
        order = torch.from_numpy(np.random.default_rng(0).permutation(row_count(dataset)))
        folds = list(order.tensor_split(min(OUTER_FOLDS, len(order))))
        held, kept = folds.pop(seed % len(folds)), torch.cat(folds)
        unlabeled = {name: own for name, own in dataset.items() if name in self.theory.variables}
        return take(unlabeled, kept), take(dataset, held), held.numpy()

    def _fit_model(
        self, seed: int, training: Tensors, report: Callable[[float], None]
    ) -> tuple[SolverLearner, dict[str, Any]]:
        def start() -> Run:
            return Run(SolverLearner(self.layer, self.items), self.settings, training, self.arrays.get("validation"))

        torch.manual_seed(seed)
        run, restarts = sound_start(start, self.settings.restarts, report)
        self._curves.append(run.curve)
        run.advance(report)
        impossible = int(run.impossible.sum())
        if impossible == len(run.impossible):
            raise InputError("no inputs at all give any of the training labels; mend the theory or the labels")
        if impossible and seed == self.spec.seeds[0]:
            self.warnings.append(f"{impossible:,} training rows have labels that no inputs can give, so taught nothing")
        if (final := health(run)).collapsed:
            self.warnings.append(
                f"seed {seed} gets only {final.accuracy:.0%} of its training rows right after {restarts} restarts; "
                "check the theory against the labels, or raise epochs or restarts"
            )
        assert isinstance(run.learner, SolverLearner)
        schedule = {"epochs": run.schedule.epochs, "batch_size": run.schedule.batch_size}
        return run.learner.cpu(), {"gradient": self.layer.gradient, **schedule, "restarts": restarts}

    def _fit_baseline(self, seed: int, training: Tensors, report: Callable[[float], None]) -> DenseLearner | None:
        if not self.settings.baseline:
            return None
        torch.manual_seed(seed)
        learner = DenseLearner(self.theory, self.items)
        run = Run(learner, self.settings, training, self.arrays.get("validation"))
        self._baseline_curves.append(run.curve)
        run.advance(report)
        return learner

    def _progress(self, seed_index: int, arm: int, done: float) -> None:
        points = sum(map(len, self._curves + self._baseline_curves))
        if points != self._points:
            self._points, self.history[:] = points, scoring.history(self._curves, self._baseline_curves)
        # A restart goes back to the first step, but progress must not.
        share = (seed_index + (arm + done) / (1 + self.settings.baseline)) / len(self.spec.seeds)
        self._done = max(self._done, share)
        self.report(self._done)

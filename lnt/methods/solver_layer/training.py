"""From solver-layer requests to results: for each seed a model and its baseline, one after the other."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from lnt.data.table import Table
from lnt.errors import InputError, LntError
from lnt.evaluation.marks import Marks
from lnt.methods.interface import Result, Watcher, one_by_one
from lnt.methods.solver_layer import scoring
from lnt.methods.solver_layer.checking import item_shapes
from lnt.methods.solver_layer.fitting import Point, Run
from lnt.methods.solver_layer.layer import SolverLayer, Tensors
from lnt.methods.solver_layer.learners import DenseLearner, SolverLearner, row_count
from lnt.methods.solver_layer.model import SolverModel
from lnt.methods.solver_layer.restarts import health, sound_start
from lnt.methods.solver_layer.samples import readings
from lnt.methods.solver_layer.splits import Splits
from lnt.rules.theories.theory import Theory
from lnt.spec.exhibits import Exhibits
from lnt.spec.metrics import Epoch
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.training.devices import lean_cpu


def train(
    specs: Sequence[SolverLayerExperiment], tables: Mapping[str, Table], watch: Watcher
) -> list[Result | LntError]:
    with lean_cpu(), torch.random.fork_rng(devices=[]):
        return one_by_one(lambda *own: _Study(*own).run(), specs, tables, watch)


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
        self.splits = Splits(self.theory, spec.data, tables)
        self.layer = SolverLayer(self.theory, self.settings.gradient, self.settings.solver_seconds)
        self.warnings = list(self.splits.warnings)
        self._curves: list[list[Point]] = []
        self._baseline_curves: list[list[Point]] = []
        self._points = 0
        self._done = 0.0

    def run(self) -> Result:
        models, scores, validation, chosen = {}, {}, [], []
        tested = self.splits.test is not None
        for index, seed in enumerate(self.spec.seeds):
            training, judged, groups = self.splits.of(seed)
            learner, choices = self._fit_model(seed, training, partial(self._progress, index, 0))
            baseline = self._fit_baseline(seed, training, partial(self._progress, index, 1))
            scores[seed] = scoring.score(learner, baseline, judged, groups)
            if held := self.splits.validation:
                validation.append(scoring.score(learner, baseline, held, np.arange(row_count(held))))
            if not index:
                exhibits = Exhibits(readings=readings(learner, held or (training if tested else judged)))
            models[seed] = SolverModel(self.spec.theory, learner)
            chosen.append({"seed": seed, **choices})
        metrics = scoring.metrics_document(
            self.theory,
            scores,
            "test" if tested else "out_of_fold",
            validation or ([] if tested else list(scores.values())),
            self.warnings,
            self.splits.repeated,
        )
        marks = Marks.of({seed: own.predictions for seed, own in scores.items()})
        return Result(self.spec, metrics, self.history, chosen, models, marks, exhibits)

    def _fit_model(
        self, seed: int, training: Tensors, report: Callable[[float], None]
    ) -> tuple[SolverLearner, dict[str, Any]]:
        def start() -> Run:
            return Run(SolverLearner(self.layer, self.items), self.settings, training, self.splits.validation)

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
        run = Run(learner, self.settings, training, self.splits.validation)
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

"""The `Method` that runs a solver layer. Each seed trains a model and then its baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import torch

from lnt.data.splits import Rows, Trial
from lnt.data.table import Table
from lnt.errors import InputError
from lnt.evaluation.predictions import Output, Outputs, Predictions, PredictorName
from lnt.evaluation.summary_statistics import FigureValues, share
from lnt.methods.interface import Details, Evaluation, FinalFit, Fit, FoldPolicy, Method, Progress
from lnt.methods.solver_layer.arrays import Arrays, concatenated
from lnt.methods.solver_layer.checking import item_shapes, symbols_name
from lnt.methods.solver_layer.layer import SolverLayer
from lnt.methods.solver_layer.learners import DenseLearner, Learner, SolverLearner
from lnt.methods.solver_layer.model import SolverModel
from lnt.methods.solver_layer.restarts import check_fit, start_with_restarts
from lnt.methods.solver_layer.samples import readings
from lnt.methods.solver_layer.training_run import EpochStats, TrainingRun, mean_curve
from lnt.rules.theories.theory import Theory
from lnt.spec.metrics import Epoch
from lnt.spec.plot_data import PlotData
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.tasks.theory_outputs import TheoryOutputs


@dataclass(frozen=True, kw_only=True)
class SolverFit(FinalFit):
    learner: SolverLearner


class SolverLayerMethod(Method[SolverFit]):
    # Each seed holds out a different fold, so the five default seeds evaluate every row once.
    fold_policy = FoldPolicy(for_test="one", stratified=False)
    task: TheoryOutputs

    def __init__(self, specs: Sequence[SolverLayerExperiment], tables: Mapping[str, Table]) -> None:
        (spec,) = specs
        self._spec, self._settings, self._theory = spec, spec.hyperparameters, Theory(**spec.theory.model_dump())
        self._items = item_shapes(spec, self._theory, {name: table.profile for name, table in tables.items()})
        self._arrays = Arrays(self._theory, spec.data, tables)
        self.task = TheoryOutputs(self._theory, self._arrays.outputs)
        self.data = self._arrays.observations(self.task.encode(self._arrays.outputs), spec.seeds)
        self._layer = SolverLayer(self._theory, self._settings.gradient, self._settings.solver_seconds)
        self._symbol_arrays = {variable.name: symbols_name(self._theory, variable) for variable in self._theory.inputs}
        self._warnings: list[str] = []

    def fit(
        self, trials: Sequence[Trial], histories: Sequence[list[Epoch]], progress: Progress
    ) -> Iterator[Fit[SolverFit]]:
        (history,), settings, points = histories, self._settings, 0
        curves: list[list[EpochStats]] = []
        baseline_curves: list[list[EpochStats]] = []
        runs = len(trials) + sum(map(self._needs_baseline, trials))
        run_numbers = count()

        def after_step(finished_runs: int, done: float) -> None:
            nonlocal points
            if (recorded := sum(map(len, curves + baseline_curves))) != points:
                points, history[:] = recorded, mean_curve(curves, baseline_curves)
            progress((finished_runs + done) / runs)

        for trial in trials:
            run_progress = partial(after_step, next(run_numbers))
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(trial.seed)
                run, restarts = start_with_restarts(partial(self._new_run, trial), settings.restarts, run_progress)
                if trial.is_final:
                    curves.append(run.curve)
                run.advance(run_progress)
                self._check(trial, run, restarts)
                final = self._final(run, restarts) if trial.is_final else None
                learners: dict[PredictorName, Learner] = {"model": run.learner}
                if self._needs_baseline(trial):
                    torch.manual_seed(trial.seed)
                    learners["baseline"] = DenseLearner(self._theory, self._items)
                    run = self._new_run(trial, learners["baseline"])
                    if trial.is_final:
                        baseline_curves.append(run.curve)
                    run.advance(partial(after_step, next(run_numbers)))
            yield Fit(trial, partial(self._predict, learners), final)

    def _needs_baseline(self, trial: Trial) -> bool:
        return self._settings.baseline and (trial.is_evaluated or len(trial.validated_on) > 0)

    def _new_run(self, trial: Trial, learner: Learner | None = None) -> TrainingRun:
        """Training never gets the arrays of true symbols."""
        training = self._arrays.take(trial.labeled, self._theory.variables)
        validation = self._arrays.take(trial.validation) if len(trial.validation) else None
        return TrainingRun(learner or SolverLearner(self._layer, self._items), self._settings, training, validation)

    def _check(self, trial: Trial, run: TrainingRun, restarts: int) -> None:
        """Warn of impossible labels and of a collapse. A fold that collapses lowers the score, so it is named too."""
        impossible, warnings = int(run.impossible.sum()), self._warnings
        if impossible == len(run.impossible):
            raise InputError("no inputs at all give any of the training labels; correct the theory or the labels")
        if impossible and trial.is_final and trial.seed == self._spec.seeds[0]:
            warnings.append(f"{impossible:,} training rows have labels that no inputs can give, and were ignored")
        if (state := check_fit(run)).collapsed:
            name = f"seed {trial.seed}" if trial.is_final else f"the fold that evaluates seed {trial.seed}"
            warnings.append(
                f"{name} gets only {state.accuracy:.0%} of its training rows right after {restarts} restarts; "
                "check the theory against the labels, or raise epochs or restarts"
            )

    def _final(self, run: TrainingRun, restarts: int) -> SolverFit:
        assert isinstance(run.learner, SolverLearner)
        learner, schedule = run.learner.cpu(), {"epochs": run.schedule.epochs, "batch_size": run.schedule.batch_size}
        return SolverFit(
            model=SolverModel(self._spec.theory, learner),
            chosen={"gradient": self._layer.gradient, **schedule, "restarts": restarts},
            learner=learner,
        )

    def _predict(self, learners: Mapping[PredictorName, Learner], rows: Rows) -> Outputs:
        arrays, outputs = self._arrays.take(rows), {}
        for name, learner in learners.items():
            answers = learner.answer(learner.logits(arrays))
            values = concatenated(answers.outputs, [variable.name for variable in self._theory.outputs])
            # A symbol can be scored only if the file has its true value. The baseline reads no symbols.
            scored = [input for input, truth in self._symbol_arrays.items() if truth in arrays and answers.symbols]
            symbols = concatenated(answers.symbols, scored).T if scored else None
            outputs[name] = Output(self.task.encode(values, answers.solved.numpy()), symbols=symbols)
        return outputs

    def figures(self, predictions: Predictions) -> FigureValues:
        if predictions.model.symbols is None:
            return {}
        truth = self._arrays.take(predictions.rows, self._symbol_arrays.values())
        return {"symbol_accuracy": share((concatenated(truth, truth) == predictions.model.symbols.T).ravel())}

    def describe(self, experiment: int, evaluation: Evaluation[SolverFit]) -> Details:
        trial = evaluation.trials[0]
        if len(trial.validated_on):
            shown = self._arrays.take(trial.validated_on)
        else:
            shown = self._arrays.take(trial.labeled, self._theory.variables)
        exhibits = PlotData(readings=readings(evaluation.finals[0].learner, shown))
        return Details(warnings=self._warnings, exhibits=exhibits)

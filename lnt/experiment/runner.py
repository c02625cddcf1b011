"""Running experiments of any kind: plan the trials, have a method fit them, predict the evaluation rows, and score."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from cachetools import cached
from pydantic_core import to_json
from threadpoolctl import threadpool_limits

from lnt import methods
from lnt.data.experiment_data import ExperimentData
from lnt.data.label_set_leakage import with_label_checks
from lnt.data.splits import Observations, Rows, Trial
from lnt.data.table import Table
from lnt.errors import LntError
from lnt.evaluation.decisions import with_decisions
from lnt.evaluation.predictions import Outputs, Predictions
from lnt.evaluation.slices import Members, compile_slices
from lnt.experiment.deciding import curves
from lnt.experiment.result import Result
from lnt.experiment.scoring import HeldOut, score_fields
from lnt.experiment.trials import evaluation_rows, plan_trials
from lnt.methods.interface import BySeed, Evaluation, Failure, FinalFit, Fit, Method, Progress
from lnt.models.classifier import TableClassifier
from lnt.models.loading import Predictor
from lnt.spec.data import TableData
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Epoch, Metrics
from lnt.spec.provenance import Provenance
from lnt.tasks.classification import Classification, capped
from lnt.tasks.multi_label import MultiLabel

Watcher: TypeAlias = Callable[[float, Sequence[list[Epoch]]], None]
"""Is called now and then with the share of the work that is done, and each experiment's training curve so far."""


def unwatched(done: float, histories: Sequence[list[Epoch]]) -> None:
    """The watcher that ignores progress."""


def run_experiments(
    specs: Sequence[Experiment], tables: Mapping[str, Table], watch: Watcher = unwatched
) -> list[Result | LntError]:
    """Run experiments of one kind together. Each gets the result, or the error, that it would get alone."""
    tables = dict(tables)
    for source in (spec.data for spec in specs):
        if type(source) is TableData:
            tables[source.dataset] = with_label_checks(tables[source.dataset], source)
    method_class = methods.method_class(specs[0].kind)
    batches: dict[Hashable, list[int]] = defaultdict(list)
    for index, spec in enumerate(specs):
        batches[method_class.batch_key(spec)].append(index)
    outcomes: dict[int, Result | LntError] = {}
    histories: list[list[Epoch]] = [[] for _ in specs]
    furthest = 0.0

    def progress(batch_size: int, done: float) -> None:
        # A method may start a fit again, but the progress that the user sees must not go back.
        nonlocal furthest
        furthest = max(furthest, (len(outcomes) + done * batch_size) / len(specs))
        watch(furthest, histories)

    for batch in batches.values():
        members, epochs = [specs[index] for index in batch], [histories[index] for index in batch]
        try:
            results = _run_batch(method_class(members, tables), members, epochs, partial(progress, len(batch)))
        except LntError as error:
            results = [error] * len(batch)
        outcomes.update(zip(batch, results, strict=True))
    return [_with_provenance(outcomes[index], tables) for index in range(len(specs))]


def _with_provenance(outcome: Result | LntError, tables: Mapping[str, Table]) -> Result | LntError:
    if isinstance(outcome, LntError):
        return outcome
    profiles = {reference: table.profile for reference, table in tables.items()}
    models = {
        seed: model.with_provenance(to_json(Provenance.of(outcome.spec, outcome.metrics, seed, profiles)))
        for seed, model in outcome.models.items()
    }
    return replace(outcome, models=models)


def _run_batch(
    method: Method[Any], specs: Sequence[Experiment], histories: Sequence[list[Epoch]], progress: Progress
) -> list[Result | LntError]:
    # This imports torch, which a process that only checks requests should not load.
    from lnt.training.devices import single_threaded

    trials = plan_trials(method.data, method.fold_policy)
    running = {index: _Collector(method, index) for index in range(len(specs))}
    outcomes: dict[int, Result | LntError] = {}
    # The matrices are small, and BLAS threads that wait for a busy core make a run many times slower.
    with single_threaded(), threadpool_limits(1, user_api="blas"):
        for fit in method.fit(trials, histories, progress):
            if (index := fit.experiment) in outcomes:
                continue
            try:
                if isinstance(fit, Failure):
                    raise fit.error
                running[index].add(fit)
                if running[index].fit_count == len(trials):
                    outcomes[index] = _result(method, index, specs[index], histories[index], running.pop(index), trials)
            except LntError as error:
                outcomes[index] = error
    return [outcomes[index] for index in range(len(specs))]


class _Collector:
    """Keeps the predictions and final models of one experiment as its fits arrive."""

    def __init__(self, method: Method[Any], experiment: int) -> None:
        self._method, self._experiment, self.fit_count = method, experiment, 0
        self._finals: dict[int, FinalFit] = {}
        self._evaluated: dict[int, list[Predictions]] = defaultdict(list)
        self._validation: dict[int, list[Predictions]] = defaultdict(list)
        self.unlabeled: Predictions | None = None

    def add(self, fit: Fit[Any]) -> None:
        trial, method = fit.trial, self._method
        self.fit_count += 1
        keeps_likeliest = method.keeps_likeliest_class(self._experiment)
        # The decision rules are usually fitted on the same rows that are kept for audits.
        predict = cached({}, key=lambda rows: rows.tobytes())(fit.predict)
        decision_rules = {} if keeps_likeliest else method.task.decision_rules(trial, fit.predict_unseen or predict)

        def decided(rows: Rows, outputs: Outputs) -> Predictions:
            return method.task.predictions(method.data, rows, with_decisions(outputs, decision_rules))

        if trial.is_evaluated:
            rows = evaluation_rows(method.data, trial)
            self._evaluated[trial.seed].append(decided(rows, fit.predict(rows)))
        if len(trial.validated_on):
            self._validation[trial.seed].append(decided(trial.validated_on, fit.predict(trial.validated_on)))
        if fit.final:
            model = fit.final.model.with_decision_rule(decision_rules["model"]) if decision_rules else fit.final.model
            self._finals[trial.seed] = replace(fit.final, model=model, decision_rules=decision_rules)
            if fit.final.validation and (typical := method.data.can_evaluate(fit.final.validation[0])).any():
                self._validation[trial.seed].append(decided(*fit.final.validation).only(typical))
            if len(rows := _rows_to_audit(method, trial)) and "baseline" in (outputs := predict(rows)):
                self.unlabeled = decided(rows, {"model": outputs["model"], "baseline": outputs["baseline"]})

    def evaluation(self, trials: Sequence[Trial]) -> Evaluation[Any]:
        finals = [self._finals[seed] for seed in self._method.data.splits]
        return Evaluation(trials, finals, self._joined(self._evaluated), self._joined(self._validation), self._evaluate)

    def _evaluate(self, fits: Iterable[Fit[Any]]) -> BySeed:
        further = _Collector(self._method, self._experiment)
        for fit in fits:
            further.add(fit)
        return self._joined(further._evaluated)

    def _joined(self, folds: Mapping[int, list[Predictions]]) -> BySeed:
        return {seed: Predictions.concatenate(folds[seed]) for seed in self._method.data.splits if seed in folds}


def _training_table(method: Method[Any]) -> Table | None:
    """The user's table, if the experiment gives classes to its rows."""
    if isinstance(method.task, Classification) and isinstance(method.data, ExperimentData):
        return method.data.tables.get("dataset")
    return None


def _rows_to_audit(method: Method[Any], trial: Trial) -> Rows:
    """Only the first seed's model is audited, since that is the one that the user gets."""
    if (table := _training_table(method)) is None or trial.seed != next(iter(method.data.splits)):
        return trial.unlabeled[:0]
    return capped(trial.unlabeled[trial.unlabeled < table.frame.height])


def _slices(data: Observations, spec: Experiment) -> tuple[Members, list[str]]:
    if not spec.slices:
        return {}, []
    assert isinstance(data, ExperimentData), "only experiments on tables pass the check with slices"
    slices = compile_slices(spec.slices, data.schema)
    return slices.members(data), slices.warnings


def _summarising(data: Observations, model: Predictor) -> Predictor:
    """The model with what it needs to check new rows and to explain its predictions."""
    if isinstance(model, TableClassifier) and isinstance(data, ExperimentData):
        return model.summarising(data.statistics, data.sample)
    return model


def _result(
    method: Method[Any], index: int, spec: Experiment, history: list[Epoch], fits: _Collector, trials: Sequence[Trial]
) -> Result:
    evaluation = fits.evaluation(trials)
    details = method.describe(index, evaluation)
    finals = dict(zip(spec.seeds, evaluation.finals, strict=True))
    models = {seed: _summarising(method.data, final.model) for seed, final in finals.items()}
    members, slice_warnings = _slices(method.data, spec)
    held_out = HeldOut(
        evaluated=evaluation.evaluated,
        evaluated_on="test" if len(method.data.first_split.test) else "out_of_fold",
        validation=evaluation.validation,
        repeated=method.data.repeated,
        repeated_because=method.data.repeated_because,
        classes=method.task.classes,
        multi_label=isinstance(method.task, MultiLabel),
        hard_formulas=method.task.hard_formulas,
        class_shares=details.class_shares,
        slices=members,
        warnings=[*method.data.warnings, *details.warnings, *slice_warnings],
        unlabeled=fits.unlabeled,
    )
    fields = score_fields(method.task, held_out, method.figures) | details.fields
    if isinstance(method.task, Classification):
        fields["precision_recall"] = curves(held_out)
    fields["importances"] = models[spec.seeds[0]].training.importances or None
    result = Result(
        spec=spec,
        metrics=Metrics(**fields, status="succeeded", time=method.data.time_column),
        history=history,
        chosen=[{"seed": seed, **method.chosen, **final.chosen} for seed, final in finals.items()],
        models=models,
        held_out=held_out,
        exhibits=details.exhibits,
        table=_training_table(method),
    )
    return result.with_decision(spec.decision) if spec.decision else result

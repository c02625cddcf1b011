"""From distillation requests to results: share what can be shared, train, and report."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from lnt.data.table import Table
from lnt.data.task import load_task
from lnt.errors import LntError
from lnt.evaluation.figures import Predictions
from lnt.evaluation.report import metrics_document
from lnt.evaluation.rule_table import followed
from lnt.methods.distill import fixed
from lnt.methods.distill.checking import check
from lnt.methods.distill.study import AppliedRules, Candidate, Fits, Keepsake, Study
from lnt.methods.interface import Result, Watcher
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch, RuleFigures
from lnt.training.devices import lean_cpu

T = TypeVar("T")


def train(specs: Sequence[DistillExperiment], tables: Mapping[str, Table], watch: Watcher) -> list[Result | LntError]:
    outcomes: dict[int, Result | LntError] = {}
    histories: list[list[Epoch]] = [[] for _ in specs]

    def report(cohort_size: int, done: float) -> None:
        watch((len(outcomes) + done * cohort_size) / len(specs), histories)

    for members in _grouped(range(len(specs)), lambda i: specs[i].model_dump_json(include={"data", "seeds"})):
        study, rules = _prepare([specs[i] for i in members], tables)
        candidates = {i: Candidate(specs[i], own, histories[i]) for i, own in zip(members, rules, strict=True)}
        for cohort in _grouped(members, lambda i: fixed.cohort_key(specs[i].hyperparameters)):
            results = _run(study, [candidates[i] for i in cohort], partial(report, len(cohort)))
            outcomes.update(zip(cohort, results, strict=True))
    return [outcomes[index] for index in range(len(specs))]


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _prepare(specs: Sequence[DistillExperiment], tables: Mapping[str, Table]) -> tuple[Study, list[AppliedRules]]:
    """Load the rows that these experiments share, and bind each distinct rule set to them once."""
    profiles = {reference: table.profile for reference, table in tables.items()}
    keys = [spec.model_dump_json(include={"rules"}) for spec in specs]
    checked = {key: check(spec, profiles) for key, spec in dict(zip(keys, specs, strict=True)).items()}
    columns = [name for _, rules in checked.values() for name in rules.columns]
    task = load_task(specs[0].data, checked[keys[0]][0], tables, specs[0].seeds, columns)
    applied = {key: AppliedRules(rules, task) for key, (_, rules) in checked.items()}
    return Study(task), [applied[key] for key in keys]


def _run(study: Study, cohort: Sequence[Candidate], report: Callable[[float], None]) -> list[Result | LntError]:
    try:
        with lean_cpu():
            outcomes = fixed.fit(study, cohort, report)
    except LntError as error:
        return [error] * len(cohort)
    return [
        fits if isinstance(fits, LntError) else _result(study, candidate, fits)
        for candidate, fits in zip(cohort, outcomes, strict=True)
    ]


def _result(study: Study, candidate: Candidate, fits: Fits) -> Result:
    task, seeds = study.task, candidate.spec.seeds
    kept = {fit.trial.seed: fit.kept for fit in fits if fit.kept}
    judged = {seed: [fit.judged for fit in fits if fit.judged and fit.trial.seed == seed] for seed in seeds}
    metrics = metrics_document(
        evaluated={seed: Predictions.joined(parts) for seed, parts in judged.items()},
        evaluated_on="test" if len(task.splits[seeds[0]].test) else "out_of_fold",
        validation=[kept[seed].validation for seed in seeds],
        classes=task.schema.classes.names,
        rules=_rule_table(candidate.rules, list(kept.values())),
        warnings=[*task.schema.warnings, *task.warnings, *candidate.rules.rules.warnings],
    )
    chosen = [{"seed": seed, **kept[seed].chosen} for seed in seeds]
    return Result(candidate.spec, metrics, candidate.history, chosen, {seed: kept[seed].model for seed in seeds})


def _rule_table(rules: AppliedRules, seeds: Sequence[Keepsake]) -> list[RuleFigures]:
    """The rules' own statistics, and how often the models follow each."""
    predicted = np.zeros((rules.firings.class_count, len(rules.task.labels)))
    for seed in seeds:
        predicted[seed.classes, seed.rows] += 1
    predicted = predicted[:, rules.task.open_rows]
    agreeing = followed(rules.open_firings, predicted / predicted.sum(axis=0)) / predicted.shape[1]
    return [
        row.model_copy(update={"agreement": min(float(share) / row.coverage, 1.0) if row.coverage else None})
        for row, share in zip(rules.table, agreeing, strict=True)
    ]

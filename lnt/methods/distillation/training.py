"""From distillation requests to results: share what can be shared, train, and report."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np

from lnt.data.experiment_data import load_data
from lnt.data.table import Table
from lnt.errors import LntError
from lnt.methods.distillation import auto, fixed
from lnt.methods.distillation.checking import VARIANTS_AT_ONCE, check
from lnt.methods.distillation.reporting import result
from lnt.methods.distillation.study import AppliedRules, Candidate, Fits, Report, Study, Teacher, Variant
from lnt.methods.interface import Result, Watcher
from lnt.spec.distill import DistillExperiment
from lnt.spec.metrics import Epoch
from lnt.training.devices import lean_cpu

T = TypeVar("T")


def train(specs: Sequence[DistillExperiment], tables: Mapping[str, Table], watch: Watcher) -> list[Result | LntError]:
    outcomes: dict[int, Result | LntError] = {}
    histories: list[list[Epoch]] = [[] for _ in specs]
    furthest = 0.0

    def report(cohort_size: int, done: float) -> None:
        nonlocal furthest
        furthest = max(furthest, (len(outcomes) + done * cohort_size) / len(specs))
        watch(furthest, histories)

    for members in _grouped(range(len(specs)), lambda i: specs[i].model_dump_json(include={"data", "seeds"})):
        study, rules = _prepare([specs[i] for i in members], tables)
        candidates = {i: Candidate(specs[i], own, histories[i]) for i, own in zip(members, rules, strict=True)}
        for cohort in _grouped(members, lambda i: specs[i].hyperparameters.cohort):
            try:
                results = _run(study, [candidates[i] for i in cohort], partial(report, len(cohort)))
            except LntError as error:
                results = [error] * len(cohort)
            outcomes.update(zip(cohort, results, strict=True))
    return [outcomes[index] for index in range(len(specs))]


def _teacher(spec: DistillExperiment) -> Teacher:
    return auto.fit if spec.hyperparameters.teacher == "auto" else fixed.fit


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
    data = load_data(specs[0].data, checked[keys[0]][0], tables, specs[0].seeds, columns)
    applied = {key: AppliedRules(rules.apply(data.frame), data, rules.warnings) for key, (_, rules) in checked.items()}
    return Study(data), [applied[key] for key in keys]


def _run(study: Study, cohort: Sequence[Candidate], report: Report) -> list[Result | LntError]:
    # Features come first, while an encoder may still use every core.
    study.seen_as(study.default_view)
    with lean_cpu():
        outcomes = _teacher(cohort[0].spec)(study, cohort, report)
        return [
            fits
            if isinstance(fits, LntError)
            else result(study, candidate, fits, partial(_vary, study, candidate, fits))
            for candidate, fits in zip(cohort, outcomes, strict=True)
        ]


def _vary(study: Study, candidate: Candidate, fits: Fits, variants: Sequence[Variant]) -> list[float]:
    """The validation accuracy that the experiment would have had under each variant."""
    shortcuts = [fit.kept.vary for fit in fits if fit.kept and fit.kept.vary]
    if shortcuts:
        return np.mean([vary(variants) for vary in shortcuts], axis=0).tolist()
    spec, study, accuracies = candidate.spec, replace(study, judged=False), []
    for start in range(0, len(variants), VARIANTS_AT_ONCE):
        cohort = [
            Candidate(spec if strength is None else _with_strength(spec, strength), rules)
            for rules, strength in variants[start : start + VARIANTS_AT_ONCE]
        ]
        for outcome in _teacher(spec)(study, cohort, lambda _: None):
            if isinstance(outcome, LntError):
                raise outcome
            seeds = [fit.kept.validation for fit in outcome if fit.kept]
            accuracies.append(fmean((seed.model.argmax(axis=0) == seed.labels).mean() for seed in seeds))
    return accuracies


def _with_strength(spec: DistillExperiment, strength: float) -> DistillExperiment:
    changed = spec.hyperparameters.model_copy(update={"rule_strength": strength})
    return spec.model_copy(update={"hyperparameters": changed})

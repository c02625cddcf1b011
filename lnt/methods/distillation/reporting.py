"""From an experiment's fits to its result."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from lnt.evaluation.figures import Predictions
from lnt.evaluation.marks import Marks
from lnt.evaluation.report import metrics_document
from lnt.evaluation.rows import Opinions
from lnt.evaluation.rule_table import followed
from lnt.methods.distillation import diagnostics
from lnt.methods.distillation.auto.claims import DEFAULT_TEMPERATURE
from lnt.methods.distillation.study import AppliedRules, Candidate, Fits, Keepsake, Study
from lnt.methods.interface import Result
from lnt.spec.distill import DistillExperiment
from lnt.spec.exhibits import Exhibits, Plane
from lnt.spec.metrics import Metrics, RuleFigures, by_concern


def result(study: Study, candidate: Candidate, fits: Fits, vary: diagnostics.Vary) -> Result:
    data, spec, rules = study.data, candidate.spec, candidate.rules
    kept = {fit.trial.seed: fit.kept for fit in fits if fit.kept}
    seeds = [kept[seed] for seed in spec.seeds]
    judged: dict[int, list[Predictions]] = {seed: [] for seed in spec.seeds}
    for fit in fits:
        if fit.judged:
            judged[fit.trial.seed].append(replace(fit.judged, majority=rules.majority[fit.trial.judged_on]))
    evaluated = {seed: Predictions.joined(parts) for seed, parts in judged.items()}
    metrics = metrics_document(
        evaluated=evaluated,
        evaluated_on="test" if len(data.splits[spec.seeds[0]].test) else "out_of_fold",
        validation=[replace(seed.validation, majority=rules.majority[seed.validation_rows]) for seed in seeds],
        classes=data.schema.classes.names,
        rules=_rule_table(rules, seeds, diagnostics.effects(rules, vary) if "ablation" in spec.diagnostics else {}),
        warnings=[*data.schema.warnings, *data.warnings, *rules.warnings, *seeds[0].warnings],
        repeated=data.repeated,
    )
    _add_rows(metrics, study, rules, seeds[0])
    if "sensitivity" in spec.diagnostics:
        metrics.sensitivity = diagnostics.sensitivity(rules, vary)
    chosen = [{"seed": seed, **kept[seed].chosen} for seed in spec.seeds]
    models = {seed: kept[seed].model for seed in spec.seeds}
    exhibits = Exhibits(plane=_plane(study, spec, seeds[0], metrics.rules or []))
    return Result(spec, metrics, candidate.history, chosen, models, Marks.of(evaluated), exhibits)


def _plane(study: Study, spec: DistillExperiment, first: Keepsake, table: list[RuleFigures]) -> Plane | None:
    if first.baseline is None:
        return None
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is run"
    stated = {rule.name: rule for index, rule in enumerate(spec.rules) if index not in first.copies}
    return study.plane_tracer.plane(
        baseline=first.baseline.predict_proba,
        model=first.model.predict_proba,
        rules=[stated[rule.name] for rule in by_concern(table) if rule.name in stated],
        temperature=spec.hyperparameters.rule_temperature or DEFAULT_TEMPERATURE,
    )


def _rule_table(rules: AppliedRules, seeds: Sequence[Keepsake], effects: dict[int, float]) -> list[RuleFigures]:
    """The rules' own statistics, with what the models made of each."""
    predicted = np.zeros((rules.firings.class_count, len(rules.data.labels)))
    for seed in seeds:
        predicted[seed.log_probs.argmax(axis=0), seed.rows] += 1
    predicted = predicted[:, rules.data.open_rows]
    agreeing = followed(rules.open_firings, predicted / predicted.sum(axis=0)) / predicted.shape[1]
    table = [row.model_copy(update={"effect": effects.get(index)}) for index, row in enumerate(rules.table)]
    for index, row in enumerate(table):
        if not row.coverage:
            continue
        row.agreement = min(float(agreeing[index]) / row.coverage, 1.0)
        if learned := [seed.trust.get(index, (0.0, None)) for seed in seeds if seed.trust is not None]:
            row.learned_weight = fmean(weight for weight, _ in learned)
            temperatures = [temperature for _, temperature in learned if temperature]
            row.learned_temperature = fmean(temperatures) if temperatures else None
            row.flags = row.flags + ["silenced"] * (not row.learned_weight)
    return table


def _add_rows(metrics: Metrics, study: Study, rules: AppliedRules, first: Keepsake) -> None:
    """What the first seed's model says of single rows. For labeled rows it is the held-out opinion, if there is one."""
    order = np.argsort(first.rows)
    rows, log_probs = first.rows[order], first.log_probs[:, order]
    log_probs[:, np.searchsorted(rows, first.validation_rows)] = first.validation.model
    opinions = Opinions(study.data, rules.firings, rows, log_probs, first.rule_classes[rows])
    metrics.disagreements = opinions.disagreements()
    metrics.label_next = opinions.label_next(np.array([not row.support for row in rules.table], bool))
    finder = study.region_finder
    metrics.regions = finder.regions(opinions.model[finder.sample], opinions.rules[finder.sample])

"""Fitting with the automatic teacher: for each set of labels, the baseline and then each experiment's model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from statistics import fmean
from typing import Any

import numpy as np
import torch

from lnt.data.splits import Rows, Trial
from lnt.errors import DivergedError, InputError
from lnt.evaluation.predictions import Outputs
from lnt.methods.distillation.auto.claims import DEFAULT_TEMPERATURE, Claims
from lnt.methods.distillation.auto.distilled import Distilled
from lnt.methods.distillation.auto.ensemble import Ensemble, Folds
from lnt.methods.distillation.auto.inputs import RuleModel, Sample
from lnt.methods.distillation.auto.student import Student
from lnt.methods.distillation.auto.student_features import StudentFeatures
from lnt.methods.distillation.auto.teacher import Teacher, choose_strength
from lnt.methods.distillation.shared import AppliedRules, Candidate, DistilledFit, EncodedData, Fits
from lnt.methods.interface import Failure, Fit, Progress, part_of
from lnt.models.conditions import Condition, condition_of
from lnt.spec.distill import Hyperparameters
from lnt.spec.metrics import Epoch
from lnt.spec.rules import ConditionalRule
from lnt.training.devices import pick_device

_NOTHING_TO_LEARN = (
    "there is nothing to learn from: no row has a label, and no rule in use tells the rows apart; label some rows, "
    "give rules that fire, or for texts, use an encoder and describe every class in data.class_descriptions"
)


@torch.inference_mode()
def fit_auto(encoded: EncodedData, trials: Sequence[Trial], cohort: Sequence[Candidate], progress: Progress) -> Fits:
    """Trials that have the same labels, as the seeds on a user's table do, share their teachers."""
    groups: dict[tuple[int | None, int], list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[trial.fold, id(encoded.data.splits[trial.seed])].append(trial)
    samples: dict[int, Sample] = {}
    rule_model = lru_cache(8)(_rule_model)
    no_rules = cohort[0].rules.without(range(len(cohort[0].rules.firings.rules)))
    curves: dict[tuple[int, int], list[Epoch]] = defaultdict(list)
    share = 1 / len(groups) / (1 + len(cohort))
    for done, ((_, key), group) in enumerate(groups.items()):
        if key not in samples:
            samples = {key: Sample(encoded, encoded.data.splits[group[0].seed])}
        split, is_final = Folds(samples[key], group[0]), group[0].is_final
        unguided = Ensemble(split, rule_model(split.sample, no_rules, None))
        baseline = _distilled(split, Teacher(split, unguided, unguided, 0), [], cohort[0].spec.hyperparameters, group)
        epochs = baseline.student.settings["epochs"]
        for point in baseline.train(is_final):
            progress(done / len(groups) + share * point["epoch"] / epochs)
        for member, candidate in enumerate(cohort, start=1):
            given, report = (
                candidate.spec.hyperparameters,
                part_of(progress, done / len(groups) + member * share, share),
            )
            rules, model = rule_model(split.sample, candidate.rules, given.rule_temperature), baseline
            related = bool(rules.claims.between_classes)
            if (rules.claims or related) and given.rule_strength != 0:
                claims = rules.claims.discounted(split.sample.rows, unguided.on_sample.mean(axis=0))
                rules = rules if claims is rules.claims else RuleModel(split.sample, claims)
                guided = Ensemble(split, rules)
                if (strength := given.rule_strength or choose_strength(guided, unguided)) or related:
                    teacher = Teacher(split, guided, unguided, strength, related)
                    model = _distilled(split, teacher, _conditions(candidate, guided) if strength else [], given, group)
            if model.has_nothing_to_learn:
                yield Failure(candidate.position, InputError(_NOTHING_TO_LEARN))
                continue
            try:
                for index, point in enumerate(baseline.history if model is baseline else model.train(is_final)):
                    if is_final:
                        points = curves[candidate.position, index]
                        points.append(point | {"baseline_accuracy": baseline.history[index]["model_accuracy"]})
                        candidate.history[index : index + 1] = [_mean(points)]
                    report(point["epoch"] / epochs)
                yield from (_fit(split, trial, candidate, rules.claims, model, baseline) for trial in group)
            except DivergedError as error:
                yield Failure(candidate.position, error)


def _rule_model(sample: Sample, rules: AppliedRules, temperature: float | None) -> RuleModel:
    return RuleModel(sample, Claims(rules.firings, sample.rows, temperature))


def _conditions(candidate: Candidate, guided: Ensemble) -> list[Condition]:
    """Those of the rules that are not silenced."""
    rules = (candidate.spec.rules[c.rules[0]] for c in compress(guided.rules.claims.claims, guided.claim_weights))
    return [condition_of(rule) for rule in rules if isinstance(rule, ConditionalRule)]


def _distilled(
    split: Folds, teacher: Teacher, conditions: list[Condition], given: Hyperparameters, trials: Sequence[Trial]
) -> Distilled:
    student = Student.of(StudentFeatures.of(split.sample, teacher.guided, conditions), split, given)
    return Distilled(split, teacher, student, [trial.seed for trial in trials], pick_device(given.device))


def _mean(points: Sequence[Any]) -> Epoch:
    """The mean of one epoch over the seeds that have been trained so far."""
    means = {name: fmean(point[name] for point in points) for name in points[0] if points[0][name] is not None}
    return points[0] | means | {"epoch": points[0]["epoch"]}


def _fit(
    split: Folds, trial: Trial, candidate: Candidate, claims: Claims, model: Distilled, baseline: Distilled
) -> Fit[DistilledFit]:
    encoded, teacher, stated = split.sample.encoded, model.teacher, candidate.rules.without(claims.copies).firings
    temperature = candidate.spec.hyperparameters.rule_temperature or DEFAULT_TEMPERATURE

    def rule_classes(rows: Rows | slice) -> Rows:
        """The class that the rules favour at the user's own weights, with copies counted once."""
        parts = stated.take(rows).parts()
        return np.concatenate([part.favoured_classes(part.evidence(temperature)) for _, part in parts], axis=-1)

    def predict(rows: Rows) -> Outputs:
        students = model.predict(trial.seed, rows), baseline.predict(trial.seed, rows)
        return candidate.outputs(rows, *students, model.predict_teacher(rows), rule_classes(rows))

    def predict_unseen(rows: Rows) -> Outputs:
        students = model.predict_unseen(rows), baseline.predict_unseen(rows)
        return candidate.outputs(rows, *students, model.predict_teacher(rows), rule_classes(rows))

    unseen = predict_unseen if "text" in split.sample.columns else None
    if not trial.is_final:
        return Fit(trial, predict, None, candidate.position, unseen)
    rows, held_out = np.concatenate([split.labeled, trial.unlabeled]), model.validation_rows
    taught = split.space.grouped(teacher.predict(held_out, split.fold_of[held_out]).T, 0)
    validation = candidate.outputs(held_out, model.validation, baseline.validation, taught, rule_classes(held_out))
    shares = np.round(teacher.shares[-split.space.classes :].tolist(), 4).tolist()
    final = DistilledFit(
        model=model.model(trial.seed),
        baseline=baseline.model(trial.seed) if encoded.is_drawn(trial) else None,
        chosen={
            "rule_strength": teacher.strength,
            **model.student.described(),
            "class_prior": dict(zip(encoded.data.schema.classes.names, shares, strict=True)),
            "calibration_temperature": 1 / model.calibration.factor,
            "baseline": baseline.student.described(),
        },
        validation=(held_out, validation) if len(held_out) else None,
        rows=rows,
        log_probs=model.predict(trial.seed, rows),
        rule_classes=rule_classes(slice(None)),
        trust=teacher.trust(claims),
        copies=claims.copies,
        warnings=teacher.warnings,
    )
    return Fit(trial, predict, final, candidate.position, unseen)

"""Choose on the labels, then train on them all."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import fmean

import numpy as np
import torch

from lnt.data.experiment_data import Rows
from lnt.data.trials import Trial
from lnt.errors import DivergedError
from lnt.evaluation.figures import LogProbs, Predictions
from lnt.methods.distillation import teacher
from lnt.methods.distillation.auto.guidance import ALL_LABELS, Guidance, Material
from lnt.methods.distillation.auto.lesson import Arm, Lesson
from lnt.methods.distillation.auto.search import Option, Search
from lnt.methods.distillation.auto.students import students
from lnt.methods.distillation.study import Candidate, Fit, Fits, Keepsake, Report, Study
from lnt.models.classifier import Model
from lnt.spec.metrics import Epoch
from lnt.training.devices import pick_device

_SEARCH_SHARE = 0.8
"""Of the work, for the progress bar."""


@dataclass(frozen=True)
class Choice:
    """What was chosen for a cohort on one set of labels. Trials that have the same labels share it."""

    search: Search
    guidances: list[Guidance]
    options: list[Option]


def choose(study: Study, trial: Trial, cohort: Sequence[Candidate], report: Report) -> Choice:
    given, material = cohort[0].spec.hyperparameters, Material(study, trial)
    unguided, guided = (students(material, given, guided) for guided in (False, True))
    ticks, expected = count(1), (2 * len(guided) + 1) * guided[0].epochs
    search = Search(material, unguided, pick_device(given.device), lambda: report(min(next(ticks) / expected, 1)))
    guidances = [material.guidance(own.rules, own.spec.hyperparameters.rule_temperature) for own in cohort]
    strengths = [candidate.spec.hyperparameters.rule_strength for candidate in cohort]
    return Choice(search, guidances, search.choose(guided, list(zip(guidances, strengths, strict=True))))


class Finals:
    """One trial's models, trained on all of its labels. Options that share a student share a stack."""

    def __init__(self, choice: Choice, trial: Trial) -> None:
        self._choice, self._trial, search = choice, trial, choice.search
        by_student = defaultdict(list)
        for option in dict.fromkeys([choice.search.baseline, *choice.options]):
            by_student[option.student].append(option)
        self._lessons = [
            Lesson(search.material, student, [Arm(o.guide, ALL_LABELS) for o in options], trial.seed, search.device)
            for student, options in by_student.items()
        ]
        self._places = {
            option: (lesson, arm)
            for lesson, options in zip(self._lessons, by_student.values(), strict=True)
            for arm, option in enumerate(options)
        }
        self._said: dict[tuple[Lesson, bytes], LogProbs] = {}

    def epochs(self) -> Iterator[list[Epoch]]:
        """Train. After each epoch, yield a point for each experiment, with the accuracies that the search saw."""
        choice, exams = self._choice, self._choice.search.exams
        for index, progress in enumerate(zip(*(lesson.epochs() for lesson in self._lessons), strict=True)):
            by_lesson = dict(zip(self._lessons, progress, strict=True))
            points = []
            for option in choice.options:
                lesson, arm = self._places[option]
                weight, losses = by_lesson[lesson]
                supervised, distill = losses[:, arm].tolist()
                points.append(
                    Epoch(
                        epoch=index + 1,
                        distill_weight=weight,
                        supervised_loss=supervised,
                        distill_loss=max(distill, 0.0),
                        model_accuracy=exams[option].curve[index],
                        baseline_accuracy=exams[choice.search.baseline].curve[index],
                    )
                )
            yield points

    def fit(self, member: int) -> Fit:
        """The outcome for the experiment at this position in the cohort."""
        choice, rows = self._choice, self._trial.judged_on
        option, judged = choice.options[member], None
        if len(rows):
            evidence = Arm(option.guide, ALL_LABELS).advice.evidence(rows)
            judged = self._predictions(member, rows, lambda own: self._predict(own, rows), evidence)
        return Fit(self._trial, judged, self._keepsake(member) if self._trial.fold is None else None)

    def _predict(self, option: Option, rows: Rows) -> LogProbs:
        lesson, arm = self._places[option]
        if (key := (lesson, rows.tobytes())) not in self._said:
            self._said[key] = lesson.predict(rows)
        return self._choice.search.exams[option].calibration(self._said[key][arm])

    def _predictions(
        self, member: int, rows: Rows, predict: Callable[[Option], LogProbs], evidence: LogProbs
    ) -> Predictions:
        choice = self._choice
        option, data = choice.options[member], choice.search.material.study.data
        model, baseline = predict(option), predict(choice.search.baseline)
        if not np.isfinite(model.sum() + baseline.sum()):
            raise _diverged(option)
        taught = teacher.teacher_log_probs(torch.as_tensor(model), torch.as_tensor(evidence), option.guide.strength)
        rules = choice.guidances[member].stated_classes(rows)
        return Predictions(data.labels[rows], data.groups[rows], model, baseline, taught.numpy(), rules)

    def _model(self, option: Option) -> Model:
        search, (lesson, arm) = self._choice.search, self._places[option]
        *hidden, last = lesson.stack.layers(0, arm)
        layers = [*hidden, search.exams[option].calibration.folded_into(last)]
        return Model(search.material.study.data.schema.classes.names, lesson.featurizer, layers)

    def _keepsake(self, member: int) -> Keepsake:
        choice, search = self._choice, self._choice.search
        option, guidance, material = choice.options[member], choice.guidances[member], search.material
        evidence = option.guide.guidance.held_out_evidence
        names, shares = material.study.data.schema.classes.names, Arm(option.guide, ALL_LABELS).advice.shares
        return Keepsake(
            model=self._model(option),
            baseline=self._model(search.baseline) if material.study.is_drawn(self._trial) else None,
            chosen={
                "rule_strength": option.guide.strength,
                **option.student.described(),
                "class_prior": dict(zip(names, shares.round(4).tolist(), strict=True)),
                "calibration_temperature": 1 / search.exams[option].calibration.sharpness,
                "baseline": choice.search.baseline.student.described(),
            },
            validation=self._predictions(member, search.rows, lambda own: search.exams[own].calibrated, evidence),
            validation_rows=search.rows,
            rows=material.rows,
            log_probs=self._predict(option, material.rows),
            rule_classes=guidance.all_stated_classes,
            trust=trust.by_rule() if (trust := guidance.advice(ALL_LABELS).trust) else {},
            copies=guidance.claims.copies if guidance.claims is not None else (),
            warnings=material.shift_warnings(shares),
            vary=lambda variants: search.accuracies(option, variants, guidance.temperature),
        )


@torch.inference_mode()
def fit(study: Study, cohort: Sequence[Candidate], report: Report) -> list[Fits | DivergedError]:
    """Run the trials on all labels side by side, so that each epoch gives a point of their mean curves."""
    by_fold: dict[int | None, list[Trial]] = defaultdict(list)
    for trial in study.trials:
        by_fold[trial.fold].append(trial)
    fits: list[list[Fit]] = [[] for _ in cohort]
    errors: dict[int, DivergedError] = {}
    for done, (fold, trials) in enumerate(by_fold.items()):
        report_fold = _part_of(report, done / len(by_fold), 1 / len(by_fold))
        choices = _choices(study, trials, cohort, _part_of(report_fold, 0, _SEARCH_SHARE))
        finals = [Finals(choice, trial) for choice, trial in zip(choices, trials, strict=True)]
        for epoch, by_trial in enumerate(zip(*(final.epochs() for final in finals), strict=True), start=1):
            for candidate, points in zip(cohort, zip(*by_trial, strict=True), strict=True):
                mean = {name: fmean(point[name] for point in points) for name in points[0]}
                if fold is None and math.isfinite(sum(mean.values())):
                    candidate.history.append(Epoch(**mean | {"epoch": epoch}))  # type: ignore[typeddict-item]
            report_fold(_SEARCH_SHARE + (1 - _SEARCH_SHARE) * epoch / choices[0].search.baseline.student.epochs)
        for member, own in enumerate(fits):
            try:
                own += [final.fit(member) for final in finals]
            except DivergedError as error:
                errors[member] = error
    return [errors.get(member, own) for member, own in enumerate(fits)]


def _part_of(report: Report, start: float, share: float) -> Report:
    return lambda done: report(start + share * done)


def _choices(study: Study, trials: Sequence[Trial], cohort: Sequence[Candidate], report: Report) -> list[Choice]:
    distinct = {trial.labeled.tobytes(): trial for trial in trials}
    chosen = {
        key: choose(study, trial, cohort, _part_of(report, done / len(distinct), 1 / len(distinct)))
        for done, (key, trial) in enumerate(distinct.items())
    }
    return [chosen[trial.labeled.tobytes()] for trial in trials]


def _diverged(option: Option) -> DivergedError:
    return DivergedError(
        "training diverged: the model's predictions are not finite; lower learning_rate "
        f"(now {option.student.learning_rate:g}) or weight_decay (now {option.student.weight_decay:g})"
    )

"""Choose on the labels, then train on them all."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from statistics import fmean

import numpy as np
import torch

from lnt.data.splits import Rows, Trial
from lnt.errors import DivergedError
from lnt.evaluation.predictions import LogProbs, Outputs
from lnt.methods.distillation import teacher
from lnt.methods.distillation.auto.guidance import ALL_LABELS, Guidance, TrainingData
from lnt.methods.distillation.auto.search import Option, Search
from lnt.methods.distillation.auto.student_trainer import Arm, StudentTrainer
from lnt.methods.distillation.auto.students import students
from lnt.methods.distillation.shared import Candidate, DistilledFit, EncodedData, Fits
from lnt.methods.interface import Failure, Fit, Progress, part_of
from lnt.models.network import NetworkModel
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


def choose(encoded: EncodedData, trial: Trial, cohort: Sequence[Candidate], progress: Progress) -> Choice:
    given, training = cohort[0].spec.hyperparameters, TrainingData(encoded, trial)
    unguided, guided = (students(training, given, guided) for guided in (False, True))
    ticks, expected = count(1), (2 * len(guided) + 1) * guided[0].epochs
    search = Search(training, unguided, pick_device(given.device), lambda: progress(min(next(ticks) / expected, 1)))
    guidances = [training.guidance(own.rules, own.spec.hyperparameters.rule_temperature) for own in cohort]
    strengths = [candidate.spec.hyperparameters.rule_strength for candidate in cohort]
    return Choice(search, guidances, search.choose(guided, list(zip(guidances, strengths, strict=True))))


class FinalTrainer:
    """One trial's models, trained on all of its labels. Options that share a student share a stack."""

    def __init__(self, choice: Choice, trial: Trial) -> None:
        self._choice, self._trial, search = choice, trial, choice.search
        by_student = defaultdict(list)
        for option in dict.fromkeys([choice.search.baseline, *choice.options]):
            by_student[option.student].append(option)
        self._trainers = [
            StudentTrainer(
                search.training, student, [Arm(o.guide, ALL_LABELS) for o in options], trial.seed, search.device
            )
            for student, options in by_student.items()
        ]
        self._places = {
            option: (trainer, arm)
            for trainer, options in zip(self._trainers, by_student.values(), strict=True)
            for arm, option in enumerate(options)
        }
        self._predicted: dict[tuple[StudentTrainer, bytes], LogProbs] = {}

    def epochs(self) -> Iterator[list[Epoch]]:
        """Train. After each epoch, yield a point for each experiment, with the accuracies that the search saw."""
        choice, validated = self._choice, self._choice.search.validated
        for index, progress in enumerate(zip(*(trainer.epochs() for trainer in self._trainers), strict=True)):
            by_trainer = dict(zip(self._trainers, progress, strict=True))
            points = []
            for option in choice.options:
                trainer, arm = self._places[option]
                weight, losses = by_trainer[trainer]
                supervised, distill = losses[:, arm].tolist()
                points.append(
                    Epoch(
                        epoch=index + 1,
                        distill_weight=weight,
                        supervised_loss=supervised,
                        distill_loss=max(distill, 0.0),
                        model_accuracy=validated[option].curve[index],
                        baseline_accuracy=validated[choice.search.baseline].curve[index],
                    )
                )
            yield points

    def fit(self, member: int, candidate: Candidate) -> Fit[DistilledFit]:
        """`member` is the candidate's position in the cohort."""
        advice = Arm(self._choice.options[member].guide, ALL_LABELS).advice

        def predict(rows: Rows) -> Outputs:
            return self._outputs(member, candidate, rows, partial(self._predict, rows=rows), advice.evidence(rows))

        final = self._final(member, candidate) if self._trial.is_final else None
        return Fit(self._trial, predict, final, candidate.position)

    def _predict(self, option: Option, rows: Rows) -> LogProbs:
        trainer, arm = self._places[option]
        if (key := (trainer, rows.tobytes())) not in self._predicted:
            self._predicted[key] = trainer.predict(rows)
        return self._choice.search.validated[option].calibration(self._predicted[key][arm])

    def _outputs(
        self, member: int, candidate: Candidate, rows: Rows, predict: Callable[[Option], LogProbs], evidence: LogProbs
    ) -> Outputs:
        choice = self._choice
        option = choice.options[member]
        model, baseline = predict(option), predict(choice.search.baseline)
        if not np.isfinite(model.sum() + baseline.sum()):
            raise _diverged(option)
        taught = teacher.teacher_log_probs(torch.as_tensor(model), torch.as_tensor(evidence), option.guide.strength)
        rules = choice.guidances[member].stated_classes(rows)
        return candidate.outputs(rows, model, baseline, taught.numpy(), rules)

    def _model(self, option: Option) -> NetworkModel:
        search, (trainer, arm) = self._choice.search, self._places[option]
        *hidden, last = trainer.stack.layers(0, arm)
        layers = [*hidden, search.validated[option].calibration.folded_into(last)]
        return NetworkModel(search.training.encoded.data.schema.classes.names, trainer.featurizer, layers)

    def _final(self, member: int, candidate: Candidate) -> DistilledFit:
        choice, search = self._choice, self._choice.search
        option, guidance, training = choice.options[member], choice.guidances[member], search.training
        evidence = option.guide.guidance.held_out_evidence
        names, shares = training.encoded.data.schema.classes.names, Arm(option.guide, ALL_LABELS).advice.shares
        validation = self._outputs(
            member, candidate, search.rows, lambda tried: search.validated[tried].calibrated, evidence
        )
        return DistilledFit(
            model=self._model(option),
            baseline=self._model(search.baseline) if training.encoded.is_drawn(self._trial) else None,
            chosen={
                "rule_strength": option.guide.strength,
                **option.student.described(),
                "class_prior": dict(zip(names, shares.round(4).tolist(), strict=True)),
                "calibration_temperature": 1 / search.validated[option].calibration.sharpness,
                "baseline": choice.search.baseline.student.described(),
            },
            validation=(search.rows, validation),
            rows=training.rows,
            log_probs=self._predict(option, training.rows),
            rule_classes=guidance.all_stated_classes,
            trust=trust.by_rule() if (trust := guidance.advice(ALL_LABELS).trust) else {},
            copies=guidance.claims.copies if guidance.claims is not None else (),
            warnings=training.shift_warnings(shares),
            vary=lambda variants: search.held_out_under(option, variants, guidance.temperature),
        )


@torch.inference_mode()
def fit_auto(encoded: EncodedData, trials: Sequence[Trial], cohort: Sequence[Candidate], progress: Progress) -> Fits:
    """Run the trials on all labels side by side, so that each epoch gives a point of their mean curves."""
    by_fold: dict[int | None, list[Trial]] = defaultdict(list)
    for trial in trials:
        by_fold[trial.fold].append(trial)
    for done, (fold, seeds) in enumerate(by_fold.items()):
        fold_progress = part_of(progress, done / len(by_fold), 1 / len(by_fold))
        choices = _choices(encoded, seeds, cohort, part_of(fold_progress, 0, _SEARCH_SHARE))
        finals = [FinalTrainer(choice, trial) for choice, trial in zip(choices, seeds, strict=True)]
        for epoch, by_trial in enumerate(zip(*(final.epochs() for final in finals), strict=True), start=1):
            for candidate, points in zip(cohort, zip(*by_trial, strict=True), strict=True):
                mean = {name: fmean(point[name] for point in points) for name in points[0]}
                if fold is None and math.isfinite(sum(mean.values())):
                    candidate.history.append(Epoch(**mean | {"epoch": epoch}))  # type: ignore[typeddict-item]
            fold_progress(_SEARCH_SHARE + (1 - _SEARCH_SHARE) * epoch / choices[0].search.baseline.student.epochs)
        for member, candidate in enumerate(cohort):
            try:
                yield from (final.fit(member, candidate) for final in finals)
            except DivergedError as error:
                yield Failure(candidate.position, error)


def _choices(
    encoded: EncodedData, trials: Sequence[Trial], cohort: Sequence[Candidate], progress: Progress
) -> list[Choice]:
    distinct = {trial.labeled.tobytes(): trial for trial in trials}
    chosen = {
        key: choose(encoded, trial, cohort, part_of(progress, done / len(distinct), 1 / len(distinct)))
        for done, (key, trial) in enumerate(distinct.items())
    }
    return [chosen[trial.labeled.tobytes()] for trial in trials]


def _diverged(option: Option) -> DivergedError:
    return DivergedError(
        "training diverged: the model's predictions are not finite; lower learning_rate "
        f"(now {option.student.learning_rate:g}) or weight_decay (now {option.student.weight_decay:g})"
    )

"""Choosing the student and the strength by cross-validation over all labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from lnt.evaluation.predictions import LogProbs
from lnt.methods.distillation.auto.cross_validation import CrossValidation
from lnt.methods.distillation.auto.guidance import ALL_LABELS, Guidance, TrainingData
from lnt.methods.distillation.auto.student_trainer import Arm, Guide, StudentTrainer
from lnt.methods.distillation.auto.students import Student
from lnt.methods.distillation.shared import Variant

_USUAL_STRENGTH = 1.0
_STRENGTHS = 2.0 ** np.arange(-4, 2.1, 0.5)
_FACTORS = (0.25, 4.0)
_PRIOR_NATS = 3.0
"""The head start of the default option."""
_MOST_PARAMETERS, _MOST_UNITS = 8_000_000, 2_048


@dataclass(frozen=True)
class Option:
    student: Student
    guide: Guide


class Search:
    """Cross-validates each option once. Options that have the same student share a stack."""

    def __init__(
        self, training: TrainingData, students: Sequence[Student], device: torch.device, tick: Callable[[], None]
    ) -> None:
        """`students` are those to choose the baseline from."""
        self.training, self.device, self._tick = training, device, tick
        self.rows = np.concatenate(training.folds)
        self._labels = training.encoded.data.labels[self.rows]
        weights = training.label_weights(training.unguided.advice(ALL_LABELS).shares, ALL_LABELS)[self._labels]
        self._weights = weights / weights.mean()
        self.validated: dict[Option, CrossValidation] = {}
        unguided = [Option(student, Guide(training.unguided, 0.0)) for student in students]
        self._cross_validate(unguided)
        self.baseline = self._best(unguided)

    def _option(self, student: Student, guidance: Guidance, strength: float) -> Option:
        """Rules that have no say give the baseline itself."""
        silent = not strength or guidance.advice(ALL_LABELS).trust is None
        return self.baseline if silent else Option(student, Guide(guidance, strength))

    def _cross_validate(self, options: Iterable[Option]) -> None:
        guides = defaultdict(list)
        for option in dict.fromkeys(options):
            if option not in self.validated:
                guides[option.student].append(option.guide)
        for student, waiting in guides.items():
            size = max(1, self._arms_at_once(student) // len(self.training.folds))
            for start in range(0, len(waiting), size):
                self._cross_validate_together(student, waiting[start : start + size])

    def _arms_at_once(self, student: Student) -> int:
        units = student.hidden_dim or self.training.classes
        width = max(self.training.encoded.features_for(student.view)[0].width, 1)
        return max(1, min(_MOST_PARAMETERS // (width * units), _MOST_UNITS // units))

    def _cross_validate_together(self, student: Student, guides: Sequence[Guide]) -> None:
        folds = self.training.folds
        arms = [Arm(guide, fold) for guide in guides for fold in range(len(folds))]
        trainer = StudentTrainer(self.training, student, arms, 0, self.device)
        labels, curves = self._labels, []
        own_fold = np.repeat(np.arange(len(folds)), [len(rows) for rows in folds])[None, None, None]
        for _ in trainer.epochs():
            by_fold = trainer.predict(self.rows).reshape(len(guides), len(folds), -1, len(labels))
            held_out = np.take_along_axis(by_fold, own_fold, axis=1)[:, 0]
            curves.append((held_out.argmax(axis=1) == labels).mean(axis=1))
            self._tick()
        for guide, predictions, curve in zip(guides, held_out, np.transpose(curves).tolist(), strict=True):
            shares = guide.guidance.advice(ALL_LABELS).shares
            # An eager student may teach itself clusters that have nothing to do with the classes, and do worse than
            # the commonest class would. Others fall back on even odds, which keep a rare class in play.
            fallback = shares if student.eager else np.ones_like(shares)
            self.validated[Option(student, guide)] = CrossValidation(
                predictions, labels, self._weights, fallback, curve
            )

    @torch.inference_mode()
    def held_out_under(self, chosen: Option, variants: Sequence[Variant], temperature: float | None) -> list[LogProbs]:
        """The out-of-fold predictions of the chosen student with other rules or strengths.

        Where the rules were dropped, it takes them at the default strength, to show what each would have done.
        """
        usual = chosen.guide.strength or _USUAL_STRENGTH
        options = [
            self._option(
                chosen.student, self.training.guidance(rules, temperature), usual if strength is None else strength
            )
            for rules, strength in variants
        ]
        self._cross_validate(options)
        return [self.validated[option].calibrated for option in options]

    def choose(self, students: Sequence[Student], wanted: Sequence[tuple[Guidance, float | None]]) -> list[Option]:
        """The best option for each rule set, with its given strength if it has one."""
        first = [self._first(students, guidance, given) for guidance, given in wanted]
        self._cross_validate(option for options in first for option in options)
        chosen = [self._best(options) for options in first]
        rivals = [
            [self._option(option.student, guidance, factor * option.guide.strength) for factor in _FACTORS]
            + [self.baseline] * (not guidance.teaches_a_class)
            if given is None
            else []
            for option, (guidance, given) in zip(chosen, wanted, strict=True)
        ]
        self._cross_validate(option for own in rivals for option in own)
        return [self._best([option, *own]) for option, own in zip(chosen, rivals, strict=True)]

    def _first(self, students: Sequence[Student], guidance: Guidance, given: float | None) -> list[Option]:
        """Each student at the given strength, or else at the likeliest one."""
        if given is None and guidance.teaches_a_class:
            given = _USUAL_STRENGTH
        if given is not None:
            return [self._option(student, guidance, given) for student in students]
        likely = self._likely_strength(guidance)
        # The teacher applies the rules again at every step, and only noise holds a student back from them.
        noisy, exact = (float(f"{strength:.2g}") for strength in (np.sqrt(likely), likely / 2))
        return [self._option(student, guidance, noisy if student.dropout else exact) for student in students]

    def _likely_strength(self, guidance: Guidance) -> float:
        """The strength at which baseline x rules fits the held-out labels best, as a posterior mean.

        It is low where the student already knows what the rules know.
        """
        validated, evidence = self.validated[self.baseline], guidance.held_out_evidence
        baseline = validated.calibrated
        fits = np.array([validated.fit(baseline + strength * evidence).sum() for strength in _STRENGTHS])
        posterior = softmax(fits - 0.5 * np.log(_STRENGTHS / _USUAL_STRENGTH) ** 2)
        return np.exp(posterior @ np.log(_STRENGTHS))

    def _best(self, options: Sequence[Option]) -> Option:
        """The first option, unless another beats it by more than chance would on these labels."""
        scores = np.array([self.validated[option].scores for option in options])
        gains = scores - scores[0]
        margins = gains.sum(axis=1) - np.sqrt(len(self.rows)) * gains.std(axis=1) - _PRIOR_NATS
        return options[margins.argmax()] if margins.max() > 0 else options[0]

"""Dividing a cohort into stacks, and following their curves."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import torch

from lnt.data.splits import Trial
from lnt.errors import DivergedError
from lnt.methods.distillation.fixed.classroom import Classroom
from lnt.methods.distillation.fixed.course import Arm, Course, Plan, Recipe
from lnt.methods.distillation.study import Candidate, Fits, Study
from lnt.methods.interface import Failure, Progress
from lnt.spec.metrics import Epoch

_CACHED_UNITS = 2_048
"""Hidden units in one stack. Past this, a step's activations no longer fit a CPU's cache."""


@torch.inference_mode()
def fit_fixed(study: Study, trials: Sequence[Trial], cohort: Sequence[Candidate], progress: Progress) -> Fits:
    """Train a cohort in as few stacks as its trials allow."""
    paired = [Arm.pair(candidate) for candidate in cohort]
    arms = list(dict.fromkeys(arm for pair in paired for arm in pair))
    pairs = [(arms.index(guided), arms.index(baseline)) for guided, baseline in paired]
    course = Course(study, Recipe.of(cohort[0].spec.hyperparameters), arms)
    final, *others = _sittings(course, trials)
    diverged = set[int]()
    ticks = count(1)
    for sitting in (final, *others):
        rooms = [Classroom(course, plans) for plans in sitting]
        for epoch in range(1, course.recipe.epochs + 1):
            curves = torch.cat([room.train_epoch(epoch) for room in rooms], dim=1).mean(dim=1).T.tolist()
            weights = course.distill_weights(epoch)
            for index, (guided, baseline) in enumerate(pairs):
                if not math.isfinite(sum(curves[guided] + curves[baseline])):
                    diverged.add(index)
                    yield Failure(cohort[index].position, _diverged(epoch, course.recipe))
                elif sitting is final:
                    cohort[index].history.append(_point(epoch, weights[guided], curves[guided], curves[baseline]))
            if len(diverged) == len(cohort):
                return
            progress(next(ticks) / course.recipe.epochs / (1 + len(others)))
        for room in rooms:
            for trained in room.trained():
                yield from (trained.fit(candidate, *pair) for candidate, pair in zip(cohort, pairs, strict=True))


def _sittings(course: Course, trials: Sequence[Trial]) -> list[list[list[Plan]]]:
    """Plans by stack, and stacks by the sitting in which they train side by side.

    The trials on all labels sit first and together, so that each epoch gives a point of their mean curves.
    """
    alike: dict[int | None, dict[object, list[Plan]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        plan = Plan.of(trial, course.study.data)
        alike[trial.fold][plan.batching(course.recipe), len(plan.choosing)].append(plan)
    units = len(course.arms) * max(course.sizes[1:])
    size = max(1, _CACHED_UNITS // units) if course.device.type == "cpu" else len(trials)
    return [
        [plans[start : start + size] for plans in shapes.values() for start in range(0, len(plans), size)]
        for shapes in alike.values()
    ]


def _point(epoch: int, weight: float, guided: list[float], baseline: list[float]) -> Epoch:
    supervised, distill, accuracy = guided
    return Epoch(
        epoch=epoch,
        distill_weight=weight,
        supervised_loss=supervised,
        distill_loss=max(distill, 0.0),
        model_accuracy=accuracy,
        baseline_accuracy=baseline[-1],
    )


def _diverged(epoch: int, recipe: Recipe) -> DivergedError:
    return DivergedError(
        f"training diverged: the loss was not finite in epoch {epoch}; "
        f"lower learning_rate (now {recipe.learning_rate:g}) or weight_decay (now {recipe.weight_decay:g})"
    )

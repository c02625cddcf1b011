"""Fitting with the fixed teacher, and recording training curves.

The networks train as stacks, many at once. A stack has one network for each of its trials and each arm, where an arm
is one setting of the rules. Each experiment uses two arms: its guided model and its baseline.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import torch

from lnt.data.splits import Trial
from lnt.errors import DivergedError
from lnt.methods.distillation.fixed.setup import Arm, CohortSetup, StackSettings, TrialRows
from lnt.methods.distillation.fixed.stack_trainer import StackTrainer
from lnt.methods.distillation.shared import Candidate, EncodedData, Fits
from lnt.methods.interface import Failure, Progress
from lnt.spec.metrics import Epoch

_CACHED_UNITS = 2_048
"""Hidden units in one stack. Past this, a step's activations no longer fit a CPU's cache."""


@torch.inference_mode()
def fit_fixed(encoded: EncodedData, trials: Sequence[Trial], cohort: Sequence[Candidate], progress: Progress) -> Fits:
    """Train a cohort in as few stacks as its trials allow."""
    paired = [Arm.pair(candidate) for candidate in cohort]
    arms = list(dict.fromkeys(arm for pair in paired for arm in pair))
    pairs = [(arms.index(guided), arms.index(baseline)) for guided, baseline in paired]
    setup = CohortSetup(encoded, StackSettings.of(cohort[0].spec.hyperparameters), arms)
    final, *others = _phases(setup, trials)
    diverged = set[int]()
    epochs_done = count(1)
    for phase in (final, *others):
        trainers = [StackTrainer(setup, splits, cohort[0].spec.metric) for splits in phase]
        for epoch in range(1, setup.settings.epochs + 1):
            curves = torch.cat([trainer.train_epoch(epoch) for trainer in trainers], dim=1).mean(dim=1).T.tolist()
            weights = setup.distill_weights(epoch)
            for index, (guided, baseline) in enumerate(pairs):
                if not math.isfinite(sum(curves[guided] + curves[baseline])):
                    diverged.add(index)
                    yield Failure(cohort[index].position, _diverged(epoch, setup.settings))
                elif phase is final:
                    cohort[index].history.append(
                        _history_entry(epoch, weights[guided], curves[guided], curves[baseline])
                    )
            if len(diverged) == len(cohort):
                return
            progress(next(epochs_done) / setup.settings.epochs / (1 + len(others)))
        for trainer in trainers:
            for trained in trainer.trained():
                yield from (trained.fit(candidate, *pair) for candidate, pair in zip(cohort, pairs, strict=True))


def _phases(setup: CohortSetup, trials: Sequence[Trial]) -> list[list[list[TrialRows]]]:
    """Group the trials into stacks, and the stacks into phases. The stacks of a phase advance one epoch at a time.

    The first phase has all the trials on all labels, so that each epoch gives a point of their mean curve.
    """
    alike: dict[int | None, dict[object, list[TrialRows]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        split = TrialRows.of(trial, setup.encoded.data)
        alike[trial.fold][split.batching(setup.settings), len(split.validation)].append(split)
    units = len(setup.arms) * max(setup.sizes[1:])
    size = max(1, _CACHED_UNITS // units) if setup.device.type == "cpu" else len(trials)
    return [
        [splits[start : start + size] for splits in shapes.values() for start in range(0, len(splits), size)]
        for shapes in alike.values()
    ]


def _history_entry(epoch: int, weight: float, guided: list[float], baseline: list[float]) -> Epoch:
    supervised, distill, accuracy, score = guided
    _, _, baseline_accuracy, baseline_score = baseline
    return Epoch(
        epoch=epoch,
        distill_weight=weight,
        supervised_loss=supervised,
        distill_loss=max(distill, 0.0),
        model_accuracy=accuracy,
        baseline_accuracy=baseline_accuracy,
        model_score=score,
        baseline_score=baseline_score,
    )


def _diverged(epoch: int, settings: StackSettings) -> DivergedError:
    return DivergedError(
        f"training diverged: the loss was not finite in epoch {epoch}; "
        f"lower learning_rate (now {settings.learning_rate:g}) or weight_decay (now {settings.weight_decay:g})"
    )

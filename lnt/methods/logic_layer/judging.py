"""What a pair of networks makes of rows that it did not train on: accuracy for a table, and F1 over spans for tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.classes import UNSEEN
from lnt.data.experiment_data import Rows
from lnt.data.trials import Trial
from lnt.evaluation.figures import LogProbs, Predictions, figures
from lnt.evaluation.intervals import Interval, paired_interval
from lnt.evaluation.marks import Marks
from lnt.evaluation.spans import SpanCounts
from lnt.evaluation.verdict import verdict_on
from lnt.methods.logic_layer.problem import Problem
from lnt.methods.logic_layer.stage import Counts
from lnt.methods.logic_layer.study import Pair
from lnt.spec.metrics import Figures, Verdict

Classes = NDArray[np.int64]


def log_probs(logits: Tensor) -> LogProbs:
    return logits.log_softmax(dim=1).T.cpu().numpy()


@dataclass(frozen=True)
class Judged:
    problem: Problem
    trial: Trial
    """Of joined folds, the first."""
    rows: Rows
    seen: Predictions

    @classmethod
    def of(cls, problem: Problem, pair: Pair, rows: Rows) -> Self:
        examples, data = problem.stage.examples(rows), problem.data
        model, baseline = (log_probs(learner.logits(examples)) for learner in (pair.model, pair.baseline))
        labels = np.where(data.labels[rows] < len(data.schema.classes), data.labels[rows], UNSEEN)
        return cls(problem, pair.trial, rows, Predictions(labels, problem.units[rows], model, baseline))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows = np.concatenate([part.rows for part in parts])
        return cls(parts[0].problem, parts[0].trial, rows, Predictions.joined([part.seen for part in parts]))

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.problem, self.trial, self.rows[kept], self.seen.only(kept))

    @cached_property
    def classes(self) -> dict[str, Classes]:
        """What the model, the baseline and the labels each say."""
        seen = self.seen
        return {"model": seen.model.argmax(axis=0), "baseline": seen.baseline.argmax(axis=0), "label": seen.labels}

    @cached_property
    def counts(self) -> dict[str, Counts]:
        stage = self.problem.stage
        return {name: stage.count(stage.examples(self.rows), said) for name, said in self.classes.items()}

    def spans(self, said: Classes) -> SpanCounts:
        assert self.problem.tagset
        return self.problem.tagset.count(self.problem.data.labels[self.rows], said, self.seen.groups)

    @property
    def groups(self) -> NDArray[np.int64]:
        """For each of the `scores`, its sentence or its row's group."""
        return np.unique(self.seen.groups) if self.problem.tagset else self.seen.groups

    def scores(self, said: Classes) -> NDArray[np.float64]:
        """One for each sentence or row. Their mean is the verdict's measure."""
        return self.spans(said).shares_of_f1 if self.problem.tagset else (said == self.seen.labels).astype(np.float64)

    @property
    def figures(self) -> Figures:
        own = {f"{name}_violations": counts.violations for name, counts in self.counts.items()}
        if self.problem.tagset:
            own |= {f"{name}_f1": self.spans(self.classes[name]).f1 for name in ("model", "baseline")}
        return figures(self.seen).model_copy(update=own)


def by_seed(parts: Sequence[Judged]) -> dict[int, Judged]:
    """Each seed's folds together."""
    return {seed: Judged.joined(list(own)) for seed, own in groupby(parts, lambda part: part.trial.seed)}


def marks(seeds: Mapping[int, Judged]) -> Marks:
    """In the verdict's measure, so that a comparison has the same one."""
    if not next(iter(seeds.values())).problem.tagset:
        return Marks.of({seed: own.seen for seed, own in seeds.items()})
    return Marks.scored({seed: (own.groups, own.scores(own.classes["model"])) for seed, own in seeds.items()})


def gain(seeds: Sequence[Judged], others: Sequence[Classes]) -> Interval:
    """Of each seed's model over what another network says of the same rows."""
    gains = [own.scores(own.classes["model"]) - own.scores(said) for own, said in zip(seeds, others, strict=True)]
    return paired_interval(gains, [own.groups for own in seeds])


def judge(seeds: Sequence[Judged]) -> Verdict:
    over_baseline = gain(seeds, [own.classes["baseline"] for own in seeds])
    return verdict_on(over_baseline, "F1" if seeds[0].problem.tagset else "accuracy")

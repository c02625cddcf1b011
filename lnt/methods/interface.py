"""The contract between a method and the experiment runner.

The runner decides which rows are for training and which for evaluation. A method fits on the training rows
and yields predictors. The runner calls the predictors on the evaluation rows and scores their outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any, Generic, Literal, TypeVar

from lnt.data.splits import Observations, Rows, Trial
from lnt.data.table import Table
from lnt.errors import LntError
from lnt.evaluation.decisions import DecisionRules
from lnt.evaluation.predictions import Outputs, Predictions
from lnt.evaluation.summary_statistics import FigureValues
from lnt.spec.metrics import Epoch
from lnt.spec.plot_data import PlotData
from lnt.tasks.task import Task

Progress = Callable[[float], None]
"""Is called now and then with the share of the work that is done."""
BySeed = Mapping[int, Predictions]


def part_of(progress: Progress, start: float, share: float) -> Progress:
    """The progress of a step that begins at `start` and takes this `share` of the whole work."""
    return lambda done: progress(start + share * done)


@dataclass(frozen=True)
class FoldPolicy:
    """How many outer folds a method can afford in place of a missing test or validation table.

    With `all`, every seed runs the folds. With `shared`, the seeds divide the folds among them. With `one`, each seed
    runs the fold whose number is the seed modulo the number of folds.
    """

    for_test: Literal["all", "shared", "one"] = "all"
    """The folds where there is no test table."""
    for_validation: Literal["shared", "one"] | None = None
    """The folds where there is a test table but no validation table."""
    most_for_validation: float = inf
    enough_rows: float = inf
    """No more folds are run than it takes to hold out this many rows."""
    stratified: bool = True
    """Whether the folds spread each class evenly. That needs labels that are classes."""
    validates_itself: bool = False
    """Whether validation figures come from the method's own model selection, in `FinalFit.validation`."""

    def fold_count(self, folds: Sequence[Rows], for_validation: bool) -> int:
        """How many of these folds to run."""
        most = min(len(folds), self.most_for_validation) if for_validation else len(folds)
        return ceil(min(self.enough_rows / len(folds[0]), most))


@dataclass(frozen=True, kw_only=True)
class FinalFit:
    """The model that the user gets for one seed. A method's subclass adds whatever its `describe` needs."""

    model: Any
    chosen: dict[str, Any]
    """The settings that were chosen on the data."""
    validation: tuple[Rows, Outputs] | None = None
    """The rows that those settings were chosen on, and the held-out outputs for them."""
    decision_rules: DecisionRules = field(default_factory=dict)
    """The runner sets this, for `describe` to use."""


F = TypeVar("F", bound=FinalFit)


@dataclass(frozen=True)
class Fit(Generic[F]):
    """The predictors of one experiment in one trial."""

    trial: Trial
    predict: Callable[[Rows], Outputs]
    """The runner calls it before it asks for the next fit, and then drops it, so that its memory is freed."""
    final: F | None = None
    experiment: int = 0
    """The experiment's position in its batch."""
    predict_unseen: Callable[[Rows], Outputs] | None = None
    """For training rows, what the predictors would say if the rows were new. Decision rules are fitted on this.

    A student is surer of the texts that it was taught on, so thresholds that suit those are too high for new ones.
    """


@dataclass(frozen=True)
class Failure:
    """The error of one experiment. The others in its batch go on."""

    experiment: int
    error: LntError


@dataclass(frozen=True)
class Evaluation(Generic[F]):
    """What the runner collected from all the fits of one experiment."""

    trials: Sequence[Trial]
    finals: Sequence[F]
    """In the order of the seeds."""
    evaluated: BySeed
    """The predictions that give the verdict."""
    validation: BySeed
    evaluate: Callable[[Iterable[Fit[Any]]], BySeed]
    """Gives the predictions of further fits on the same rows as `evaluated`."""


@dataclass(frozen=True)
class Details:
    """The part of a result that is specific to a method."""

    fields: dict[str, Any] = field(default_factory=dict)
    """Fields of the metrics document, such as the table of rules."""
    warnings: Sequence[str] = ()
    exhibits: PlotData = field(default_factory=PlotData)
    class_shares: Sequence[float] | None = None
    """The classes' shares among the rows that the model will meet, if the labeled rows do not show them."""


class Method(ABC, Generic[F]):
    """Fits a batch of experiments that have the same rows."""

    data: Observations
    task: Task
    chosen: Mapping[str, Any] = {}
    """What was chosen on the data once for all seeds."""
    fold_policy: FoldPolicy

    @staticmethod
    def batch_key(spec: Any) -> Hashable:
        """Experiments with the same key are fitted in one batch. By default each is a batch of its own."""
        return object()

    @abstractmethod
    def __init__(self, specs: Sequence[Any], tables: Mapping[str, Table]) -> None:
        """Check the requests, and load and encode their rows."""

    @abstractmethod
    def fit(
        self, trials: Sequence[Trial], histories: Sequence[list[Epoch]], progress: Progress
    ) -> Iterator[Fit[F] | Failure]:
        """Yield a fit for each experiment and trial, and extend each experiment's training curve in `histories`."""

    def keeps_likeliest_class(self, experiment: int) -> bool:
        """Whether the experiment predicts the likeliest class. Otherwise the runner tunes a decision rule."""
        return False

    def figures(self, predictions: Predictions) -> FigureValues:
        """Any numbers for the metrics document that the task does not already compute."""
        return {}

    @abstractmethod
    def describe(self, experiment: int, evaluation: Evaluation[F]) -> Details:
        """The parts of one experiment's result that only this method can give, once all its fits are done."""

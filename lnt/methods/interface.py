"""What a method takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from lnt.data.table import Table
from lnt.errors import LntError
from lnt.evaluation.marks import Marks
from lnt.spec.data import Profile
from lnt.spec.exhibits import Exhibits
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Epoch, Metrics


@dataclass(frozen=True)
class Result:
    spec: Experiment
    metrics: Metrics
    history: list[Epoch]
    chosen: list[dict[str, Any]]
    """For each seed, what was chosen on the data."""
    models: Mapping[int, Any]
    """By seed: what `lnt.load` gives for the kind, such as an `lnt.Model`."""
    marks: Marks
    exhibits: Exhibits = field(default_factory=Exhibits)

    @property
    def model(self) -> Any:
        """The first seed's model."""
        return self.models[self.spec.seeds[0]]


Watcher: TypeAlias = Callable[[float, Sequence[list[Epoch]]], None]
"""Told now and then what share of the work is done, and each experiment's curves so far."""

Checker: TypeAlias = Callable[[Any, Mapping[str, Profile]], object]
Trainer: TypeAlias = Callable[[Sequence[Any], Mapping[str, Table], Watcher], list[Result | LntError]]


def unwatched(done: float, histories: Sequence[list[Epoch]]) -> None:
    """The watcher for when nobody is looking."""

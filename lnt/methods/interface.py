"""What a method takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import to_json

from lnt.data.table import Table
from lnt.errors import LntError
from lnt.evaluation.marks import Marks
from lnt.spec.data import Profile
from lnt.spec.exhibits import Exhibits
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Epoch, Metrics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lnt.report.report import Report


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        verdict = self.metrics.verdict
        return f"<lnt.Result model_accuracy={self.metrics.model_accuracy:.3f} verdict={verdict and verdict.outcome}>"

    @property
    def model(self) -> Any:
        """The first seed's model."""
        return self.models[self.spec.seeds[0]]

    @property
    def report(self) -> "Report":
        """Its plots, and a page that holds them."""
        from lnt.report.documents import ExperimentDocuments
        from lnt.report.report import Report

        return Report(
            ExperimentDocuments(spec=self.spec, metrics=self.metrics, history=self.history, exhibits=self.exhibits)
        )

    def plot(self, name: str) -> "Figure":
        """A matplotlib Figure. `report.plots` has the names."""
        return self.report.plot(name)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the model, metrics, curves, plots and `report.html`, which it returns."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.model.save(Path(folder, "model.zip"))
        # Not spec.json: that is what users call their own file, and saving beside it must not overwrite it.
        experiment = {"spec": self.spec, "chosen": self.chosen}
        for name, document in {"metrics": self.metrics, "history": self.history, "run": experiment}.items():
            Path(folder, f"{name}.json").write_bytes(to_json(document, indent=2))
        return self.report.save(folder)


Watcher: TypeAlias = Callable[[float, Sequence[list[Epoch]]], None]
"""Told now and then what share of the work is done, and each experiment's curves so far."""

Checker: TypeAlias = Callable[[Any, Mapping[str, Profile]], object]
Trainer: TypeAlias = Callable[[Sequence[Any], Mapping[str, Table], Watcher], list[Result | LntError]]


def one_by_one(
    run: Callable[[Any, Mapping[str, Table], list[Epoch], Callable[[float], None]], Result],
    specs: Sequence[Experiment],
    tables: Mapping[str, Table],
    watch: Watcher,
) -> list[Result | LntError]:
    """For experiments that share no work. `run` adds to its history, and reports what share of its work is done."""
    outcomes: list[Result | LntError] = []
    histories: list[list[Epoch]] = [[] for _ in specs]
    for spec, history in zip(specs, histories, strict=True):
        try:
            outcome = run(spec, tables, history, lambda done: watch((len(outcomes) + done) / len(specs), histories))
            outcomes.append(outcome)
        except LntError as error:
            outcomes.append(error)
    return outcomes


def unwatched(done: float, histories: Sequence[list[Epoch]]) -> None:
    """The watcher for when nobody is looking."""

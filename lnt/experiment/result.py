"""What a finished experiment gives."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from lnt.evaluation.predictions import Predictions
from lnt.spec.experiment import Experiment
from lnt.spec.metrics import Epoch, Metrics
from lnt.spec.plot_data import PlotData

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
    predictions: Mapping[int, Predictions]
    """By seed: what the model and the baseline say of each row that was evaluated."""
    exhibits: PlotData

    def __repr__(self) -> str:
        metrics, verdict = self.metrics, self.metrics.verdict
        score = None if metrics.model_score is None else round(metrics.model_score, 3)
        missed = f" never_predicted={reprlib.repr(metrics.never_predicted)}" if metrics.never_predicted else ""
        return f"<lnt.Result {metrics.metric}={score} verdict={verdict and verdict.outcome}{missed}>"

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
        # The name is not spec.json, because users give that name to their own file and it must not be overwritten.
        experiment = {"spec": self.spec, "chosen": self.chosen}
        for name, document in {"metrics": self.metrics, "history": self.history, "run": experiment}.items():
            Path(folder, f"{name}.json").write_bytes(to_json(document, indent=2))
        return self.report.save(folder)

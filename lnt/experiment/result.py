"""What a finished experiment gives."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter
from pydantic_core import to_json

from lnt.data.table import Table
from lnt.evaluation.predictions import Predictions
from lnt.experiment.audit import Audit, SaveLabels
from lnt.experiment.audited_run import AuditedRun
from lnt.experiment.deciding import decide, rescored
from lnt.experiment.scoring import HeldOut
from lnt.spec.audits import AuditOptions
from lnt.spec.base import validate
from lnt.spec.decision import DECISION, Decision
from lnt.spec.experiment import Experiment, require_classifier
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
    held_out: HeldOut
    """The predictions for the rows that took no part in training, under the default decision."""
    exhibits: PlotData
    table: Table | None = None
    """The training table, from which an audit shows rows."""
    save_audited: SaveLabels | None = None
    """For a project's run, it stores an audit's labels in the project."""
    current_class_name: Callable[[str], str] = str
    """For a project's run, it gives the name that a class has now."""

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
    def predictions(self) -> Mapping[int, Predictions]:
        """By seed: what the model and the baseline say of each row that was evaluated."""
        return (decide(self.held_out, self.spec.decision)[0] if self.spec.decision else self.held_out).evaluated

    def with_decision(self, decision: Decision | Mapping[str, Any] | None) -> Self:
        """The result with another decision, or with the default one for None. Nothing is trained again."""
        require_classifier(self.spec)
        checked = None if decision is None else validate(DECISION, decision)
        metrics = rescored(self.metrics, self.held_out, checked)
        models = {seed: model.with_decision(metrics.decision) for seed, model in self.models.items()}
        for seed, model in models.items():
            if model.provenance:
                models[seed] = model.with_provenance(to_json(model.provenance.with_scores(metrics)))
        return replace(self, spec=self.spec.model_copy(update={"decision": checked}), metrics=metrics, models=models)

    def audit(self, count: int = 40, against: "Result | None" = None, **options: Any) -> Audit:
        """Draw unlabeled rows whose labels will show whether the model beats its baseline, or the model of `against`.

        The options are `metric`, which defaults to the experiment's, and the `seed` of the draw.
        """
        request = validate(TypeAdapter(AuditOptions), {"count": count, **options})
        return Audit(self._audited(self), self._audited(against) if against else None, request, self.save_audited)

    def _audited(self, result: "Result") -> AuditedRun:
        return AuditedRun.of(result.spec, result.table, result.held_out).with_class_names(self.current_class_name)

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

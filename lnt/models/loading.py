"""Opening a model file of any kind. Only the kind's own module imports torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from lnt.data.checks.input_check import InputCheck
from lnt.errors import InputError, located
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.thresholds import ThresholdRule
from lnt.models.archive import Archive, Manifest, damaged
from lnt.models.training_summary import TrainingSummary
from lnt.spec.data import ColumnType
from lnt.spec.prediction import Prediction

if TYPE_CHECKING:
    from lnt.spec.provenance import Provenance

KINDS = {
    "table": "lnt.models.network:NetworkModel",
    "multi_label": "lnt.models.multi_label:MultiLabelModel",
    "per_row_selection": "lnt.methods.feature_selection.model:PerRowModel",
    "logic_layer": "lnt.methods.logic_layer.model:LogicModel",
    "tagger": "lnt.methods.logic_layer.model:Tagger",
    "solver_layer": "lnt.methods.solver_layer.model:SolverModel",
}


class Predictor(ABC):
    """All that the service and `load` ask of a model."""

    training = TrainingSummary()
    _provenance: bytes | None = None

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """The columns of a table that it reads, with their types."""
        return {}

    @abstractmethod
    def predictions(self, rows: Any) -> list[Prediction]:
        """An answer for each row, as the service gives it. `rows` is a list of objects, or a dataset's contents."""

    def input_check(self) -> InputCheck:
        """A new check of rows against the training rows, to give to `checked_predictions`."""
        return InputCheck(self.training.statistics)

    def checked_predictions(self, rows: Any, check: InputCheck, explain: bool = False) -> list[Prediction]:
        """As `predictions`, but the rows are added to `check`, which holds any warnings. Only tables are checked."""
        if explain:
            raise InputError("only a model of table rows gives contributions; leave 'explain' out")
        return self.predictions(rows)

    @abstractmethod
    def to_archive(self) -> Archive: ...

    @classmethod
    @abstractmethod
    def from_archive(cls, archive: Archive) -> Self:
        """Raises an InputError unless the manifest and the arrays fit each other."""

    def with_decision_rule(self, rule: DecisionRule | ThresholdRule) -> Self:
        """A copy that chooses its class by this rule. A model without probabilities has no choice to make."""
        return self

    def with_training(self, training: TrainingSummary) -> Self:
        """A copy that checks rows against this summary. Only a model of table rows keeps one."""
        return self

    @property
    def provenance(self) -> "Provenance | None":
        """The run, tables, rules and scores that the model came from. A file of format 1 or 2 has none."""
        # This imports the specs of all experiments, which predicting does not need.
        from lnt.spec.provenance import Provenance

        try:
            return Provenance.model_validate_json(self._provenance) if self._provenance else None
        except ValidationError as invalid:
            raise damaged(f"provenance.json: {invalid.errors()[0]['msg']}") from None

    def with_provenance(self, document: bytes | None) -> Self:
        """A copy whose file has this JSON of a `Provenance`."""
        return self._with(_provenance=document)

    def _with(self, **attributes: Any) -> Self:
        changed = copy(self)
        # Some subclasses are frozen, and refuse a plain assignment.
        vars(changed).update(attributes)
        return changed

    def file_contents(self) -> Archive:
        """All that the model's file holds, apart from its provenance."""
        return self.to_archive()

    def to_bytes(self) -> bytes:
        return replace(self.file_contents(), provenance=self._provenance).to_bytes()

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())


def read_model(file: IO[bytes]) -> Predictor:
    return model_from(Archive.read(file))


def model_from(archive: Archive) -> Predictor:
    manifest = archive.manifest(Manifest)
    if (kind := manifest.kind) not in KINDS:
        raise InputError(f"this version of lnt knows no model of the kind {kind[:80]!r}; upgrade lnt")
    model_class: type[Predictor] = resolve_name(KINDS[kind])
    model = model_class.from_archive(archive).with_decision_rule(manifest.decision_rule)
    return model.with_training(manifest.training).with_provenance(archive.provenance)


def load(path: str | PathLike[str]) -> Any:
    """Open a model file, which gives an `lnt.Model` if it was trained on a table. Nothing in it is ever executed."""
    with Path(path).open("rb") as file, located(subject=f"file {str(path)!r}"):
        return read_model(file)

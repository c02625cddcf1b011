"""Train a classifier from few labels, many unlabeled rows and the rules that you know."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lnt.errors import DivergedError, InputError, LntError

if TYPE_CHECKING:
    from lnt.batch.prediction_files import predict_file
    from lnt.client import Client
    from lnt.data.sql import read_sql
    from lnt.estimator import RuleClassifier
    from lnt.experiment.audit import Audit
    from lnt.experiment.result import Result
    from lnt.methods.solver_layer.layer import SolverLayer
    from lnt.model_selection import LabeledKFold, labeled_scorer
    from lnt.models.classifier import Model
    from lnt.models.loading import load
    from lnt.projects.local_project import Project
    from lnt.rules.smt.solving import Solver
    from lnt.rules.theories.theory import Theory
    from lnt.running import run
    from lnt.spec.findings import InputWarning

__all__ = [
    "Audit",
    "Client",
    "DivergedError",
    "InputError",
    "InputWarning",
    "LabeledKFold",
    "LntError",
    "Model",
    "Project",
    "Result",
    "RuleClassifier",
    "Solver",
    "SolverLayer",
    "Theory",
    "labeled_scorer",
    "load",
    "predict_file",
    "read_sql",
    "run",
]

# Imported on first use, so that the command line and the API start without torch.
_HOMES = {
    "Audit": "lnt.experiment.audit",
    "Client": "lnt.client",
    "InputWarning": "lnt.spec.findings",
    "LabeledKFold": "lnt.model_selection",
    "Model": "lnt.models.classifier",
    "Project": "lnt.projects.local_project",
    "Result": "lnt.experiment.result",
    "RuleClassifier": "lnt.estimator",
    "Solver": "lnt.rules.smt.solving",
    "SolverLayer": "lnt.methods.solver_layer.layer",
    "Theory": "lnt.rules.theories.theory",
    "labeled_scorer": "lnt.model_selection",
    "load": "lnt.models.loading",
    "predict_file": "lnt.batch.prediction_files",
    "read_sql": "lnt.data.sql",
    "run": "lnt.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lnt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

"""The methods, one folder for each kind of experiment.

A folder holds `checking.py`, which refuses a bad request without importing torch, and `method.py`, which fits models.
`interface.py` says what the experiment runner expects of a method.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from lnt.data.label_sets import ask_about_several_labels
from lnt.data.schema import resolve_schema
from lnt.errors import InputError, located
from lnt.evaluation.decisions import resolved
from lnt.evaluation.slices import compile_slices
from lnt.methods.interface import Method
from lnt.spec.data import Profile, TableData, TaggingData, ToyData
from lnt.spec.experiment import Experiment, require_classifier

KINDS = {
    "distill": ("distillation", "Distillation"),
    "feature_selection": ("feature_selection", "FeatureSelection"),
    "logic_layer": ("logic_layer", "LogicLayer"),
    "solver_layer": ("solver_layer", "SolverLayerMethod"),
}
"""The folder and the class of each kind."""


def check(spec: Experiment, profiles: Mapping[str, Profile]) -> None:
    """Raise an InputError unless the experiment can run on the tables that these profiles describe."""
    folder, _ = KINDS[spec.kind]
    if type(spec.data) is TableData:
        ask_about_several_labels(spec.data, profiles[spec.data.dataset])
    resolve_name(f"{__name__}.{folder}.checking:check")(spec, profiles)
    rules = spec.rules if spec.kind == "distill" else None
    if spec.decision:
        with located("decision", subject="decision"):
            schema = resolve_schema(require_classifier(spec), profiles, rules)
            resolved(spec.decision, schema.classes.names, schema.space.multi_label)
    if spec.slices:
        if isinstance(spec.data, TaggingData) or not isinstance(spec.data, TableData | ToyData):
            raise InputError(
                "slices select rows of a table, so a tagger or a solver layer takes none; leave them out",
                ("slices",),
            )
        compile_slices(spec.slices, resolve_schema(spec.data, profiles, rules))


def method_class(kind: str) -> type[Method[Any]]:
    folder, name = KINDS[kind]
    return resolve_name(f"{__name__}.{folder}.method:{name}")

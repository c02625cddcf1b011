"""Running an experiment in this process, with no service."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lnt import methods
from lnt.data.files.frames import as_frame
from lnt.data.table import Table
from lnt.errors import InputError, LntError, located
from lnt.experiment.result import Result
from lnt.experiment.runner import Watcher, run_experiments, unwatched
from lnt.spec.base import validate
from lnt.spec.common import BaseExperiment
from lnt.spec.experiment import EXPERIMENT, Experiment
from lnt.spec.files import read_bytes, read_document, with_rules

Spec = Mapping[str, Any] | Experiment | str | PathLike[str]


def run(spec: Spec, *, watch: Watcher = unwatched) -> Result:
    """Train and evaluate one experiment, given as a mapping or as the path of a spec file.

    Where a request to the service takes a dataset's id, this takes a path, a data frame or a mapping of arrays,
    and `rules` may be a path too. Paths are relative to the spec file, or else to the current folder.
    """
    experiment, tables = load_experiment(spec)
    (outcome,) = run_experiments([experiment], tables, watch)
    if isinstance(outcome, LntError):
        raise outcome
    return outcome


def load_experiment(spec: Spec) -> tuple[Experiment, dict[str, Table]]:
    """A checked experiment, and the tables that it names."""
    document, folder = spec, Path()
    if isinstance(spec, str | PathLike):
        document, folder = read_document(Path(spec)), Path(spec).parent
    elif isinstance(spec, BaseExperiment):
        document = spec.model_dump()
    if not isinstance(document, Mapping):
        raise InputError('a spec is an object, such as {"rules": "multi_good"}')
    document = with_rules(document, folder)
    frames = _take_frames(document)
    experiment = validate(EXPERIMENT, document)
    tables = {}
    for role, reference in experiment.data.references.items():
        with located("data", role):
            if reference not in frames:
                tables[reference] = Table.from_file(read_bytes(folder / reference), reference)
            elif experiment.kind == "solver_layer":
                tables[reference] = Table.from_arrays(frames[reference])
            else:
                tables[reference] = Table.from_frame(as_frame(frames[reference]))
    methods.check(experiment, {reference: table.profile for reference, table in tables.items()})
    return experiment, tables


def _take_frames(document: dict[str, Any]) -> dict[str, Any]:
    """Leave only text where the document names its tables, and return the frames that stood there."""
    if not isinstance(document.get("data"), Mapping):
        return {}
    data = document["data"] = dict(document["data"])
    names: dict[int, str] = {}
    frames = {}
    for role in ("dataset", "validation", "test"):
        source = data.get(role)
        if isinstance(source, PathLike):
            data[role] = str(Path(source))
        elif hasattr(source, "columns") or isinstance(source, list | Mapping):
            data[role] = names.setdefault(id(source), f"<{role} frame>")
            frames[data[role]] = source
    return frames

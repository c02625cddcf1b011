"""Running an experiment in this process, with no service."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lnt import methods
from lnt.data.loading import table_from_arrays, table_from_frame, table_from_path
from lnt.data.table import Table
from lnt.errors import InputError, LntError, located
from lnt.experiment.result import Result
from lnt.experiment.runner import Watcher, run_experiments, unwatched
from lnt.spec.base import validate
from lnt.spec.common import BaseExperiment
from lnt.spec.data import Datasets, naming_the_table
from lnt.spec.experiment import EXPERIMENT, Experiment
from lnt.spec.files import read_document, with_rules
from lnt.spec.queries import query_in
from lnt.spec.reading import log_notices, with_read_options

Spec = Mapping[str, Any] | Experiment | str | PathLike[str]


def run(spec: Spec, *, watch: Watcher = unwatched, **read_options: Any) -> Result:
    """Train and evaluate one experiment, given as a mapping or as the path of a spec file.

    Where a request to the service takes a dataset's id, this takes a path, a SQL query, a data frame or a mapping of
    arrays, and `rules` may be a path too. Paths are relative to the spec file, or else to the current folder.
    Options such as `sheet` or `decimal` may stand in the spec's `data`, or be given here.
    """
    experiment, tables = load_experiment(spec, **read_options)
    (outcome,) = run_experiments([experiment], tables, watch)
    if isinstance(outcome, LntError):
        raise outcome
    return outcome


def load_experiment(spec: Spec, **read_options: Any) -> tuple[Experiment, dict[str, Table]]:
    """A checked experiment, and the tables that it names."""
    document, folder = spec, Path()
    if isinstance(spec, str | PathLike):
        document, folder = read_document(Path(spec)), Path(spec).parent
    elif isinstance(spec, BaseExperiment):
        document = spec.model_dump()
    if not isinstance(document, Mapping):
        raise InputError('a spec is an object, such as {"rules": "multi_good"}')
    document = with_rules(with_read_options(document, read_options), folder)
    frames = _take_frames(document, folder)
    experiment = validate(EXPERIMENT, document)
    tables = {}
    for role, reference in experiment.data.references.items():
        assert isinstance(experiment.data, Datasets)
        with located("data", role), naming_the_table(role, experiment.data):
            source, options = getattr(experiment.data, role), experiment.data.read_options(role)
            if source not in frames:
                tables[reference] = table_from_path(folder / source, options)
            elif experiment.kind == "solver_layer":
                tables[reference] = table_from_arrays(frames[source])
            else:
                tables[reference] = table_from_frame(frames[source], options)
                log_notices(source, tables[reference].profile.notices)
    methods.check(experiment, {reference: table.profile for reference, table in tables.items()})
    return experiment, tables


def _take_frames(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Leave only text where the document names its tables, and return the frames that stood there.

    A SQL query counts as the frame that it gives.
    """
    if not isinstance(document.get("data"), Mapping):
        return {}
    data = document["data"] = dict(document["data"])
    names: dict[int, str] = {}
    frames = {}
    for role in ("dataset", "validation", "test", "unlabeled"):
        source = data.get(role)
        with located("data", role):
            if query := query_in(source, folder):
                # SQLAlchemy is slow to import.
                from lnt.data.sql import read_sql

                source = read_sql(query)
        if isinstance(source, PathLike):
            data[role] = str(Path(source))
        elif hasattr(source, "columns") or isinstance(source, list | Mapping):
            data[role] = names.setdefault(id(source), f"<{role} frame>")
            frames[data[role]] = source
    return frames

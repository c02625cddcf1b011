"""Turning a project into an ordinary experiment, on a copy of its table that holds the labels as they stand."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from lnt import methods
from lnt.data.label_cells import joined
from lnt.data.label_set_leakage import with_label_checks
from lnt.data.table import Table
from lnt.errors import InputError
from lnt.projects.state import State
from lnt.projects.tables import as_written_by_lnt, uploaded_labels, with_columns, with_labels
from lnt.spec.base import validate
from lnt.spec.data import LabelChecks, TableData
from lnt.spec.experiment import EXPERIMENT, Experiment
from lnt.spec.projects import RunRequest
from lnt.store import Store, datasets, projects
from lnt.store.dataset_files import read_tables, table_files
from lnt.store.project_definition import ProjectClasses
from lnt.store.tables import new_id

_CHOSEN_COLUMN = "lnt.chosen"


@dataclass(frozen=True)
class Snapshot:
    """A checked experiment, and its tables by the ids of the uploads that they were made from."""

    spec: Experiment
    tables: dict[str, Table]


def labeled_table(state: State) -> tuple[TableData, Table]:
    """The project's table with its labels and a column that marks the chosen rows, and the `data` that reads it."""
    label, classes, base = state.definition.data.label, state.definition.classes, state.table.table
    empty, codes = base.frame[label], state.labels["code"]
    labels = empty.clone().scatter(state.labeled, codes.replace({code: classes.label(code) for code in codes.unique()}))
    chosen = empty.clone().scatter(state.labeled[state.is_chosen], state.labels["picked"].filter(state.is_chosen))
    table = with_columns(base, {label: labels, _CHOSEN_COLUMN: chosen})
    # A column that leaked the uploaded labels still does, and the new labels may show another.
    data = as_written_by_lnt(state.definition.data)
    table = with_label_checks(replace(table, profile=table.profile.model_copy(update={"as_label": {}})), data)
    checks = table.profile.as_label.setdefault(data.label_key, LabelChecks())
    checks.giveaways |= base.profile.leaks(state.definition.data.label_key)
    return data.model_copy(update={"classes": classes.names, "chosen": _CHOSEN_COLUMN}), table


def snapshot(store: Store, state: State, request: RunRequest) -> Snapshot:
    """Raises an InputError if the experiment could not run."""
    definition, (data, table) = state.definition, labeled_table(state)
    if not (len(state.labeled) or definition.rules or data.validation or state.schema.text_features):
        raise InputError("the project has nothing to learn from yet; label some rows, or write a rule")
    others = read_tables(store.files, [id for role, id in data.sources.items() if role != "dataset"])
    tables = {data.dataset: table} | {id: _with_current_names(other, state) for id, other in others.items()}
    fixed = {"name": definition.name, "metric": definition.metric, "data": data, "rules": definition.rules}
    spec = validate(EXPERIMENT, fixed | {field: value for field, value in request if value is not None})
    methods.check(spec, {id: table.profile for id, table in tables.items()})
    return Snapshot(spec, tables)


def _with_current_names(table: Table, state: State) -> Table:
    data, classes = state.definition.data, state.definition.classes
    if not _rewrites_labels(classes):
        return table
    labels = uploaded_labels(table, data.model_copy(update={"classes": classes.spellings.names}))
    current = {label: joined(map(classes.current, classes.named_in(label))) for label in labels.drop_nulls().unique()}
    return with_labels(table, data, labels.replace(current))


def _rewrites_labels(classes: ProjectClasses) -> bool:
    """Whether a run needs its own copies of the test and validation tables."""
    return bool(classes.former) or classes.multi_label


def stored_snapshot(store: Store, state: State, request: RunRequest) -> Experiment:
    """The experiment, naming datasets that never change. Runs on the same labels share them."""
    definition, id, taken = state.definition, state.stored.summary.id, snapshot(store, state, request)
    data, labels = taken.spec.data, state.labels.select("row", "code", "picked")
    assert isinstance(data, TableData)
    content = _digest(
        id, definition.model_dump_json(include={"parts", "data", "classes"}), labels.sort("row").write_csv()
    )
    name = f"{definition.name[:200]}, with {len(labels):,} labels"
    ids = {"dataset": _stored(store, taken.tables[data.dataset], name, content)}
    for role in data.sources.keys() - {"dataset"} if _rewrites_labels(definition.classes) else ():
        digest = _digest(source := data.sources[role], definition.model_dump_json(include={"data", "classes"}))
        ids[role] = _stored(store, taken.tables[source], f"{definition.name[:200]}, {role} table", digest)
    evaluated = labels.filter(np.logical_not(state.is_chosen)).select("row", "code").sort("row")
    projects.add_snapshot(store, id, ids["dataset"], len(labels), data.test or _digest(evaluated.write_csv())[:16])
    return taken.spec.model_copy(update={"data": data.model_copy(update=ids)})


def _stored(store: Store, table: Table, name: str, digest: str) -> str:
    if earlier := datasets.find_by_digest(store, digest):
        return earlier.id
    id = new_id()
    return datasets.add(store, id, name, table.profile, table_files(id, table), digest).id


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()

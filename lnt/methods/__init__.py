"""The methods, one folder for each kind of experiment.

A folder holds `checking.py`, which imports no torch, and `training.py`. `interface.py` gives their shapes.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module

from lnt.data.table import Table
from lnt.errors import LntError
from lnt.methods.interface import Checker, Result, Trainer, Watcher, unwatched
from lnt.spec.data import Profile, TableData
from lnt.spec.experiment import Experiment


def _folder(kind: str) -> str:
    return "distillation" if kind == "distill" else kind


def check(spec: Experiment, profiles: Mapping[str, Profile]) -> None:
    """Raise an InputError unless the experiment can run on the tables that these profiles describe."""
    checker: Checker = import_module(f"{__name__}.{_folder(spec.kind)}.checking").check
    checker(spec, profiles)


def trainer(kind: str) -> Trainer:
    found: Trainer = import_module(f"{__name__}.{_folder(kind)}.training").train
    return found


def train(
    specs: Sequence[Experiment], tables: Mapping[str, Table], watch: Watcher = unwatched
) -> list[Result | LntError]:
    """Run experiments of one kind together. Each gets the result, or the error, that it would get alone."""
    tables = dict(tables)
    for data in (spec.data for spec in specs):
        if type(data) is TableData:
            tables[data.dataset] = tables[data.dataset].with_label(data.label)
    return trainer(specs[0].kind)(specs, tables, watch)

"""The paired interval for the difference between two experiments that were evaluated on the same rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lnt.data.splits import FEWEST_TO_EVALUATE
from lnt.data.table import Table
from lnt.evaluation.metrics import mean_of, paired_gain
from lnt.experiment.audited_run import hidden_columns
from lnt.experiment.predictions_file import has_predictions, read_scores, shared_rows
from lnt.spec.comparison import Paired
from lnt.spec.data import Profile, TableData, TaggingData, ToyData
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import measure_of
from lnt.spec.solver_layer import SolverLayerExperiment
from lnt.store.dataset_files import read_tables
from lnt.store.files import Files
from lnt_service.runs import PublishedRun, Run
from lnt_service.stored_models import not_found_if_missing

_OTHER_ROWS = "they were not evaluated on the same rows and labels"


class UnpairedError(Exception):
    """Says why two experiments have no paired interval."""


def pair(files: Files, first: Run, second: Run) -> tuple[Paired, bool]:
    """The interval, and whether it rests on all evaluation rows of both.

    Runs on a table that has gained labels in between, as in a project, are compared on the rows that they share.
    """
    paths = []
    for run in (first, second):
        if run.predictions is None:
            raise UnpairedError(f"the status of {run.id} is {run.metrics.status!r}")
        paths.append(run.predictions)
    if _prediction_task(first.spec) != _prediction_task(second.spec):
        raise UnpairedError(_OTHER_ROWS)
    is_relabeled = _only_labels_differ(files, first, second)
    with not_found_if_missing("file of predictions"):
        stored = [files.read(path) for path in paths]
    metric = first.metric if all(map(has_predictions, stored)) or first.metric == "span_f1" else "accuracy"
    if is_relabeled and not all(map(has_predictions, stored)):
        raise UnpairedError(_OTHER_ROWS)
    shared, same_rows = shared_rows(*stored) if is_relabeled else (None, True)
    if shared is not None and len(shared) < FEWEST_TO_EVALUATE:
        raise UnpairedError(_OTHER_ROWS)
    before, after = (
        read_scores(content, metric, run.spec.decision, shared)
        for content, run in zip(stored, (first, second), strict=True)
    )
    if not before or not after:
        raise UnpairedError("one of them was not scored, since it has too few labeled rows")
    seeds, in_fold_order = _seed_pairs(first.spec, second.spec), not (first.spec.data.test or is_relabeled)
    pairs = []
    for one, other in seeds:
        old, new = (side.by_group() if in_fold_order else side for side in (before[one], after[other]))
        if len(old.values) != len(new.values) or (in_fold_order and not np.array_equal(old.groups, new.groups)):
            raise UnpairedError(_OTHER_ROWS)
        # Rows that share a group in either experiment are not independent, so the coarser grouping is used.
        groups = min(old.groups, new.groups, key=lambda grouping: len(np.unique(grouping)))
        pairs.append((replace(new, groups=groups), old))
    interval, rows = paired_gain(metric, pairs), len(pairs[0][0].values)
    second_score, first_score = (mean_of(metric, side) for side in zip(*pairs, strict=True))
    figures = {"first_score": first_score, "second_score": second_score, **vars(interval)}
    return Paired(**figures, metric=metric, measure=measure_of(metric), rows=rows, seeds=seeds), same_rows


def _prediction_task(spec: Experiment) -> object:
    """A value that is equal for two experiments only if they predict the same thing on the same kind of rows."""
    if isinstance(spec, SolverLayerExperiment):
        return bool(spec.data.test), set(spec.theory.outputs)
    if isinstance(spec.data, ToyData):
        return "toy", spec.data.test, spec.data.positive_share
    if isinstance(spec.data, TaggingData):
        # A CoNLL file has no header, so the label's position is compared and not its name.
        return bool(spec.data.test), [name.casefold() == spec.data.label.casefold() for name in spec.data.columns]
    reading = bool(spec.data.multi_label), spec.data.label_separator, spec.data.no_class
    return bool(spec.data.test), set(spec.data.label_sources), reading


def _only_labels_differ(files: Files, *runs: Run) -> bool:
    """False if the evaluation tables are equal. Raises an UnpairedError unless they hold the same rows.

    A training table may differ in its labels and in rows at its end, and a test table in the names of its classes.
    Contents are compared, since a file may have been uploaded twice.
    """
    ids = {used.get("test") or used["dataset"]: run for run in runs if (used := run.spec.data.references)}
    if len(ids) < 2:
        return False
    try:
        one, other = read_tables(files, ids).values()
    except FileNotFoundError:
        if _is_same_file(files, ids):
            return False
        raise UnpairedError("the table that one of them was evaluated on has been deleted") from None
    if one.frame.equals(other.frame):
        return False
    if not (sources := [run.spec.data for run in runs if type(run.spec.data) is TableData]):
        raise UnpairedError(_OTHER_ROWS)
    labels = {name for data in sources for name in hidden_columns(data, one)}
    names, other_names = (set(table.frame.columns) - labels for table in (one, other))
    rows = np.arange(min(one.frame.height, other.frame.height))
    if names != other_names or not one.has_same_cells(other, rows, names):
        raise UnpairedError(_OTHER_ROWS)
    # A cell with several labels that has changed may look like a class that was renamed.
    if sources[0].test and (sources[0].multi_label or not _only_class_names_differ(one, other, sources[0].label)):
        raise UnpairedError(_OTHER_ROWS)
    return not sources[0].test


def _only_class_names_differ(one: Table, other: Table, label: str) -> bool:
    """Whether each class of one table is a class of the other, under the same name or under a new one."""
    if one.frame.height != other.frame.height:
        return False
    before, after = (table.typed({table.profile.label(label): "category"}).to_series() for table in (one, other))
    pairs, old_names, new_names = set(zip(before, after, strict=True)), set(before), set(after)
    return len(pairs) == len(old_names) == len(new_names) and all(
        old == new or (None not in (old, new) and old not in new_names and new not in old_names) for old, new in pairs
    )


def _is_same_file(files: Files, runs_by_table: dict[str, Run]) -> bool:
    """Whether two tables were read alike from equal files. A published model keeps the profile of a deleted table."""

    def profile(id: str, run: Run) -> Profile:
        kept = run.profiles[id] if isinstance(run, PublishedRun) else read_tables(files, [id])[id].profile
        return kept.model_copy(update={"file_name": None})

    with suppress(FileNotFoundError):
        one, other = (profile(id, run) for id, run in runs_by_table.items())
        # A project's table has the checksum of the file that it began with, but no upload of its own.
        return one.sha256 is not None and one.upload_is_kept and one == other
    return False


def _seed_pairs(first: Experiment, second: Experiment) -> list[tuple[int, int]]:
    if common := [(seed, seed) for seed in first.seeds if seed in second.seeds]:
        return common
    if isinstance(first.data, ToyData):
        raise UnpairedError("each seed of the toy task has test rows of its own, and they share no seed")
    return list(zip(first.seeds, second.seeds, strict=False))

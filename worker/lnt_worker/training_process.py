"""The child process in which a worker runs one job: training, or predicting for a batch.

It reads and writes files but never uses the database, so it can be killed, or freeze, without holding a lock.
"""

import gc
import logging
import platform
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from socket import socket

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from lnt import methods
from lnt.errors import DiskFullError, LntError, UnavailableError
from lnt.experiment.predictions_file import to_parquet
from lnt.experiment.result import Result
from lnt.experiment.runner import run_experiments
from lnt.rules.parsing import parser
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.metrics import Epoch
from lnt.store.dataset_files import read_tables
from lnt.store.experiments import score_columns
from lnt.store.files import DISK_FULL, Files, model_path, predictions_path
from lnt.store.jobs import Claim, Completion
from lnt.store.model_files import store_encoders_apart
from lnt_worker.batch_prediction import predict_batch
from lnt_worker.child_lifetime import exit_with_parent

REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)


class ChildMessage(BaseModel):
    """What the child sends to the worker, as one line of JSON. The last message has `completions` or `failure`."""

    progress: float = 0.0
    histories: dict[str, str] = {}
    completions: dict[str, Completion] | None = None
    failure: str | None = None
    """Set when the cause lies outside the experiments, such as a storage outage, so that a retry may succeed.

    An experiment's own error, which a retry would only repeat, is in its completion.
    """
    needs_storage: int | None = None
    """Set if the failure is that the storage is down or full: the number of bytes that it must be able to take."""


@cache
def preload() -> None:
    """Import the training code in the worker, so that each forked child starts with it loaded.

    Nothing here may run a torch or Polars operation, because their thread pools do not survive a fork.
    """
    for kind in methods.KINDS:
        methods.method_class(kind)
    parser()
    _versions()
    # Otherwise a child's first full garbage collection would write to, and so copy, all memory shared with the worker.
    gc.freeze()


@cache
def _versions() -> str:
    libraries = {name: version(name) for name in ("lnt", "torch", "numpy", "polars")}
    return to_json({**libraries, "python": platform.python_version()}).decode()


def main(storage_url: str, parent: socket) -> None:
    """Get ready, wait for a claim from the parent, and run its job."""
    exit_with_parent()
    preload()
    files = Files(storage_url)
    with parent.makefile("rb") as lines:
        if not (line := lines.readline()):
            return
    claim = Claim(**from_json(line))
    try:
        run = _predict if claim.is_batch else _train
        with _full_disk_as_unavailable(files):
            message = ChildMessage(completions=run(claim, files, parent))
    except UnavailableError as error:
        # The child tries the storage, because the worker could not renew its lease while it waited for an answer.
        is_outage = isinstance(error, DiskFullError) or storage_error(files, error.size)
        message = ChildMessage(failure=error.summary, needs_storage=error.size if is_outage else None)
    except FileNotFoundError:
        message = ChildMessage(failure="the worker did not find a file; give it the same LNT_STORAGE_URL as the API")
    except Exception as error:
        if not isinstance(error, LntError):
            log.exception("internal error", extra={"job": claim.job})
        reason = str(error) if isinstance(error, LntError) else f"internal error: {error!r}"
        message = ChildMessage(completions=dict.fromkeys(claim.specs, Completion(error=reason)))
    _send(parent, message)


@contextmanager
def _full_disk_as_unavailable(files: Files) -> Iterator[None]:
    """A full temporary folder is no fault of the job's either."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        failure = UnavailableError("the worker's temporary folder is full", str(error))
        # If the storage is on the same disk, the job waits until that has more room than was too little now.
        if Path(files.url).exists() and Path(files.url).stat().st_dev == Path(tempfile.gettempdir()).stat().st_dev:
            failure.size = shutil.disk_usage(files.url).free + (1 << 20)
        raise failure from error


def storage_error(files: Files, size: int) -> UnavailableError | None:
    """Why the storage cannot take this many bytes, or None if it can."""
    try:
        files.probe(size)
    except UnavailableError as error:
        return error
    return None


def _send(parent: socket, message: ChildMessage) -> None:
    parent.sendall(to_json(message) + b"\n")


def _predict(claim: Claim, files: Files, parent: socket) -> dict[str, Completion]:
    return predict_batch(claim, files, lambda done: _send(parent, ChildMessage(progress=done)))


def _train(claim: Claim, files: Files, parent: socket) -> dict[str, Completion]:
    specs = [EXPERIMENT.validate_json(spec) for spec in claim.specs.values()]
    used = {dataset for spec in specs for dataset in spec.data.references.values()}
    tables = read_tables(files, used)
    reported = time.monotonic()

    def report_progress(done: float, histories: Sequence[list[Epoch]]) -> None:
        nonlocal reported
        if time.monotonic() - reported >= REPORT_SECONDS:
            curves = {id: to_json(epochs).decode() for id, epochs in zip(claim.specs, histories, strict=True) if epochs}
            _send(parent, ChildMessage(progress=done, histories=curves))
            reported = time.monotonic()

    outcomes = dict(zip(claim.specs, run_experiments(specs, tables, report_progress), strict=True))
    _write_result_files(files, outcomes, claim.attempt)
    return {id: _completion(outcome) for id, outcome in outcomes.items()}


def _write_result_files(files: Files, outcomes: Mapping[str, Result | LntError], attempt: int) -> None:
    """Store the predictions and the models of the experiments that succeeded."""
    contents = {}
    for id, outcome in outcomes.items():
        if isinstance(outcome, Result):
            contents[predictions_path(id, attempt)] = to_parquet(outcome.held_out)
            for seed, model in outcome.models.items():
                path = model_path(id, attempt, seed)
                provenance = to_json(model.provenance.with_ids(id, outcome.spec.data.references))
                archive = replace(model.file_contents(), provenance=provenance)
                contents[path] = store_encoders_apart(files, archive, path)
    files.write(contents)


def _completion(outcome: Result | LntError) -> Completion:
    if isinstance(outcome, LntError):
        return Completion(error=str(outcome))
    return Completion(
        columns=score_columns(outcome.metrics),
        documents={
            "metrics": outcome.metrics.model_dump_json(),
            "history": to_json(outcome.history).decode(),
            "chosen": to_json(outcome.chosen).decode(),
            "exhibits": outcome.exhibits.model_dump_json(),
            "versions": _versions(),
        },
    )

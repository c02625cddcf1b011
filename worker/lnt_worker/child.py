"""The process in which one job trains. It reads and writes files, but never touches the database.

So it can be killed at any moment, and it cannot freeze while it holds a lock.
"""

import gc
import logging
import platform
import time
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from socket import socket

from pydantic import BaseModel
from pydantic_core import to_json

from lnt import methods
from lnt.errors import LntError, UnavailableError
from lnt.experiment.result import Result
from lnt.experiment.runner import run_experiments
from lnt.experiment.stored import to_parquet
from lnt.rules.parsing import parser
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.metrics import Epoch
from lnt.store.dataset_files import read_tables
from lnt.store.files import Files, model_path, predictions_path
from lnt.store.jobs import Claim, Ending
from lnt_worker.child_lifetime import exit_with_parent

REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)


class Report(BaseModel):
    """What the child tells its parent, one to a line. The last report has `endings` or `failure`."""

    progress: float = 0.0
    histories: dict[str, str] = {}
    endings: dict[str, Ending] | None = None
    failure: str | None = None
    """Something outside the experiment went wrong, so another attempt may succeed."""


def preload() -> None:
    """Do in the parent what every child would repeat.

    Nothing here may run a torch or Polars operation: their thread pools do not survive a fork.
    """
    for kind in methods.KINDS:
        methods.method_class(kind)
    parser()
    _versions()
    # Or a child's first full collection would touch, and so copy, every page that it shares with its parent.
    gc.freeze()


@cache
def _versions() -> str:
    libraries = {name: version(name) for name in ("lnt", "torch", "numpy", "polars")}
    return to_json({**libraries, "python": platform.python_version()}).decode()


def main(claim: Claim, storage_url: str, parent: socket) -> None:
    exit_with_parent()
    try:
        report = Report(endings=_train(claim, Files(storage_url), parent))
    except UnavailableError as error:
        report = Report(failure=error.summary)
    except FileNotFoundError:
        report = Report(failure="the worker did not find a file; give it the same LNT_STORAGE_URL as the API")
    except Exception as error:
        if not isinstance(error, LntError):
            log.exception("internal error", extra={"job": claim.job})
        reason = str(error) if isinstance(error, LntError) else f"internal error: {error!r}"
        report = Report(endings=dict.fromkeys(claim.specs, Ending(error=reason)))
    _send(parent, report)


def _send(parent: socket, report: Report) -> None:
    parent.sendall(to_json(report) + b"\n")


def _train(claim: Claim, files: Files, parent: socket) -> dict[str, Ending]:
    specs = [EXPERIMENT.validate_json(spec) for spec in claim.specs.values()]
    used = {dataset for spec in specs for dataset in spec.data.references.values()}
    tables = read_tables(files, used)
    reported = time.monotonic()

    def watch(done: float, histories: Sequence[list[Epoch]]) -> None:
        nonlocal reported
        if time.monotonic() - reported >= REPORT_SECONDS:
            curves = {id: to_json(own).decode() for id, own in zip(claim.specs, histories, strict=True) if own}
            _send(parent, Report(progress=done, histories=curves))
            reported = time.monotonic()

    outcomes = dict(zip(claim.specs, run_experiments(specs, tables, watch), strict=True))
    contents = {}
    for id, outcome in outcomes.items():
        if isinstance(outcome, Result):
            contents[predictions_path(id, claim.attempt)] = to_parquet(outcome.predictions)
            contents |= {model_path(id, claim.attempt, seed): own.to_bytes() for seed, own in outcome.models.items()}
    files.write(contents)
    return {id: _ending(outcome) for id, outcome in outcomes.items()}


def _ending(outcome: Result | LntError) -> Ending:
    if isinstance(outcome, LntError):
        return Ending(error=str(outcome))
    metrics, verdict = outcome.metrics, outcome.metrics.verdict
    return Ending(
        figures={
            "model_accuracy": metrics.model_accuracy,
            "baseline_accuracy": metrics.baseline_accuracy,
            "gain": verdict and verdict.gain,
            "outcome": verdict and verdict.outcome,
        },
        documents={
            "metrics": metrics.model_dump_json(),
            "history": to_json(outcome.history).decode(),
            "chosen": to_json(outcome.chosen).decode(),
            "exhibits": outcome.exhibits.model_dump_json(),
            "versions": _versions(),
        },
    )

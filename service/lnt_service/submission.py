"""Checking an experiment and putting it in the queue."""

import hashlib
from typing import TypeVar, cast

from cachetools import FIFOCache
from fastapi.concurrency import run_in_threadpool

from lnt.errors import InputError, NotFoundError
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment
from lnt.spec.records import Accepted
from lnt.spec.rule_sets import RuleCheck
from lnt.store import Store, datasets, experiments, rule_sets
from lnt.store.admission import Idempotency
from lnt_service import errands
from lnt_service.sidecar import Sidecar

Asking = TypeVar("Asking", bound=Experiment | RuleCheck)

_passed: FIFOCache[bytes, None] = FIFOCache(4_096)
"""The essences of experiments that passed their check. Datasets never change."""


async def submit(
    store: Store, sidecar: Sidecar, request: Experiment, idempotency_key: str | None, created_by: str | None
) -> Accepted:
    """Raises an InputError, and stores nothing, if the experiment could not run.

    It holds no thread while it waits for a sidecar, or a few dozen submissions would leave none for other requests.
    """

    def look_up() -> tuple[Experiment, str | None, bytes, Idempotency | None]:
        spec, rule_set = resolve_rules(store, request)
        datasets.require(store, spec.data.references)
        return spec, rule_set, essence(spec), Idempotency.of(idempotency_key, request.model_dump_json)

    spec, rule_set, digest, idempotency = await run_in_threadpool(look_up)
    if digest not in _passed:
        await sidecar.hurry(errands.checking.check_experiment, store, spec)
        _passed[digest] = None
    return await run_in_threadpool(experiments.add, store, spec, rule_set, idempotency, created_by)


def essence(spec: Experiment) -> bytes:
    """A digest that is the same for experiments that differ in nothing that a check reads."""
    # Whole numbers do matter, since some of them count columns, and so does the time that the solver is given.
    rates = {name for name, value in spec.hyperparameters if isinstance(value, float)} - {"solver_seconds"}
    weights = {"__all__": {"weight"}} if isinstance(spec, DistillExperiment) else {}
    rest = spec.model_dump_json(exclude={"name": True, "seeds": True, "hyperparameters": rates, "rules": weights})
    return hashlib.sha256(f"{len(spec.seeds)} {rest}".encode()).digest()


def resolve_rules(store: Store, request: Asking) -> tuple[Asking, str | None]:
    """The request with its rules spelled out, and the version of the rule set that they came from."""
    if not isinstance(name := getattr(request, "rules", None), str):
        return request, None
    try:
        named = rule_sets.get(store, name)
    except NotFoundError as error:
        raise InputError(str(error), ("rules",)) from None
    return cast(Asking, request.model_validate(dict(request) | {"rules": named.rules})), named.reference

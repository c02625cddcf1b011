"""Checking an experiment and putting it in the queue."""

import hashlib
from collections.abc import Callable
from typing import TypeVar, cast

from anyio import from_thread

from lnt.errors import InputError, NotFoundError
from lnt.service import errands
from lnt.service.sidecar import Sidecar
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment
from lnt.spec.records import Accepted
from lnt.spec.rule_sets import RuleCheck
from lnt.store import Store, datasets, experiments, rule_sets
from lnt.store.admission import Idempotency

Asking = TypeVar("Asking", bound=Experiment | RuleCheck)

_MOST_REMEMBERED = 4_096
_passed: set[bytes] = set()


def submit(
    store: Store, sidecar: Sidecar, request: Experiment, idempotency_key: str | None, created_by: str | None
) -> Accepted:
    """Raises an InputError, and stores nothing, if the experiment could not run. Call it in a route's thread."""
    spec, rule_set = resolve_rules(store, request)
    datasets.require(store, spec.data.references)
    check_once(spec, lambda: from_thread.run(sidecar.hurry, errands.checking.check_experiment, store, spec))
    idempotency = Idempotency.of(idempotency_key, request.model_dump_json)
    return experiments.add(store, spec, rule_set, idempotency, created_by)


def check_once(spec: Experiment, check: Callable[[], None]) -> None:
    """Check an experiment, unless one just passed that differs in nothing that matters. Datasets never change."""
    # Whole numbers do matter, since some of them count columns, and so does the time that the solver is given.
    rates = {name for name, value in spec.hyperparameters if isinstance(value, float)} - {"solver_seconds"}
    weights = {"__all__": {"weight"}} if isinstance(spec, DistillExperiment) else {}
    essence = spec.model_dump_json(exclude={"name": True, "seeds": True, "hyperparameters": rates, "rules": weights})
    if (digest := hashlib.sha256(essence.encode()).digest()) not in _passed:
        check()
        if len(_passed) >= _MOST_REMEMBERED:
            _passed.clear()
        _passed.add(digest)


def resolve_rules(store: Store, request: Asking) -> tuple[Asking, str | None]:
    """The request with its rules spelled out, and the version of the rule set that they came from."""
    if not isinstance(name := getattr(request, "rules", None), str):
        return request, None
    try:
        named = rule_sets.get(store, name)
    except NotFoundError as error:
        raise InputError(str(error), ("rules",)) from None
    return cast(Asking, request.model_validate(dict(request) | {"rules": named.rules})), named.reference

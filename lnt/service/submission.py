"""Checking an experiment and putting it in the queue."""

import hashlib

from lnt import methods
from lnt.errors import InputError, unknown
from lnt.spec.experiment import Experiment
from lnt.spec.records import Accepted
from lnt.spec.rules import builtin_rule_sets
from lnt.store import Store, datasets, experiments
from lnt.store.experiments import Idempotency


def submit(
    store: Store, request: Experiment, idempotency_key: str | None = None, created_by: str | None = None
) -> Accepted:
    """Raises an InputError, and stores nothing, if the experiment could not run."""
    spec, rule_set = resolve_rules(store, request)
    methods.check(spec, datasets.profiles(store, spec.data.references))
    idempotency = None
    if idempotency_key:
        idempotency = Idempotency(idempotency_key, hashlib.sha256(request.model_dump_json().encode()).hexdigest())
    return experiments.add(store, spec, rule_set, idempotency, created_by)


def resolve_rules(store: Store, request: Experiment) -> tuple[Experiment, str | None]:
    """The request with its rules spelled out, and the name of the rule set that they came from."""
    if not isinstance(request.rules, str):
        return request, None
    if request.rules not in builtin_rule_sets():
        raise InputError(unknown("rule set", request.rules, builtin_rule_sets()), ("rules",))
    return request.model_copy(update={"rules": builtin_rule_sets()[request.rules]}), request.rules

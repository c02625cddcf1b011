"""Checking an experiment and putting it in the queue. This runs in the process pool, since a check can be slow."""

from typing import TypeVar

from pydantic import TypeAdapter

from lnt import methods
from lnt.errors import InputError, NotFoundError, located
from lnt.spec.base import validate
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment
from lnt.spec.records import Accepted
from lnt.spec.rule_sets import RuleCheck
from lnt.spec.rules import ConditionalRule
from lnt.store import Store, datasets, experiments, rule_sets
from lnt.store.enqueue import Idempotency
from lnt_service.uploads import apply_read_options

Request = TypeVar("Request", bound=Experiment | RuleCheck)


def submit(store: Store, request: Experiment, idempotency_key: str | None, created_by: str | None) -> Accepted:
    """Raises an InputError, and stores nothing, if the experiment could not run."""
    idempotency = Idempotency.of(idempotency_key, request.model_dump_json)
    if earlier := experiments.already_added(store, idempotency):
        return earlier
    spec, rule_set = resolve_rules(store, request)
    spec = apply_read_options(store, spec)
    methods.check(spec, datasets.profiles(store, spec.data.references))
    return experiments.add(store, spec, rule_set, idempotency, created_by)


def resolve_rules(store: Store, request: Request) -> tuple[Request, str | None]:
    """Replace the name of a rule set by its rules. Returns the new request, and the set's `name@version` or None."""
    if not isinstance(name := getattr(request, "rules", None), str):
        return request, None
    try:
        rule_set = rule_sets.get(store, name)
    except NotFoundError as error:
        raise InputError(str(error), ("rules",)) from None
    with located(subject=f"rule set {rule_set.reference!r}"):
        resolved = validate(TypeAdapter(type(request)), dict(request) | {"rules": rule_set.as_written()})
    return resolved, rule_set.reference


def warm_up() -> None:
    """Import what a check needs and build the rule parser, so that the first request waits for neither."""
    methods.check(DistillExperiment(rules=[ConditionalRule(when="x1 > 0", then="1")]), {})

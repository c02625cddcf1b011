"""Submitting sweeps and reruns. Both make variants of a base experiment by changing some of its fields."""

from collections.abc import Mapping
from typing import Any

from lnt import limits, methods
from lnt.errors import InputError, located
from lnt.report.formatting import brief
from lnt.spec.base import validate
from lnt.spec.changes import Document, as_requested, changed
from lnt.spec.data import Profile
from lnt.spec.experiment import EXPERIMENT, Experiment
from lnt.spec.records import Accepted
from lnt.spec.sweeps import Rerun, SweepRequest
from lnt.store import Store, datasets, experiments, sweeps, workers
from lnt.store.enqueue import Idempotency
from lnt.store.sweeps import Point
from lnt_service.job_planning import plan
from lnt_service.submission import resolve_rules
from lnt_service.uploads import apply_read_options


def submit_sweep(
    store: Store,
    request: SweepRequest,
    idempotency_key: str | None = None,
    created_by: str | None = None,
) -> Accepted:
    """Raises an InputError, and stores nothing, if any point could not run."""
    idempotency = Idempotency.of(idempotency_key, request.model_dump_json)
    if accepted := sweeps.already_added(store, idempotency):
        return accepted
    variants = Variants(store, request.base, field="grid")
    points = []
    for values in request.points():
        points.append(variants.make(values))
        if request.size > (limit := limits.GRID_BYTES // len(points[-1].spec.model_dump_json())):
            raise InputError(
                f"grid: it has {request.size:,} points, and with this many rules the limit is {limit:,}; "
                "split it into several",
                ("grid",),
            )
    jobs = plan([point.spec for point in points], variants.profiles, workers.count_alive(store.database))
    return sweeps.add(store, request, points, jobs, created_by, idempotency)


def rerun(
    store: Store,
    id: str,
    request: Rerun,
    idempotency_key: str | None = None,
    created_by: str | None = None,
) -> Accepted:
    """Queue an experiment again. It keeps its rules, even if their rule set now has a newer version."""
    idempotency = Idempotency.of(idempotency_key, lambda: id + request.model_dump_json())
    if accepted := experiments.already_added(store, idempotency):
        return accepted
    earlier = experiments.get(store, id)
    point = Variants(store, as_requested(earlier.spec), field="changes").make(request.changes)
    same_rules = not any(path.split(".")[0] == "rules" for path in request.changes)
    rule_set = earlier.rule_set if same_rules else point.rule_set
    return experiments.add(store, point.spec, rule_set, idempotency, created_by)


class Variants:
    """Makes checked experiments from one base, looking up their rule sets and dataset profiles only once.

    `field` is the part of the request that holds the changes.
    """

    def __init__(self, store: Store, base: Document, field: str) -> None:
        self.profiles: dict[str, Profile] = {}
        self._store, self._base, self._field = store, base, field
        self._rule_sets: dict[tuple[str, str], tuple[Any, str | None]] = {}

    def make(self, values: dict[str, Any]) -> Point:
        with located(self._field):
            document = changed(self._base, values, self._expand_rules)
        try:
            spec, rule_set = self._resolved(validate(EXPERIMENT, document))
            spec = apply_read_options(self._store, spec)
            self._check(spec)
        except InputError as error:
            raise self._locate_error(error, values) from None
        return Point(values, spec, rule_set)

    def _expand_rules(self, document: Document) -> list[Any]:
        named = validate(EXPERIMENT, {key: value for key, value in document.items() if key != "hyperparameters"})
        return self._resolved(named)[0].model_dump(mode="json").get("rules", [])

    def _resolved(self, spec: Experiment) -> tuple[Experiment, str | None]:
        """Every point gets the same version of a rule set, even if a new one is saved meanwhile."""
        if not isinstance(name := getattr(spec, "rules", None), str):
            return spec, None
        if (spec.kind, name) not in self._rule_sets:
            resolved, rule_set = resolve_rules(self._store, spec)
            self._rule_sets[spec.kind, name] = dict(resolved)["rules"], rule_set
        rules, rule_set = self._rule_sets[spec.kind, name]
        if spec.kind == "solver_layer":
            # Its rules become part of its theory, which may differ from point to point.
            return resolve_rules(self._store, spec.model_copy(update={"rules": rule_set}))
        return spec.model_copy(update={"rules": rules}), rule_set

    def _check(self, spec: Experiment) -> None:
        unseen = {role: id for role, id in spec.data.references.items() if id not in self.profiles}
        self.profiles |= datasets.profiles(self._store, unseen)
        methods.check(spec, self.profiles)
        workers.require_device(self._store.database, spec.hyperparameters.device)

    def _locate_error(self, error: InputError, values: Mapping[str, Any]) -> InputError:
        """Point the error at the changed field that caused it, or else at the base experiment."""
        setting = ", ".join(f"{path} = {brief(value) or 'null'}" for path, value in values.items())
        message = f"with {setting}: {error}" if self._field == "grid" and setting else str(error)
        for path in values:
            # An error's location has a rule's index where the path may have its name, so an index matches any step.
            if all(
                part == step or isinstance(part, int)
                for part, step in zip(error.location, path.split("."), strict=False)
            ):
                return InputError(message, (self._field, path))
        return InputError(message, ("base", *error.location) if self._field == "grid" else (self._field,))

"""Validating a solver-layer request before it is queued."""

import json
from collections.abc import Mapping
from functools import lru_cache

from cachetools import TTLCache, cached

from lnt.errors import InputError, located, unknown
from lnt.methods.solver_layer.item_shapes import Shape, channel_axis, reader_groups
from lnt.rules.counting.elimination import Plan, plan
from lnt.rules.counting.factors import TooLargeError
from lnt.rules.mistakes import check_formula
from lnt.rules.smt.solving import Solver, SolverTimeoutError
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable
from lnt.spec.data import ColumnProfile, Profile
from lnt.spec.solver_layer import SOLVER_SECONDS, Gradient, SolverLayerExperiment

_FEWEST_ROWS = 3


def check(spec: SolverLayerExperiment, profiles: Mapping[str, Profile]) -> None:
    settings = spec.hyperparameters
    with located("theory", subject="theory"):
        for index, constraint in enumerate(spec.theory.constraints):
            with located("constraints", index, subject=f"constraint {index + 1}"):
                check_formula(constraint, [*spec.theory.inputs, *spec.theory.hidden, *spec.theory.outputs])
        theory = _theory(spec.theory.model_dump_json())
    items = item_shapes(spec, theory, profiles)
    with located("theory", subject="theory"):
        reader_groups(theory, items)
        # A request must not hold the API for long, so a theory that is given more time is left to the worker.
        refusal = _solver_refusal(theory, min(settings.solver_seconds, SOLVER_SECONDS))
        if refusal and not (isinstance(refusal, SolverTimeoutError) and settings.solver_seconds > SOLVER_SECONDS):
            raise InputError(str(refusal), refusal.location)
    if settings.gradient == "exact":
        with located("hyperparameters", "gradient"):
            counting_plan(theory, settings.gradient)


@lru_cache(maxsize=8)
def _theory(document: str) -> Theory:
    """The points of a sweep, and repeats of a request, share one theory."""
    return Theory(**json.loads(document))


# A timeout may have been due to a busy machine, so answers are not kept for long.
@cached(TTLCache(maxsize=8, ttl=300))
def _solver_refusal(theory: Theory, seconds: float) -> InputError | None:
    try:
        Solver(theory, seconds)
    except InputError as error:
        return error.with_traceback(None)
    return None


def counting_plan(theory: Theory, gradient: Gradient) -> Plan | None:
    """The plan for exact model counting, or None where the gradient is to come from the solver."""
    if gradient not in ("auto", "exact"):
        return None
    try:
        return plan(theory.constraints, theory.inputs, theory.outputs, theory.hidden)
    except TooLargeError as error:
        if gradient == "auto":
            return None
        raise InputError(
            f"the theory is too large for the gradient 'exact': {error}; "
            "split wide constraints with hidden variables, or use 'auto'"
        ) from None


def symbols_name(theory: Theory, variable: Variable) -> str:
    """The name of the optional array with an input's true values. Only evaluation reads it."""
    name = f"{variable.name}_symbols"
    while name in theory.variables:
        name += "_symbols"
    return name


def item_shapes(spec: SolverLayerExperiment, theory: Theory, profiles: Mapping[str, Profile]) -> dict[str, Shape]:
    """The shape that each input's cells are read from. Raises an InputError unless every dataset fits the theory."""
    references, items = spec.data.references, dict[str, Shape]()
    for role, reference in references.items():
        with located("data", role, subject=f"data.{role}"):
            if list(references.values()).index(reference) != list(references).index(role):
                raise InputError(
                    "that dataset is already in use here, and no row may both train and evaluate; drop one"
                )
            profile = profiles[reference]
            for variable in theory.inputs:
                item = _item(variable, _array(profile, variable.name))
                if items.setdefault(variable.name, item) != item:
                    raise InputError(f"{variable.name!r} has items of shape {item}, not {items[variable.name]}")
                if symbols := profile.columns.get(symbols_name(theory, variable)):
                    _check_values(variable, symbols)
            for variable in theory.outputs:
                _check_values(variable, _array(profile, variable.name))
            if role == "dataset" and profile.rows < _FEWEST_ROWS:
                raise InputError(f"training needs at least {_FEWEST_ROWS} rows")
    return items


def _array(profile: Profile, name: str) -> ColumnProfile:
    if not profile.holds_arrays:
        raise InputError("it is a table, but a solver layer reads an .npz file with an array for each variable")
    if name not in profile.columns:
        raise InputError(unknown("array", name, profile.columns))
    return profile.columns[name]


def _item(variable: Variable, column: ColumnProfile) -> Shape:
    shape, axes = column.shape or (), len(variable.shape)
    with located(subject=f"array {column.name!r}"):
        if shape[:axes] != variable.shape:
            raise InputError(f"each row must start with the variable's shape {variable.shape}, but has {shape}")
        channel_axis(shape[axes:])
    return shape[axes:]


def _check_values(variable: Variable, column: ColumnProfile) -> None:
    assert column.array
    if column.shape != variable.shape:
        raise InputError(f"each row of array {column.name!r} must have the shape {variable.shape}, not {column.shape}")
    if not column.array.whole:
        raise InputError(f"array {column.name!r} holds fractions, but must hold whole numbers")
    for value in (column.array.low, column.array.high):
        if not variable.low <= value <= variable.high:
            raise InputError(
                f"array {column.name!r} holds {int(value)}, which is outside the domain "
                f"{variable.low}..{variable.high}; correct the labels or widen the domain"
            )

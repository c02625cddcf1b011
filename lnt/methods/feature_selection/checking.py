"""Validating a feature-selection request before it is queued."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from lnt import limits
from lnt.data.features.model_size import check_model_size
from lnt.data.schema import Schema, resolve_schema
from lnt.errors import InputError
from lnt.methods.feature_selection.compiled_rules import CompiledRules, compile_selection_rules
from lnt.methods.feature_selection.contradictions import ConsistencyChecker
from lnt.rules.mistakes import check_rules
from lnt.rules.smt.solving import SolverTimeoutError
from lnt.spec.data import Profile
from lnt.spec.feature_selection import FeatureSelectionExperiment

_PREDICTORS = 6
"""How many predictors train together in one trial: two for each level of guidance by the rules."""


@dataclass(frozen=True)
class Checked:
    schema: Schema
    compiled: CompiledRules
    size: int
    """How many columns `top_k` selects. With another selector it is 0."""
    checker: ConsistencyChecker | None
    """None where there are no rules."""


def check(spec: FeatureSelectionExperiment, profiles: Mapping[str, Profile]) -> Checked:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    schema, given = resolve_schema(spec.data, profiles), spec.hyperparameters
    if spec.data.class_prior is not None:
        raise InputError("feature selection takes no class_prior; leave it out", ("data", "class_prior"))
    check_model_size(schema, given.hidden_dim, _PREDICTORS)
    compiled, size = compile_selection_rules(spec.rules, schema, spec.groups), 0
    if given.selector == "group":
        _check_groups(compiled, schema)
    if given.selector == "top_k":
        size = _size(given.k, compiled)
        compiled = compile_selection_rules(spec.rules, schema, spec.groups, size)
    checker = _consistency_checker(compiled, size) if spec.rules else None
    check_rules(spec.rules, schema.types)
    return Checked(schema, compiled, size, checker)


def _check_groups(compiled: CompiledRules, schema: Schema) -> None:
    if not compiled.groups:
        raise InputError('the selector \'group\' needs groups, such as {"size": ["width", "height"]}', ("groups",))
    ((column, count),) = Counter(column for group in compiled.groups.values() for column in group).most_common(1)
    if count > 1:
        raise InputError(
            f"the column {schema.features[column]!r} is in {count} groups, and the selector 'group' allows one",
            ("groups",),
        )


def _size(k: int | None, compiled: CompiledRules) -> int:
    """`k` if it is given. Otherwise the rules' tightest budget, or else about the square root of the column count."""
    if k and k > compiled.width:
        raise InputError(f"k is {k}, but there are only {compiled.width} columns to select", ("hyperparameters", "k"))
    bounds = [bound for rule, bound in compiled.totals if compiled.weights[rule] and not compiled.rules[rule].when]
    least = max([math.ceil(math.sqrt(compiled.width)), *(bound.limit for bound in bounds if not bound.upper)])
    size = min((bound.limit for bound in bounds if bound.upper), default=least)
    return k or min(size, compiled.width, limits.TOP_K)


def _consistency_checker(compiled: CompiledRules, size: int) -> ConsistencyChecker:
    try:
        checker = ConsistencyChecker(compiled, size)
        index = checker.impossible()
    except SolverTimeoutError:
        raise InputError("the rules are too complex to check in time; simplify them", ("rules",)) from None
    if index is not None:
        message = "no selection can meet it; correct or remove it"
        if size:
            message = f"no selection of k = {size} columns can meet it; correct or remove it, or give another k"
        raise InputError(f"rule {compiled.rules[index].name!r}: {message}", ("rules", index, "formula"))
    return checker

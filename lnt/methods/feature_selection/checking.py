"""Refusing a feature-selection request that cannot run."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from lnt import limits
from lnt.data.features.model_size import check_model_size
from lnt.data.schema import Schema, resolve_schema
from lnt.errors import InputError
from lnt.methods.feature_selection.contradictions import Referee
from lnt.methods.feature_selection.knowledge import Knowledge, bind
from lnt.rules.mistakes import check_rules
from lnt.rules.smt.solving import SolverTimeoutError
from lnt.spec.data import Profile
from lnt.spec.feature_selection import FeatureSelectionExperiment

_PREDICTORS = 6
"""That train together in one trial: a pair for each way to heed the rules."""


@dataclass(frozen=True)
class Checked:
    schema: Schema
    knowledge: Knowledge
    size: int
    """How many columns `top_k` selects. With another selector it is 0."""
    referee: Referee | None
    """None where there are no rules."""


def check(spec: FeatureSelectionExperiment, profiles: Mapping[str, Profile]) -> Checked:
    schema, given = resolve_schema(spec.data, profiles), spec.hyperparameters
    if spec.data.class_prior is not None:
        raise InputError("feature selection takes no class_prior; leave it out", ("data", "class_prior"))
    check_model_size(schema, given.hidden_dim, _PREDICTORS)
    knowledge, size = bind(spec.rules, schema, spec.groups), 0
    if given.selector == "group":
        _check_groups(knowledge, schema)
    if given.selector == "top_k":
        size = _size(given.k, knowledge)
        knowledge = bind(spec.rules, schema, spec.groups, size)
    referee = _referee(knowledge, size) if spec.rules else None
    check_rules(spec.rules, schema.types)
    return Checked(schema, knowledge, size, referee)


def _check_groups(knowledge: Knowledge, schema: Schema) -> None:
    if not knowledge.groups:
        raise InputError('the selector \'group\' needs groups, such as {"size": ["width", "height"]}', ("groups",))
    ((column, count),) = Counter(column for own in knowledge.groups.values() for column in own).most_common(1)
    if count > 1:
        raise InputError(
            f"the column {schema.features[column]!r} is in {count} groups, and the selector 'group' allows one",
            ("groups",),
        )


def _size(k: int | None, knowledge: Knowledge) -> int:
    if k and k > knowledge.width:
        raise InputError(f"k is {k}, but there are only {knowledge.width} columns to select", ("hyperparameters", "k"))
    bounds = [bound for rule, bound in knowledge.totals if knowledge.weights[rule] and not knowledge.rules[rule].when]
    least = max([math.ceil(math.sqrt(knowledge.width)), *(bound.limit for bound in bounds if not bound.upper)])
    size = min((bound.limit for bound in bounds if bound.upper), default=least)
    return k or min(size, knowledge.width, limits.TOP_K)


def _referee(knowledge: Knowledge, size: int) -> Referee:
    try:
        referee = Referee(knowledge, size)
        index = referee.impossible()
    except SolverTimeoutError:
        raise InputError("the rules are too intricate to check in time; simplify them", ("rules",)) from None
    if index is not None:
        said = "no selection can meet it; mend or remove it"
        if size:
            said = f"no selection of k = {size} columns can meet it; mend or remove it, or give another k"
        raise InputError(f"rule {knowledge.rules[index].name!r}: {said}", ("rules", index, "formula"))
    return referee

"""Validating a logic-layer request before it is queued."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.features.model_size import check_weights, most_features
from lnt.data.schema import Schema, resolve_schema
from lnt.data.sentences import tagging_schema, unlabeled_columns, word_column
from lnt.errors import InputError, located
from lnt.evaluation.tag_schemes import split_tags
from lnt.methods.logic_layer.formulas import as_formula, predicates_of
from lnt.methods.logic_layer.layer_rules import LayerRules
from lnt.methods.logic_layer.lexicon import MOST_ENTRIES
from lnt.methods.logic_layer.predicates import predicate_columns, with_predicates
from lnt.methods.logic_layer.rule_features import features_of
from lnt.rules.logic.planning import Plan
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Profile, TaggingData
from lnt.spec.logic_layer import LayerRule, LogicLayerExperiment, WordPredicate


@dataclass(frozen=True)
class Checked:
    schema: Schema
    rules: list[LayerRule]
    compiled: LayerRules
    features: list[list[str]]
    """For each rule, the features that it gives a tagger's network."""


def check(spec: LogicLayerExperiment, profiles: Mapping[str, Profile]) -> Checked:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    data, tagging = spec.data, isinstance(spec.data, TaggingData)
    schema = tagging_schema(data, profiles) if isinstance(data, TaggingData) else resolve_schema(data, profiles)
    if schema.class_prior:
        raise InputError("a logic layer takes no class_prior; leave it out", ("data", "class_prior"))
    _check_size(spec, schema)
    if tagging:
        _check_tag_scheme(schema)
    checked = _check_rules(spec.rules, schema, tagging)
    if isinstance(data, TaggingData) and data.unlabeled:
        unlabeled_columns(data, profiles[data.unlabeled], schema, checked.compiled.columns)
    for role, reference in data.references.items():
        with located("data", role, subject=f"data.{role}"):
            check_length(checked.compiled.plan, profiles[reference].longest_sentence or 1)
    return checked


def _check_rules(rules: list[LayerRule], schema: Schema, tagging: bool) -> Checked:
    check_rules(rules, schema.types)
    formulas, predicates = {}, dict[str, WordPredicate]()
    for index, rule in enumerate(rules):
        with located("rules", index, subject=f"rule {rule.name!r}"):
            formulas[str(rule.name)] = as_formula(rule, schema, tagging)
            predicates |= _checked_predicates(rule, predicates, schema, tagging)
    columns = {*schema.types, *predicate_columns(predicates)} if tagging else set()
    features = [features_of(formula, columns) for formula in formulas.values()]
    distinct = list(dict.fromkeys(chain.from_iterable(features)))[: limits.MODEL_CONDITIONS]
    compiled = LayerRules(formulas, schema, tagging=tagging, decodes=tagging, predicates=predicates, features=distinct)
    _check_hard_rules(rules, compiled.plan)
    return Checked(schema, rules, compiled, features)


def _checked_predicates(
    rule: LayerRule, earlier: Mapping[str, WordPredicate], schema: Schema, tagging: bool
) -> dict[str, WordPredicate]:
    """The rule's predicates, each with the column that it reads."""
    if not (given := predicates_of(rule)):
        return {}
    if not tagging:
        raise InputError("terms and predicates are for tagging and distillation; here, write contains() or matches()")
    own = {name: one.model_copy(update={"column": one.column or word_column(schema)}) for name, one in given.items()}
    with located("predicates" if hasattr(rule, "predicates") else "terms"):
        for name in (name for name in own if earlier.get(name, own[name]) != own[name]):
            raise InputError(f"an earlier rule defines the predicate {name!r} differently; rename one")
        if len(earlier.keys() | own) > limits.RULES:
            raise InputError(f"the rules have more than the limit of {limits.RULES:,} word lists and patterns")
        with_predicates(schema, own)
    return own


def _check_hard_rules(rules: Sequence[LayerRule], plan: Plan) -> None:
    for index in sorted(plan.several_positions - plan.transitions.keys()):
        if rules[index].rho == "hard":
            raise InputError(
                f"rule {rules[index].name!r}: a hard rule may relate a tag only to the next one; give rho a number",
                ("rules", index, "rho"),
            )


def _check_size(spec: LogicLayerExperiment, schema: Schema) -> None:
    """Refuse networks too large for memory. Each seed's model is kept, and one baseline trains beside them."""
    hidden = spec.hyperparameters.hidden_dim
    sizes = [most_features(schema), hidden, len(schema.classes)]
    if isinstance(spec.data, TaggingData):
        columns = schema.profiles["dataset"].columns
        # Each of the two LSTMs has four gates, which read a word's vector and the state.
        sizes = [sum(min(columns[name].distinct, MOST_ENTRIES) for name in schema.features), hidden, 16 * hidden]
    check_weights(sizes, len(spec.seeds) + 1)


def _check_tag_scheme(schema: Schema) -> None:
    """The test file's tags are checked too, since its spans are counted as well."""
    tested = schema.profiles["test"].columns[schema.label].values if "test" in schema.profiles else None
    split_tags(Classes([*schema.classes.names, *(tested or ())]).names)


def check_length(plan: Plan, words: int) -> None:
    """Refuse a sentence that is too long. A rule with n position variables is evaluated on words**n tuples."""
    if words > limits.SENTENCE_WORDS:
        raise InputError(f"a sentence has {words:,} words, and the limit is {limits.SENTENCE_WORDS:,}; split it")
    if words**plan.most_positions > limits.LOGIC_PLACES:
        raise InputError(
            f"a sentence has {words:,} words, and a rule with {plan.most_positions} position variables allows "
            f"{round(limits.LOGIC_PLACES ** (1 / plan.most_positions)):,}; split it, or use offsets such as t+1"
        )

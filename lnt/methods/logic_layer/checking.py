"""Validating a logic-layer request before it is queued."""

from collections.abc import Mapping
from dataclasses import dataclass

from lnt import limits
from lnt.data.classes import Classes
from lnt.data.features.model_size import check_weights, most_features
from lnt.data.schema import Schema, resolve_schema
from lnt.data.sentences import tagging_schema
from lnt.errors import InputError, located
from lnt.evaluation.tag_schemes import split_tags
from lnt.methods.logic_layer.formulas import as_formula
from lnt.methods.logic_layer.lexicon import MOST_ENTRIES
from lnt.rules.logic.planning import Plan, compile_rules
from lnt.rules.logic.vocabulary import Layer
from lnt.rules.mistakes import check_rules
from lnt.spec.data import Profile, TaggingData
from lnt.spec.logic_layer import LayerRule, LogicLayerExperiment

WORDS = "word"
"""The name of a sentence's one axis of positions."""


@dataclass(frozen=True)
class Checked:
    schema: Schema
    rules: list[LayerRule]
    formulas: dict[str, str]
    plan: Plan


def check(spec: LogicLayerExperiment, profiles: Mapping[str, Profile]) -> Checked:
    assert not isinstance(spec.rules, str), "a rule set's name is resolved before an experiment is checked"
    data, tagging = spec.data, isinstance(spec.data, TaggingData)
    schema = tagging_schema(data, profiles) if isinstance(data, TaggingData) else resolve_schema(data, profiles)
    if schema.class_prior:
        raise InputError("a logic layer takes no class_prior; leave it out", ("data", "class_prior"))
    _check_size(spec, schema)
    if tagging:
        _check_tag_scheme(schema)
    check_rules(spec.rules, schema.types)
    formulas = {}
    for index, rule in enumerate(spec.rules):
        with located("rules", index, subject=f"rule {rule.name!r}"):
            formulas[str(rule.name)] = as_formula(rule, schema, tagging)
    plan = compile_layer(formulas, schema, tagging)
    for role, reference in data.references.items():
        with located("data", role, subject=f"data.{role}"):
            check_length(plan, profiles[reference].longest_sentence or 1)
    return Checked(schema, spec.rules, formulas, plan)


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


def compile_layer(formulas: Mapping[str, str], schema: Schema, tagging: bool) -> Plan:
    axes = (WORDS,) if tagging else ()
    return compile_rules(formulas, [Layer(schema.label, axes, schema.classes)], schema=schema, column_axes=axes)


def check_length(plan: Plan, words: int) -> None:
    """Refuse a sentence that is too long. A rule with n position variables is evaluated on words**n tuples."""
    if words > limits.SENTENCE_WORDS:
        raise InputError(f"a sentence has {words:,} words, and the limit is {limits.SENTENCE_WORDS:,}; split it")
    if words**plan.most_positions > limits.LOGIC_PLACES:
        raise InputError(
            f"a sentence has {words:,} words, and a rule with {plan.most_positions} position variables allows "
            f"{round(limits.LOGIC_PLACES ** (1 / plan.most_positions)):,}; split it, or use offsets such as t+1"
        )

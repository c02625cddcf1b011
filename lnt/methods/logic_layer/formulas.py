"""Translating conditional and linear rules into the formulas that a logic layer compiles."""

from lnt.data.schema import Schema
from lnt.errors import InputError, located
from lnt.rules import writing
from lnt.rules.columns.binding import coefficients_read
from lnt.rules.columns.scope import ColumnScope
from lnt.rules.parsing import parse
from lnt.spec.logic_layer import FormulaLayerRule, LayerRule, WordPredicate
from lnt.spec.rules import ConditionalRule, LinearRule, TermRule


def predicates_of(rule: LayerRule) -> dict[str, WordPredicate]:
    if isinstance(rule, TermRule):
        return {_list_name(rule): WordPredicate(terms=rule.terms, column=rule.column, match_case=rule.match_case)}
    return rule.predicates if isinstance(rule, FormulaLayerRule) else {}


def _list_name(rule: TermRule) -> str:
    return f"terms of {rule.name}"


def as_formula(rule: LayerRule, schema: Schema, tagging: bool) -> str:
    """For tagging, `when` refers to the word at the position `t`, as in `pos[t] == 'NN'`."""
    label = writing.name(schema.label) + "[t]" * tagging

    def among(classes: str | list[str]) -> str:
        return f"{label} in ({', '.join(map(writing.text, [classes] if isinstance(classes, str) else classes))})"

    if isinstance(rule, LinearRule):
        if tagging:
            raise InputError("a linear rule needs a table; write a formula")
        with located("coefficients"):
            coefficients = coefficients_read(rule, ColumnScope(schema))
        terms = [f"{factor} * {writing.name(name)}" for name, factor in coefficients.items()]
        margin, positive = f"sum({', '.join(terms)}, {rule.bias})" if terms else rule.bias, among(rule.positive_class)
        return f"({margin} > 0 -> {positive}) and ({margin} < 0 -> not {positive})"
    if not isinstance(rule, ConditionalRule):
        return rule.formula
    with located("when"):
        parse(rule.when)
    when = rule.when
    if isinstance(rule, TermRule):
        when = f"{writing.name(_list_name(rule))}[t]" + f" and ({when})" * (when != "true")
    formula = f"({when}) -> " + (among(rule.then) if rule.then else f"not {among(rule.then_not or [])}")
    if rule.otherwise:
        formula = f"({formula}) and (not ({when}) -> {among(rule.otherwise)})"
    return "forall t: " * tagging + formula

"""Compiling a list of rules for a table's columns and classes, so that they can be applied to its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.label_space import LabelSpace
from lnt.data.schema import Schema
from lnt.errors import InputError, located
from lnt.rules import syntax
from lnt.rules.class_rules import ClassFormula, check_together, compile_formula
from lnt.rules.columns.expressions import ColumnCompiler, evaluate, truth_values
from lnt.rules.columns.firings import BoundRule, Conclusion, Firings, check_conclusions
from lnt.rules.columns.guesses import Guesses, Probabilities, compile_guesses, compile_probabilities
from lnt.rules.columns.scope import ColumnScope
from lnt.rules.columns.terms import compile_terms
from lnt.rules.parsing import parse
from lnt.spec.rules import (
    DEFAULT_CONFIDENCE,
    MISPLACED_FORMULA,
    ClassRule,
    ConditionalRule,
    GuessRule,
    LinearRule,
    ProbabilityRule,
    Rule,
    TermRule,
)


@dataclass(frozen=True)
class RuleSet:
    """Compiled rules. `margins` has, by position, each soft or linear rule's signed distance from its threshold."""

    rules: list[BoundRule]
    space: LabelSpace
    conditions: list[pl.Expr]
    margins: dict[int, pl.Expr]
    guesses: dict[int, Guesses | Probabilities]
    """By position, the rules that read another model's output. Their conditions are not used."""
    columns: list[str]
    """The columns that the rules read."""
    warnings: list[str]

    def apply(self, frame: pl.DataFrame) -> Firings:
        """Evaluate every rule on every row of a frame whose columns have their schema's types."""
        margins = dict(zip(self.margins, evaluate(self.margins.values(), frame), strict=True))
        truth, probabilities = truth_values(self.conditions, frame), {}
        for index, guesses in self.guesses.items():
            truth[index], given = guesses.read(frame)
            if given is not None:
                probabilities[index] = given
        return Firings(self.rules, self.space, truth, margins, probabilities)


def bind_rules(rules: Sequence[Rule], schema: Schema) -> RuleSet:
    """Raises an InputError that names the first rule that does not fit the data."""
    compiler, space = ColumnCompiler(schema), schema.space
    bound, margins, warnings = [], {}, []
    conditions = [pl.lit(None, pl.Boolean)] * len(rules)
    guesses: dict[int, Guesses | Probabilities] = {}
    for index, rule in enumerate(rules):
        with located("rules", index, subject=f"rule {rule.name!r}"):
            formula, conclusions = None, []
            if isinstance(rule, ClassRule):
                formula = _between_classes(rule, schema)
            elif isinstance(rule, LinearRule):
                margins[index] = _linear_margin(rule, compiler)
                conditions[index] = pl.when(margins[index] != 0).then(margins[index] > 0)
                conclusions = _linear_conclusions(rule, schema)
            elif isinstance(rule, GuessRule):
                guesses[index] = compile_guesses(rule, compiler)
                confidence = 1.0 if isinstance(rule.confidence, str) else rule.confidence
                conclusions = [_conclude(space, favoured, confidence) for favoured in guesses[index].favoured]
            elif isinstance(rule, ProbabilityRule):
                guesses[index] = compile_probabilities(rule, compiler)
                conclusions = [Conclusion(space, favoured, 1.0) for favoured in guesses[index].favoured]
            else:
                conditions[index], margin = _condition(rule, compiler)
                if margin is not None:
                    margins[index] = margin
                conclusions = _conditional_conclusions(rule, schema)
        bound.append(
            BoundRule(str(rule.name), rule.weight, getattr(rule, "temperature_scale", 1), conclusions, formula)
        )
        warnings += [f"Rule {rule.name!r}: {warning}" for warning in dict.fromkeys(compiler.warnings)]
        compiler.warnings.clear()
    check_conclusions(bound)
    check_formulas(bound, schema)
    return RuleSet(bound, space, conditions, margins, guesses, compiler.columns, warnings)


def _between_classes(rule: ClassRule, schema: Schema) -> ClassFormula:
    if not schema.space.multi_label:
        raise InputError(MISPLACED_FORMULA)
    with located("formula"):
        return compile_formula(rule.formula, schema.classes, rule.hard)


def check_formulas(rules: Sequence[BoundRule], schema: Schema) -> None:
    if formulas := [rule.formula for rule in rules if rule.formula and rule.weight]:
        with located("rules"):
            check_together(formulas, schema.classes)


def _condition(rule: ConditionalRule, compiler: ColumnCompiler) -> tuple[pl.Expr, pl.Expr | None]:
    """The rule's condition, and its margin if it is soft."""
    with located("when"):
        condition = compiler.expect(parse(rule.when), "condition")
        margin = compiler.margin(parse(rule.when)) if rule.soft else None
    if not isinstance(rule, TermRule):
        return condition, margin
    with located("column"):
        found = compile_terms(rule.terms, rule.column, rule.match_case, compiler)
    condition &= found
    return condition, None if margin is None else pl.when(found).then(margin).when(~condition).then(-np.inf)


def coefficients_read(rule: LinearRule, scope: ColumnScope) -> dict[str, float]:
    """The rule's non-zero coefficients, by column. A column with a zero is not read, so it may hold anything."""
    given, features = rule.coefficients, scope.schema.features
    if not isinstance(given, dict):
        if len(given) != len(features):
            raise InputError(
                f"it has {len(given)} coefficients for {len(features)} features "
                f"({', '.join(features[:8])}{', ...' * (len(features) > 8)}); "
                "give one for each, or give them by column"
            )
        given = dict(zip(features, given, strict=True))
    for name in given.keys() - set(features):
        scope.column(name)
    return {name: factor for name, factor in given.items() if factor}


def _linear_margin(rule: LinearRule, compiler: ColumnCompiler) -> pl.Expr:
    with located("coefficients"):
        coefficients = coefficients_read(rule, compiler)
        terms = [compiler.expect(syntax.Name(name), "number") * factor for name, factor in coefficients.items()]
    return pl.sum_horizontal(pl.lit(rule.bias), *terms, ignore_nulls=False).fill_nan(None)


def _linear_conclusions(rule: LinearRule, schema: Schema) -> list[Conclusion]:
    sides = (_named(rule.positive_class, schema, "positive_class", applies) for applies in (True, False))
    return [Conclusion(schema.space, favoured, 1.0) for favoured in sides]


def _conditional_conclusions(rule: ConditionalRule, schema: Schema) -> list[Conclusion]:
    then = _named(rule.then, schema, "then") if rule.then else _named(rule.then_not or [], schema, "then_not", False)
    otherwise = [_named(rule.otherwise, schema, "else")] if rule.otherwise else []
    return [_conclude(schema.space, favoured, rule.confidence) for favoured in (then, *otherwise)]


def _named(names: str | list[str], schema: Schema, field: str, applies: bool = True) -> NDArray[np.bool_]:
    chosen = np.zeros(len(schema.classes), bool)
    with located(field):
        chosen[[schema.classes.index(name) for name in ([names] if isinstance(names, str) else names)]] = True
        if schema.space.marking(chosen).all():
            raise InputError(f"{field!r} names every class, which says nothing; leave one out")
    return schema.space.marking(chosen, applies)


def _conclude(space: LabelSpace, favoured: NDArray[np.bool_], confidence: float) -> Conclusion:
    """A conclusion whose confidence is at least chance. With less, the rule would argue against its own classes."""
    chance = float(space.chance(favoured))
    if confidence == DEFAULT_CONFIDENCE and confidence <= chance:
        confidence = 1 - (1 - chance) * (1 - DEFAULT_CONFIDENCE)
    if confidence < chance:
        raise InputError(
            f"a confidence of {confidence} is under the {chance:.3g} that its classes share by chance, "
            "which would reverse it; raise it",
            ("confidence",),
        )
    return Conclusion(space, favoured, confidence)

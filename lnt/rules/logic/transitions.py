"""Rules on two neighbouring tags, as tables of the pairs of tags that break them. A decoder applies these."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from lnt.rules import syntax
from lnt.rules.logic import formulas
from lnt.rules.logic.formulas import Formula, Junction, Literal, Neurons, allowed, free_variables, literals, neurons
from lnt.rules.syntax import Node

_MOST_CONDITIONS = 6
"""A rule has a table for each combination of its conditions' values."""


def is_transition(broken: Formula) -> bool:
    """Whether a rule, given as the formula that says where it is broken, relates a tag to the next and to no other."""
    sources = [literal.source for literal in set(literals(broken))]
    offsets = {position.offset for _, positions in neurons(broken) for position in positions}
    return (
        len(free_variables(broken)) == 1
        and not _has_quantifier(broken)
        and len(offsets) == 2 == 1 + max(offsets) - min(offsets)
        and all(isinstance(source, Neurons | formulas.Condition | formulas.InBounds) for source in sources)
        and not any(source.unconstrained for source, _ in neurons(broken))
        and sum(isinstance(source, formulas.Condition) for source in sources) <= _MOST_CONDITIONS
    )


def _has_quantifier(formula: Formula) -> bool:
    if isinstance(formula, Junction):
        return any(map(_has_quantifier, formula.operands))
    return not isinstance(formula, Literal)


@dataclass(frozen=True)
class TransitionTables:
    """A rule has several tables if its conditions on columns decide which pairs break it."""

    rules: NDArray[np.int64]
    """The rule of each table."""
    broken: NDArray[np.bool_]
    """Shape (tables, previous tag, tag)."""
    applies: NDArray[np.bool_]
    """Shape (words, tables): whether the table applies between a word and the one before it."""


def tabulate(
    transitions: Mapping[int, Formula],
    conditions: Mapping[Node, NDArray[np.bool_]],
    sentences: NDArray[np.int64],
    tags: int,
) -> TransitionTables:
    """`conditions` has the value of each condition on each word, and `sentences` has each word's sentence."""
    rules, tables, applies = [], [], []
    for rule, broken in transitions.items():
        later = max(position.offset for _, (position,) in neurons(broken))
        known = {
            literal: _on_each_word(literal, later, conditions, sentences)
            for literal in literals(broken)
            if not isinstance(literal.source, Neurons)
        }
        cases = np.zeros(len(sentences), np.int64)
        for holds in known.values():
            _, examples, cases = np.unique(2 * cases + holds, return_index=True, return_inverse=True)
        for case, word in enumerate(examples):
            table = _pairs(broken, later, {literal: holds[word] for literal, holds in known.items()}, tags)
            if table.any():
                rules.append(rule)
                tables.append(table)
                applies.append(cases == case)
    return TransitionTables(
        np.array(rules, np.int64),
        np.array(tables, bool).reshape(len(rules), tags, tags),
        np.ascontiguousarray(np.array(applies, bool).reshape(len(rules), len(sentences)).T),
    )


def _on_each_word(
    literal: Literal, later: int, conditions: Mapping[Node, NDArray[np.bool_]], sentences: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """The literal's value where the later of the rule's two tags, which has the offset `later`, is each word's."""
    (position,) = literal.positions
    read = np.arange(len(sentences)) + position.offset - later
    nearest = read.clip(0, len(sentences) - 1)
    inside: NDArray[np.bool_] = (read == nearest) & (sentences[nearest] == sentences)
    if isinstance(source := literal.source, formulas.Condition):
        return inside & conditions[syntax.Not(source.node) if literal.negated else source.node][nearest]
    return ~inside if literal.negated else inside


def _pairs(formula: Formula, later: int, known: Mapping[Literal, bool], tags: int) -> NDArray[np.bool_]:
    """Whether the formula holds, in shape (previous tag, tag)."""
    if isinstance(formula, Junction):
        parts = (_pairs(operand, later, known, tags) for operand in formula.operands)
        return reduce(np.logical_and if formula.every else np.logical_or, parts, np.full((tags, tags), formula.every))
    assert isinstance(formula, Literal)
    if formula in known:
        return np.full((tags, tags), known[formula])
    holds = np.isin(np.arange(tags), list(allowed(formula)))
    return np.broadcast_to(holds if formula.positions[0].offset == later else holds[:, None], (tags, tags))

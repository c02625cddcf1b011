"""Rules between classes, such as `fraud -> card`: compiling them, and choosing the best labels that obey hard ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from lnt.data.classes import Classes
from lnt.errors import InputError
from lnt.rules import syntax, writing
from lnt.rules.counting.best import BestAssignment
from lnt.rules.counting.elimination import Plan, plan
from lnt.rules.counting.factors import TooLargeError
from lnt.rules.parsing import parse
from lnt.rules.theories.grounding import Grounder, Positions, comparison
from lnt.rules.theories.terms import Term, apply, constant, evaluate
from lnt.rules.theories.variables import Variable

ALL_LABELS = "labels"
"""In a formula, the name that stands for all classes, as in `count(labels) <= 2`."""
_PIECE_ENTRIES = 16


@cache
def _labels(classes: int) -> Variable:
    """Cells compare by identity, so formulas that are compiled apart must get the same variable."""
    return Variable(ALL_LABELS, 0, 1, (classes,), boolean=True)


@dataclass(frozen=True)
class ClassFormula:
    text: str
    hard: bool
    term: Term

    def holds(self, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For each row of `labels`, which has shape (classes, rows)."""
        return evaluate(self.term, dict(zip(_labels(len(labels)).cells, labels, strict=True))) > 0


def compile_formula(text: str, classes: Classes, hard: bool = False) -> ClassFormula:
    term = _ClassGrounder(classes, parse(text)).ground(parse(text))
    if term.is_constant:
        raise InputError(f"it is {'true' if term.low else 'false'} whatever the labels are; correct it")
    return ClassFormula(text, hard, term)


class _ClassGrounder(Grounder):
    def __init__(self, classes: Classes, formula: syntax.Node) -> None:
        super().__init__([])
        self._cap = 1 + max([0, *(int(node.value) for node in formula.walk() if isinstance(node, syntax.Number))])
        self._counts: dict[object, Term] = {}
        self._classes, self._class_cells = classes, _labels(len(classes)).cells

    def _cells(self, node: syntax.Name | syntax.Index, at: Positions) -> list[Term]:
        if isinstance(node, syntax.Index):
            raise InputError(f"a class takes no position; write {writing.name(node.name)} alone")
        if node.name == ALL_LABELS and node.name not in self._classes:
            return list(self._class_cells)
        return [self._class_cells[self._classes.index(node.name)]]

    def _term(self, node: syntax.Node, at: Positions) -> Term:
        match node:
            case syntax.Text(name):
                raise InputError(f"write the class as {writing.name(name)}, since only text goes in quotes")
            case syntax.Arithmetic("-", syntax.Name(left), syntax.Name(right)) if f"{left}-{right}" in self._classes:
                raise InputError(f"put the name of the class in backticks, as in `{left}-{right}`")
            case syntax.Compare(sign, syntax.Call("count") as count, syntax.Number() as bound):
                return comparison(sign, self._counted(count, at), self._term(bound, at))
            case syntax.Compare(sign, syntax.Number() as bound, syntax.Call("count") as count):
                return comparison(sign, self._term(bound, at), self._counted(count, at))
        return super()._term(node, at)

    def _counted(self, count: syntax.Call, at: Positions) -> Term:
        """Counting stops past the formula's largest number, which keeps the tables small among many classes."""
        for argument in count.arguments:
            if isinstance(argument, syntax.Number):
                raise InputError(
                    f"count() takes classes; for the class {argument.spelling}, write `{argument.spelling}`"
                )
        # Both bounds of `1 <= count(labels) <= 2` share one sum.
        if (key := (count, *at.items())) not in self._counts:
            terms = [term for argument in count.arguments for term in self._spread(argument, at)]
            total = self._call("count", terms)
            self._counts[key] = _capped_sum(terms, self._cap) if len(terms) > self._cap else total
        return self._counts[key]


def _capped_sum(terms: Sequence[Term], cap: int) -> Term:
    if len(terms) <= cap:
        return apply("+", constant(0), *terms)
    halves = (_capped_sum(part, cap) for part in (terms[: len(terms) // 2], terms[len(terms) // 2 :]))
    return apply("min", constant(cap), apply("+", *halves))


def counting_plan(formulas: Sequence[ClassFormula], classes: int) -> Plan:
    """Its weighted variables are the labels and, if any formula is soft, whether each of the soft ones holds."""
    soft = [formula.term for formula in formulas if not formula.hard]
    held = Variable("held", 0, 1, (len(soft),), boolean=True)
    conditions = [formula.term for formula in formulas if formula.hard]
    conditions += [apply("==", term, cell) for term, cell in zip(soft, held.cells, strict=True)]
    return plan(conditions, [_labels(classes), *[held] * bool(soft)], piece_entries=_PIECE_ENTRIES)


class HardRules:
    """The formulas that every prediction obeys."""

    def __init__(self, formulas: Sequence[ClassFormula], classes: int) -> None:
        self.formulas = formulas
        self.best = BestAssignment([formula.term for formula in formulas], _labels(classes).cells, _PIECE_ENTRIES)

    def hold(self, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.all([formula.holds(labels) for formula in self.formulas], axis=0)


@lru_cache(maxsize=32)
def hard_rules(texts: tuple[str, ...], classes: tuple[str, ...]) -> HardRules:
    return HardRules([compile_formula(text, Classes(classes), hard=True) for text in texts], len(classes))


def check_together(formulas: Sequence[ClassFormula], classes: Classes) -> None:
    """Raise an InputError if the formulas are too many to count with, or if the hard ones leave a class no choice."""
    try:
        counting_plan(formulas, len(classes))
        if not (hard := [formula for formula in formulas if formula.hard]):
            return
        rules = HardRules(hard, len(classes))
    except TooLargeError as error:
        raise InputError(f"the rules between classes tie too many classes together: {error}; remove some") from None
    # Each of these rows asks for nothing but one class.
    wanted = rules.best(np.eye(len(classes))).astype(np.int64)
    if not rules.hold(wanted).all():
        raise InputError("no set of labels obeys all the hard rules between classes; remove one, or make it soft")
    if not wanted.diagonal().all():
        name = classes.names[wanted.diagonal().argmin()]
        raise InputError(f"together, the hard rules between classes never allow {name!r}; remove one, or make it soft")

"""Translating a rule's syntax tree into a formula over positions."""

from dataclasses import dataclass, replace
from functools import cached_property

from lnt.rules import syntax
from lnt.rules.logic.atoms import Atoms, Role
from lnt.rules.logic.formulas import Budget, Formula, Quantifier, all_of, any_of, negation
from lnt.rules.logic.positions import Positions
from lnt.rules.logic.vocabulary import Vocabulary
from lnt.rules.syntax import Node


@dataclass(frozen=True)
class Statement:
    """Wherever the free variables are in the `domain` and the `condition` holds, so does the `conclusion`."""

    domain: Formula
    condition: Formula
    conclusion: Formula
    applicable: Formula
    """Where the conclusion demands anything. For `(a -> x) and (b -> y)`, that is where a or b holds."""

    @cached_property
    def fired(self) -> Formula:
        return all_of([self.domain, self.condition, self.applicable])

    @cached_property
    def broken(self) -> Formula:
        return all_of([self.domain, self.condition, negation(self.conclusion)])


def _repeats(node: Node, copies: int = 1) -> int:
    """The number of extra copies of nodes that translation makes, since an equivalence holds each side twice."""
    inner = 2 * copies if isinstance(node, syntax.Iff) else copies
    return copies - 1 + sum(_repeats(child, inner) for child in node.children)


class Translator:
    """Translates one rule."""

    def __init__(self, vocabulary: Vocabulary, budget: Budget) -> None:
        self._budget, self._positions = budget, Positions(vocabulary)
        self._atoms = Atoms(vocabulary, self._positions)

    def statement(self, node: Node) -> Statement:
        self._budget.spend(_repeats(node))
        inner = self._statement(node)
        return replace(inner, domain=all_of([inner.domain, *self._positions.ends()]))

    def _statement(self, node: Node) -> Statement:
        match node:
            case syntax.Quantified("forall"):
                with self._positions.binding(node) as variable:
                    inner = self._statement(node.body)
                    domain = all_of([*self._atoms.bounds(node), *self._positions.domain(variable), inner.domain])
                return replace(inner, domain=domain)
            case syntax.Implies(premise, conclusion):
                condition, inner = self._translate(premise, Role.CONDITION), self._statement(conclusion)
                return replace(inner, condition=all_of([condition, inner.condition]))
        return Statement(all_of([]), all_of([]), self._translate(node, Role.CONCLUSION), self._applicable(node))

    def _applicable(self, conclusion: Node) -> Formula:
        match conclusion:
            case syntax.And(operands):
                return any_of(map(self._applicable, operands))
            case syntax.Implies(premise, inner):
                return all_of([self._translate(premise, Role.CONDITION), self._applicable(inner)])
            case syntax.Iff():
                # An equivalence demands nothing where a missing value leaves one side unknown.
                sides = filter(None, map(self._atoms.condition, conclusion.children))
                return all_of(any_of([side, negation(side)]) for side in sides)
        return all_of([])

    def _translate(self, node: Node, role: Role) -> Formula:
        within = Role.ALTERNATIVE if role is Role.CONCLUSION else role
        if isinstance(node, syntax.Not):
            return negation(self._translate(node.operand, within))
        if condition := self._atoms.condition(node):
            return condition
        as_premise = role if role is Role.UNCONSTRAINED else Role.CONDITION
        match node:
            case syntax.And(operands):
                return all_of(self._translate(operand, role) for operand in operands)
            case syntax.Or(operands):
                return any_of(self._translate(operand, within) for operand in operands)
            case syntax.Implies(premise, conclusion):
                return any_of([negation(self._translate(premise, as_premise)), self._translate(conclusion, role)])
            case syntax.Iff(left, right):
                # An equivalence that is a whole conclusion acts in both directions. Anywhere else, both sides keep its
                # role.
                first = as_premise if role is Role.CONCLUSION else role
                return all_of(
                    any_of([negation(self._translate(premise, first)), self._translate(conclusion, role)])
                    for premise, conclusion in ((left, right), (right, left))
                )
            case syntax.Quantified(quantifier, _, _, body):
                with self._positions.binding(node) as variable:
                    inner = self._translate(body, role if quantifier == "forall" else within)
                    domain = all_of([*self._atoms.bounds(node), *self._positions.domain(variable)])
                if quantifier == "forall":
                    return Quantifier(True, variable, any_of([negation(domain), inner]))
                return Quantifier(False, variable, all_of([domain, inner]))
            case syntax.Call("unconstrained", (argument,)):
                return self._translate(argument, Role.UNCONSTRAINED)
        return self._atoms.translate(node, role)

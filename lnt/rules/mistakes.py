"""Refusing formulas that parse but cannot mean what their author intended, such as `"Plan" != "Pro"`.

These checks are for rules that a user submits. Stored models and experiments skip them, so that they still predict.
"""

from collections.abc import Collection, Sequence

from lnt.errors import InputError, located
from lnt.rules import syntax, writing
from lnt.rules.contradictions import check_satisfiable
from lnt.rules.escapes import check_escapes
from lnt.rules.parsing import parse
from lnt.rules.syntax import Node
from lnt.spec.rules import NamedRule

_CONSTANTS = (syntax.Number, syntax.Text)
_CONNECTIVES = (syntax.And, syntax.Or, syntax.Not, syntax.Implies, syntax.Iff)
_TESTS = ("matches", "contains", "missing", "distinct")
_SELECTION_FUNCTIONS = ("selected", "prefer", "avoid", "together", "redundant", "increasing", "decreasing")
_COLUMN_ADVICE = "a column's name goes bare or in `backticks`, and only text goes in quotes"


def check_rules(rules: Sequence[NamedRule], columns: Collection[str] = ()) -> None:
    """Check the `when` and the `formula` of each rule that has one. The table's `columns` improve the advice."""
    for index, rule in enumerate(rules):
        for field in ("when", "formula"):
            if text := getattr(rule, field, None):
                with located("rules", index, field, subject=f"rule {rule.name!r}"):
                    check_formula(text, columns)


def check_formula(text: str, columns: Collection[str] = ()) -> None:
    """Raise an InputError that says what was probably meant, if the formula has a mistake."""
    nodes = list(parse(text).walk())
    for node in nodes:
        check_escapes(node)
        _check_chain(node)
        _check_quoted_columns(node, columns)
        _check_bare_constants(node)
        _check_comparison(node, columns)
    # Contradictions come last, so that their advice never repeats a mistake such as a quoted column.
    for node in nodes:
        check_satisfiable(node)


def _check_chain(node: Node) -> None:
    """`a == 'x' == 'y'` is parsed as `a == 'x' and 'x' == 'y'`."""
    match node:
        case syntax.And((syntax.Compare("==" | "!=" as sign, subject, value), *rest)) if isinstance(value, _CONSTANTS):
            values = [value]
            for link in rest:
                if not isinstance(link, syntax.Compare) or link.left is not values[-1]:
                    return
                if not isinstance(link.right, _CONSTANTS):
                    return
                values.append(link.right)
            meant = writing.membership(subject, values, negated=sign == "!=")
            raise InputError(f"this chain compares two constants with each other; did you mean {meant}?")


def _check_quoted_columns(node: Node, columns: Collection[str]) -> None:
    """Text that spells a column's name, in a place where text makes no sense."""
    match node:
        case syntax.Call("matches" | "contains", (first, syntax.Text())):
            suspects = [first]
        case syntax.Call("words" | "length" | "lower" | "missing", arguments):
            suspects = list(arguments)
        case syntax.Arithmetic() | syntax.Compare("<" | "<=" | ">" | ">="):
            # A column may be named by a year or a date, and there such a string is a proper value.
            suspects = [side for side in node.children if isinstance(side, syntax.Text) and side.value[:1].isalpha()]
        case _:
            return
    for suspect in suspects:
        if isinstance(suspect, syntax.Text) and suspect.value in columns:
            raise InputError(f"{writing.formula(suspect)} is text; {_column_advice(node, suspect, suspect.value)}")


def _check_bare_constants(node: Node) -> None:
    """`a == 'x' or 'y'` reads well in English, but `'y'` alone is no condition."""
    if not isinstance(node, _CONNECTIVES):
        return
    operands = list(node.children)
    if not (constants := [operand for operand in operands if isinstance(operand, _CONSTANTS)]):
        return
    advice = f"write a whole comparison there; {_COLUMN_ADVICE}"
    match operands[max(operands.index(constants[0]) - 1, 0)]:
        case syntax.Compare("==" | "!=" as sign, subject, value):
            advice = f"did you mean {writing.membership(subject, [value, *constants], negated=sign == '!=')}?"
    raise InputError(f"expected a condition, but found {writing.formula(constants[0])} alone; {advice}")


def _check_comparison(node: Node, columns: Collection[str]) -> None:
    """A comparison that reads no column, or has the same thing on both sides, has one answer for all rows."""
    is_test = isinstance(node, syntax.Call) and node.function in _TESTS
    if not (is_test or isinstance(node, syntax.Compare | syntax.In)):
        return
    if not any(map(_reads_data, node.walk())):
        problem = f"{writing.formula(node)} holds only constants, so it is the same on every row"
        by_lower_case = {column.lower(): column for column in columns}
        for part in (part for part in node.walk() if isinstance(part, _CONSTANTS)):
            spelling = part.value if isinstance(part, syntax.Text) else part.spelling
            if column := spelling if spelling in columns else by_lower_case.get(spelling.lower()):
                raise InputError(f"{problem}; {_column_advice(node, part, column)}")
        raise InputError(f"{problem}; {_COLUMN_ADVICE}. For a condition that always holds, write true")
    if isinstance(node, syntax.Compare) and node.left == node.right:
        side = writing.formula(node.left)
        raise InputError(
            f"{writing.formula(node)} compares {side} with itself; name another column or a value on one side, "
            f"or write missing({side}) to find empty cells"
        )


def _reads_data(node: Node) -> bool:
    """Feature selection's `selected('age')` may quote a column's name."""
    return isinstance(node, syntax.Name | syntax.Index) or (
        isinstance(node, syntax.Call) and node.function in _SELECTION_FUNCTIONS
    )


def _column_advice(node: Node, constant: Node, column: str) -> str:
    meant = writing.formula(node, replacing={id(constant): writing.name(column)})
    return f"did you mean the column, as in {meant}? Note that {_COLUMN_ADVICE}"

"""Parsing the text of a formula into a syntax tree, with errors that point at the mistake."""

import math
from functools import cache, lru_cache
from importlib import resources
from itertools import islice

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from lnt import limits
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.syntax import Node

_SHORT_SUM = 8
_SYNONYMS = {"=": "==", "<>": "!="}
_EXPECTED = {
    "NAME": "a column",
    "NUMBER": "a number",
    "STRING": "a 'string'",
    "COMPARE": "a comparison",
    "AND": "'and'",
    "OR": "'or'",
    "IN": "'in'",
    "LPAR": "'('",
    "RPAR": "')'",
    "RSQB": "']'",
    "COMMA": "','",
    "COLON": "':'",
    "$END": "the end",
}
_STRAY_WORD = "put a name with spaces in `backticks`, and write a function as contains(column, 'text')"
_HINTS = {
    **dict.fromkeys("'\"`", "this quote is never closed"),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "use straight quotes"),
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
}


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def _added(signs: list[str], terms: list[Node]) -> Node:
    """The tree for a sum of terms. The first sign is ignored.

    A long sum becomes a balanced tree, so that it does not exceed the limit on nesting.
    """
    if len(terms) == 1:
        return terms[0]
    cut = len(terms) - 1 if len(terms) <= _SHORT_SUM else len(terms) // 2
    relative = ["+" if sign == signs[cut] else "-" for sign in signs[cut:]]
    return syntax.Arithmetic(signs[cut], _added(signs[:cut], terms[:cut]), _added(relative, terms[cut:]))


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def number(self, token: Token) -> Node:
        if math.isinf(float(token)):
            raise InputError(f"the number at position {(token.start_pos or 0) + 1} is too large")
        return syntax.Number(float(token), str(token))

    def text(self, token: Token) -> Node:
        return syntax.Text(_unquoted(token))

    def boolean(self, token: Token) -> Node:
        return syntax.Boolean(token.type == "TRUE")

    def name(self, token: Token) -> Node:
        return syntax.Name(str(token) if token.type == "NAME" else _unquoted(token))

    def index(self, name: syntax.Name, *positions: Node) -> Node:
        return syntax.Index(name.name, positions)

    def call(self, function: Token, *arguments: Node) -> Node:
        return syntax.Call(function.lower(), arguments)

    def negative(self, _: Token, operand: Node) -> Node:
        if isinstance(operand, syntax.Number) and operand.value > 0:
            return syntax.Number(-operand.value, f"-{operand.spelling}")
        return syntax.Arithmetic("-", syntax.Number(0.0, "0"), operand)

    def arithmetic(self, left: Node, operator: Token, right: Node) -> Node:
        return syntax.Arithmetic(str(operator), left, right)

    def sum(self, *chain: Node | Token) -> Node:
        signs = ["+", *(str(part) for part in chain if isinstance(part, Token))]
        return _added(signs, [part for part in chain if isinstance(part, Node)])

    def comparison(self, *chain: Node | Token) -> Node:
        sides = [part for part in chain if isinstance(part, Node)]
        operators = [_SYNONYMS.get(part, str(part)) for part in chain if isinstance(part, Token)]
        links = tuple(map(syntax.Compare, operators, sides, sides[1:]))
        return links[0] if len(links) == 1 else syntax.And(links)

    def options(self, *nodes: Node) -> tuple[Node, ...]:
        return nodes

    names = range = options

    def in_(self, value: Node, options: tuple[Node, ...]) -> Node:
        if all(isinstance(option, syntax.Number | syntax.Text) for option in options):
            return syntax.In(value, options)
        return syntax.Or(tuple(syntax.Compare("==", value, option) for option in options))

    def not_in(self, value: Node, options: tuple[Node, ...]) -> Node:
        return syntax.Not(self.in_(value, options))

    def not_(self, operand: Node) -> Node:
        return syntax.Not(operand)

    def conjunction(self, *operands: Node) -> Node:
        return syntax.And(operands)

    def disjunction(self, *operands: Node) -> Node:
        return syntax.Or(operands)

    def implies(self, premise: Node, conclusion: Node) -> Node:
        return syntax.Implies(premise, conclusion)

    def iff(self, left: Node, right: Node) -> Node:
        return syntax.Iff(left, right)

    def quantified(
        self, word: Token, names: tuple[syntax.Name, ...], bounds: tuple[Node, Node] | None, body: Node
    ) -> Node:
        for name in reversed(names):
            body = syntax.Quantified("forall" if word.type == "FORALL" else "exists", name.name, bounds, body)
        return body


@cache
def parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text()
    # With the `regex` module, a name may hold combining marks, as names in Thai and Hindi do.
    return Lark(grammar, parser="lalr", lexer="basic", regex=True, transformer=_Builder())


@lru_cache(maxsize=4_096)
def parse(text: str) -> Node:
    """Raises an InputError that gives the position of a mistake and what was expected there."""
    try:
        tree = parser().parse(text)
    except UnexpectedCharacters as error:
        hint = _HINTS.get(error.char, "put a column's name in `backticks` and text in 'quotes'")
        raise _syntax_error(text, error.pos_in_stream or 0, f"unexpected {error.char!r}; {hint}") from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        *others, last = [wording for kind, wording in _EXPECTED.items() if kind in error.accepts] or ["'..'"]
        expected = f"{', '.join(others)} or {last}" if others else last
        found = "the end" if ended else repr(str(error.token))
        position = len(text) if ended else error.token.start_pos
        advice = f"; {_STRAY_WORD}" if error.token.type == "NAME" else ""
        raise _syntax_error(text, position, f"expected {expected}, but found {found}{advice}") from None
    assert isinstance(tree, Node)
    _check_size(tree)
    return tree


def _syntax_error(text: str, offset: int, problem: str) -> InputError:
    before = text[max(0, offset - 24) : offset].strip()
    return InputError(f"syntax error at position {offset + 1}{f', after {before!r}' if before else ''}: {problem}")


def _check_size(tree: Node) -> None:
    """Refuse a tree that is too deep or too large to evaluate.

    Evaluators are recursive, and `a < b < c` holds `b` twice, so nested chains can make a short formula very large.
    """
    level, left = [tree], 2 * limits.RULE_LENGTH
    for _ in range(limits.RULE_DEPTH):
        left -= len(level)
        level = list(islice((child for node in level for child in node.children), left + 1))
        if not level:
            return
        if len(level) > left:
            break
    raise InputError(f"the formula is nested too deeply (the limit is {limits.RULE_DEPTH}); split it into rules")

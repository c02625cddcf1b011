"""Refusing backslashes in a formula's strings that do not do what their author expects."""

import regex  # type: ignore[import-untyped]

from lnt.data.columns.scripts import UNSPACED
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.syntax import Node

# Tabs and line breaks may be meant, except where a Windows path such as C:\temp has turned into one.
_CONTROL = regex.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x85\u2028\u2029]|(?<=^[C-H]:)[\t\n\r](?=\w)")
_ESCAPES = dict(zip("\a\b\t\n\v\f\r\x1b\x85\u2028\u2029", "abtnvfreNLP", strict=True))
_BOUNDARY_IN_UNSPACED = regex.compile(rf"(?<!\\)\\b[(?:]*[{UNSPACED}]|[{UNSPACED}]\)*\\b")


def check_escapes(node: Node) -> None:
    """Raise an InputError if this node is a string, or a search for one, with a misplaced backslash."""
    match node:
        case syntax.Call("contains", (_, syntax.Text(part))) if "\b" in part or part[:2] == part[-2:] == r"\b":
            advice = r"contains() looks for plain text, so use matches() for the word boundary \b"
            raise InputError(f"{_lost_backslash(chr(8))}. Also, {advice}" if "\b" in part else advice)
        case syntax.Call("matches", (_, syntax.Text(pattern))) if pattern[:3] == pattern[-3:] == r"\\b":
            raise InputError(
                r"the pattern has \\b, which looks for a backslash and a b; for a word boundary, halve the "
                "backslashes. They are doubled only in JSON, in double-quoted YAML and in Python's ordinary strings"
            )
        case syntax.Call("matches", (_, syntax.Text(pattern))) if _BOUNDARY_IN_UNSPACED.search(pattern):
            raise InputError(
                r"\b finds no word boundary inside text that is written without spaces, such as Chinese, Japanese or "
                r"Thai; leave it out. If your text has spaces between its words, write (^|\W) before and (\W|$) after"
            )
        case syntax.Text(value) if found := _CONTROL.search(value):
            raise InputError(_lost_backslash(found[0]))


def _lost_backslash(character: str) -> str:
    letter = _ESCAPES.get(character, f"{ord(character):o}")
    name = "a backspace" if letter == "b" else f"the control character U+{ord(character):04X}"
    return (
        f"a string holds {name}, which is what \\{letter} turns into in JSON, in double-quoted YAML or in Python's "
        f"ordinary strings; double the backslash there, as in \\\\{letter}"
    )

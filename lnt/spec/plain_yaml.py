"""Reading YAML into the values that JSON has. PyYAML parses the text, and this module builds the values.

An unquoted word is a number, true, false or null only if JSON spells it that way. So `no`, `True`, `007` and
`2024-01-31` stay text, and `1e-3` is a number. The standard loaders, for YAML 1.2 too, would change such class names.
Tags, repeated keys and aliases that expand to a huge document are refused.
"""

import re
from collections.abc import Iterable
from json import loads
from typing import Any

import yaml

from lnt import limits
from lnt.errors import InputError, located

_BYTES_PER_VALUE = 64
"""The rough size of a Python object, which counts towards the limit on the size of the expanded document."""
_LITERAL = "json literal"


class _Composer(yaml.BaseLoader):
    pass


_Composer.add_implicit_resolver(
    _LITERAL, re.compile(r"(|~|null|true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)\Z"), None
)


def parse_yaml(content: bytes | str) -> Any:
    try:
        root = yaml.compose(content, _Composer)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise InputError(
            f"{place}{error.problem}; indent with spaces, and put quotes round any value that holds ': ' "
            "or starts with a sign such as > or `"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{str(error).splitlines()[0]}; save it as UTF-8 text") from None
    return None if root is None else _Builder().build(root)


def without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict, and refuse a repeated key. JSON and YAML parsers would silently keep only the last value."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the key {key!r} appears twice; keep one")
        fields[key] = value
    return fields


class _Builder:
    def __init__(self) -> None:
        self._bytes = 0

    def build(self, node: yaml.Node) -> Any:
        self._bytes += _BYTES_PER_VALUE + len(node.value)
        if self._bytes > limits.YAML_BYTES:
            raise InputError("it is too large once its aliases are written out; use fewer")
        match node.tag:
            case _Composer.DEFAULT_MAPPING_TAG if isinstance(node, yaml.MappingNode):
                return self._mapping(node)
            case _Composer.DEFAULT_SEQUENCE_TAG if isinstance(node, yaml.SequenceNode):
                return [self.build(item) for item in node.value]
            case _Composer.DEFAULT_SCALAR_TAG if isinstance(node, yaml.ScalarNode):
                return node.value
        if node.tag == _LITERAL and isinstance(node, yaml.ScalarNode):
            return None if node.value in ("", "~") else loads(node.value)
        raise InputError(f"{_line(node)}: tags such as {node.tag!r} are not read; put quotes round the value")

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        if nested := [key for key, _ in node.value if not isinstance(key, yaml.ScalarNode)]:
            raise InputError(f"{_line(nested[0])}: a key must be plain text")
        pairs = [(key.value, self.build(value)) for key, value in node.value]
        with located(subject=f"from {_line(node)}"):
            fields = without_repeats(pairs)
        inherited = fields.pop("<<") if isinstance(fields.get("<<"), dict) else {}
        return inherited | fields


def _line(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"

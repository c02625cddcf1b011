"""Specs and rules that are kept in files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lnt.errors import InputError, unknown
from lnt.spec.rules import builtin_rule_sets


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None


def read_document(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}") from None


def with_rules(document: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The document with its rules spelled out, where it gave a built-in set's name or a path."""
    named = document.get("rules")
    if not isinstance(named, str | Path):
        return dict(document)
    if named in builtin_rule_sets():
        return {**document, "rules": builtin_rule_sets()[str(named)]}
    if not (folder / named).suffix and not (folder / named).exists():
        raise InputError(unknown("rule set or file", str(named), builtin_rule_sets()), ("rules",))
    rules = read_document(folder / named)
    if not isinstance(rules, list):
        raise InputError(f"{named} must hold a list of rules", ("rules",))
    return {**document, "rules": rules}

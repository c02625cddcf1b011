"""Reading specs and rules from JSON or YAML files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lnt.errors import InputError, located, unknown
from lnt.spec.plain_yaml import parse_yaml, without_repeats
from lnt.spec.rules import builtin_rule_sets

_YAML = (".yaml", ".yml")
_STRICT_JSON = "JSON takes only double quotes, and no comments, trailing commas or text around it"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None


def read_document(path: Path) -> Any:
    """YAML if the name ends that way, and JSON otherwise. A `$schema` is there for editors, and is left out."""
    content, is_yaml = read_bytes(path), path.suffix.lower() in _YAML
    with located(subject=f"{path.name} is not valid {'YAML' if is_yaml else 'JSON'}"):
        try:
            document = parse_yaml(content) if is_yaml else json.loads(content, object_pairs_hook=without_repeats)
        except RecursionError:
            raise InputError("it is nested too deeply, or holds itself") from None
        except json.JSONDecodeError as error:
            raise InputError(_with_advice(f"{error}; {_STRICT_JSON}")) from None
        except UnicodeDecodeError as error:
            raise InputError(f"{error}; save it as UTF-8 text") from None
        except ValueError as error:
            raise InputError(_with_advice(str(error))) from None
    if isinstance(document, dict):
        document.pop("$schema", None)
    return document


def _with_advice(message: str) -> str:
    """A regular expression such as \\d+ is the usual cause of an invalid escape."""
    if "escape" not in message:
        return message
    return message.partition("; ")[0] + "; inside double quotes, write each backslash twice, as in \\\\d"


def names_a_file(rules: object) -> bool:
    """Whether `rules` is a path, as opposed to a rule set's name or a list of rules."""
    return isinstance(rules, Path) or (isinstance(rules, str) and rules.lower().endswith((".json", *_YAML)))


def read_rules(path: Path) -> list[Any]:
    document = read_document(path)
    rules = document["rules"] if isinstance(document, dict) and document.keys() == {"rules"} else document
    if not isinstance(rules, list):
        raise InputError(f"{path.name} must hold a list of rules, alone or under the one key 'rules'", ("rules",))
    return rules


def with_rules(document: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The document with a list of rules in place of a built-in set's name or a path."""
    named = document.get("rules")
    if not isinstance(named, str | Path):
        return dict(document)
    if named in builtin_rule_sets():
        return {**document, "rules": builtin_rule_sets()[str(named)]}
    if not (folder / named).suffix and not (folder / named).exists():
        raise InputError(unknown("rule set or file", str(named), builtin_rule_sets()), ("rules",))
    return {**document, "rules": read_rules(folder / named)}

"""JSON Schemas of the files that people write, for their editors."""

from typing import Any

from pydantic import TypeAdapter

from lnt.spec.base import Request
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.saved_rules import SavedRules
from lnt.spec.sweeps import SweepRequest


class RulesFile(Request):
    rules: SavedRules


def json_schemas() -> dict[str, dict[str, Any]]:
    """By the name of the file that each is published in."""
    shapes: dict[str, TypeAdapter[Any]] = {
        "experiment": EXPERIMENT,
        "rules": TypeAdapter(SavedRules | RulesFile),
        "sweep": TypeAdapter(SweepRequest),
    }
    return {f"{name}.schema.json": _for_editors(shape.json_schema()) for name, shape in shapes.items()}


def _for_editors(schema: dict[str, Any]) -> dict[str, Any]:
    """Let the object at the top of a file name its schema."""
    branches = [schema, *schema.get("anyOf", []), *schema.get("oneOf", [])]
    for branch in branches:
        top = schema["$defs"][branch["$ref"].rpartition("/")[2]] if "$ref" in branch else branch
        if "properties" in top:
            top["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}

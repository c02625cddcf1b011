"""What all request models share: refusing unknown fields, common field types, and readable validation errors."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from lnt import limits
from lnt.errors import InputError, Location

T = TypeVar("T")

_MOST_UNKNOWN_FIELDS = 10


class _UnknownField(NamedTuple):
    """Replaces the value of an unknown field, so that the field's error can tell which model refused it."""

    model: type[BaseModel]


class Request(BaseModel):
    """Refuses unknown fields, NaN and infinity."""

    # A command uses few of these models, so each builds its validator when it is first used.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_fields(cls, given: Any) -> Any:
        """Keep only the first few, as an error for each key of a large object would take hundreds of megabytes."""
        if not isinstance(given, Mapping) or given.keys() <= (known := _keys(cls)):
            return given
        unknown = [key for key in given if key not in known][:_MOST_UNKNOWN_FIELDS]
        return {key: given[key] for key in given if key in known} | dict.fromkeys(unknown, _UnknownField(cls))


@cache
def _keys(model: type[BaseModel]) -> set[str]:
    return {field.alias or name for name, field in model.model_fields.items()}


@cache
def paths(model: type[BaseModel]) -> list[str]:
    """The dotted paths of a model's fields, including those of nested models."""
    fields = model.model_fields
    inner = ((name, paths(nested)) for name, field in fields.items() for nested in _models(field.annotation))
    return [*fields, *(f"{name}.{path}" for name, subpaths in inner for path in subpaths)]


def _models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [] if get_origin(annotation) is list else [model for part in get_args(annotation) for model in _models(part)]


def spelled(value: Any) -> Any:
    # A NumPy scalar, such as an element of an estimator's `classes_`, is turned into Python's own type.
    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


NAME_LENGTH = 256
Name = Annotated[str, Field(min_length=1, max_length=NAME_LENGTH, pattern=r"^[^\x00]*$")]
Formula = Annotated[str, Field(min_length=1, max_length=limits.RULE_LENGTH)]
Device = Annotated[str, Field(pattern=r"^(cpu|auto|cuda(:[0-9]{1,2})?)$")]
Scalar = Annotated[Name, BeforeValidator(spelled, json_schema_input_type=str | float | bool)]
"""A short text, which may be given as a number or a boolean."""
ClassName = Scalar
ColumnName = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
"""It may be as long as a survey's question."""


def each_once(what: str) -> AfterValidator:
    """A validator that refuses a list with a repeated item."""

    def check(items: list[T]) -> list[T]:
        if len(set(items)) < len(items):
            raise ValueError(f"a {what} appears twice")
        return items

    return AfterValidator(check)


def describe_error(error: Mapping[str, Any], document: Any) -> tuple[Location, str]:
    """Where one of pydantic's errors lies in the user's `document`, and a message that names the place.

    The branches of a union are tagged `<like this>`. They are not part of the document, so they are left out.
    """
    location = tuple(part for part in error["loc"] if not str(part).startswith("<"))
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        nested = [path for path in paths(error["input"].model) if path.endswith(f".{location[-1]}")]
        message = "unknown field; " + (f"did you mean {nested[0]!r}?" if nested else "remove it or check its spelling")
    return location, f"{_place(location, document)}: {message}" if location else message


def _place(location: Sequence[str | int], document: Any) -> str:
    match location, document:
        case ["rules", int(index), *rest], {"rules": list(rules)}:
            name = rules[index].get("name") if isinstance(rules[index], dict) else None
            return ", ".join([f"rule {name or index + 1!r}", *map(str, rest[:1])])
    return ".".join(map(str, location))


def validate(adapter: TypeAdapter[T], document: Any) -> T:
    """Check a document against a model, raising an InputError that lists everything that is wrong."""
    try:
        return adapter.validate_python(document)
    except ValidationError as invalid:
        errors = [describe_error(error, document) for error in invalid.errors()]
        raise InputError("\n".join(message for _, message in errors), errors[0][0]) from None

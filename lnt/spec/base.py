"""What all request models share: strictness, a few field types, and errors that a person can read."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from lnt.errors import InputError, Location

T = TypeVar("T")


class Request(BaseModel):
    """Refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def _spelled(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


Name = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
Device = Annotated[str, Field(pattern=r"^(cpu|auto|cuda(:[0-9]{1,2})?)$")]
ClassName = Annotated[Name, BeforeValidator(_spelled, json_schema_input_type=str | float | bool)]


def each_once(what: str) -> AfterValidator:
    """For a list in which nothing may be repeated."""

    def check(items: list[T]) -> list[T]:
        if len(set(items)) < len(items):
            raise ValueError(f"a {what} appears twice")
        return items

    return AfterValidator(check)


def problem(error: Mapping[str, Any], document: Any) -> tuple[Location, str]:
    """Where one of pydantic's errors lies in the user's `document`, and a message that names the place.

    The branches of a union are tagged `<like this>`. They are not part of the document, so they go.
    """
    location = tuple(part for part in error["loc"] if not str(part).startswith("<"))
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = "unknown field; remove it or check its spelling"
    return location, f"{_place(location, document)}: {message}" if location else message


def _place(location: Sequence[str | int], document: Any) -> str:
    match location, document:
        case ["rules", int(index), *rest], {"rules": list(rules)}:
            name = rules[index].get("name") if isinstance(rules[index], dict) else None
            return ", ".join([f"rule {name or index + 1!r}", *map(str, rest[:1])])
    return ".".join(map(str, location))


def validate(shape: TypeAdapter[T], document: Any) -> T:
    """Check a document against a model, raising an InputError that lists every problem."""
    try:
        return shape.validate_python(document)
    except ValidationError as invalid:
        problems = [problem(error, document) for error in invalid.errors()]
        raise InputError("\n".join(message for _, message in problems), problems[0][0]) from None

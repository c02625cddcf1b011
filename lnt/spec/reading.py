"""The options that tell lnt how to read a file where the file alone leaves it open."""

import codecs
import json
import logging
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter

from lnt.errors import InputError
from lnt.spec.base import Request, Scalar, validate

NO_SEPARATOR = "none"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DATE_ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined")


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if separator != NO_SEPARATOR and not re.fullmatch(r"[\t -!#-/:-@\[-`{-~]", separator):
        raise ValueError("give one punctuation mark such as ';', or 'tab', 'space', or 'none' for a single column")
    return separator


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
        if codecs.lookup(name).name not in _NOT_FOR_FILES:
            return name
    except (LookupError, ValueError):
        pass
    raise ValueError(f"no encoding {name!r}; give one such as 'utf-8', 'windows-1252' or 'gbk'")


def _date_order(given: Any) -> Any:
    """`dmy` and `day_first` are other common names for `day`."""
    return (
        _DATE_ORDERS.get(given.lower(), re.sub("[-_ ]?first$", "", given.lower())) if isinstance(given, str) else given
    )


def _header_row(given: Any) -> Any:
    if isinstance(given, str) and given.isdecimal():
        return int(given)
    span = re.fullmatch(r"([1-9]\d{0,4})-(\d{1,5})", given) if isinstance(given, str) else None
    if given in range(100_000) or (span and int(span[1]) < int(span[2])):
        return given
    raise ValueError("give a line's number, a range such as '1-2', or 0 if the file has no header")


def listed_words(given: Any) -> Any:
    """A form or a command line gives the words as one text: with commas between them, or as a JSON list."""
    if not isinstance(given, str):
        return [given] if isinstance(given, int | float) else given
    return json.loads(given) if given.startswith('["') else [word.strip() for word in given.split(",") if word.strip()]


def _option(description: str, **constraints: Any) -> Any:
    """An option that is not set is left out of the JSON."""
    return Field(None, description=description, exclude_if=lambda value: value is None, **constraints)


class ReadOptions(Request):
    """Each option that is left out is worked out from the file. One that its format has no use for is ignored."""

    sheet: Scalar | None = _option("The sheet of a workbook: its name, or its position from 1.")
    header_row: Annotated[int | str, BeforeValidator(_header_row)] | None = _option(
        "The line of the column names, from 1. With '1-2', line 2 belongs to the header too. 0 means no header."
    )
    last_row: int | None = _option("The line of the last row of data. Anything below it is skipped.", ge=1, le=1 << 31)
    separator: Annotated[str, AfterValidator(_separator)] | None = _option(
        "What stands between cells, such as ';' or 'tab'. 'none' means that there is one column."
    )
    encoding: Annotated[str, Field(max_length=40), AfterValidator(_encoding)] | None = _option(
        "The encoding of a text file, such as 'windows-1252'."
    )
    decimal: Literal[".", ","] | None = _option("The decimal mark, for numbers such as 1,234.")
    date_order: Annotated[Literal["day", "month", "year"], BeforeValidator(_date_order)] | None = _option(
        "What comes first in dates such as 01/02/24."
    )
    latest_year: int | None = _option("The latest year that two digits can stand for.", ge=1900, le=2199)
    missing: Annotated[list[Scalar], Field(max_length=100), BeforeValidator(listed_words)] | None = _option(
        "Words that stand for an empty cell, in any column."
    )

    def given(self) -> dict[str, Any]:
        """The reading options that are set."""
        return {name: value for name in ReadOptions.model_fields if (value := getattr(self, name)) is not None}

    def as_text(self) -> dict[str, str]:
        """The options that are set, as the fields of a form."""
        given = {name: value for name, value in self.given().items() if value != []}
        return {
            name: json.dumps(value, ensure_ascii=False) if name == "missing" else str(value)
            for name, value in given.items()
        }

    def overridden_by(self, other: "ReadOptions | None") -> "ReadOptions":
        """The other's options take the place of these, except that the words of both count as missing."""
        other = other or ReadOptions()
        missing = list(dict.fromkeys([*(self.missing or []), *(other.missing or [])])) or None
        return ReadOptions(**self.given() | other.given() | {"missing": missing})


NO_OPTIONS = ReadOptions()
_READ_OPTIONS = TypeAdapter(ReadOptions)


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    """Raises an InputError if an option is unknown or has a value that it cannot have."""
    return validate(_READ_OPTIONS, given)


class TextOptions(BaseModel):
    """The reading options as a form, a query string or a command line gives them. `ReadOptions` explains each."""

    sheet: str = ""
    header_row: str = ""
    last_row: str = ""
    separator: str = ""
    encoding: str = ""
    decimal: str = ""
    date_order: str = ""
    latest_year: str = ""
    missing: list[str] = []

    def parsed(self) -> ReadOptions:
        given = {name: value for name, value in self if value and name in ReadOptions.model_fields}
        try:
            given["missing"] = [word for text in self.missing for word in listed_words(text)] or None
        except ValueError as error:
            raise InputError(f"missing: it is not a JSON list: {error}", ("missing",)) from None
        return read_options(given)


def with_read_options(spec: Mapping[str, Any], options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The spec with these options in its `data`."""
    data = spec.get("data") if options and isinstance(spec, Mapping) else None
    if not isinstance(data, Mapping):
        return spec
    in_spec = read_options({name: data[name] for name in data.keys() & ReadOptions.model_fields})
    return {**spec, "data": {**data, **in_spec.overridden_by(read_options(options)).given()}}


def log_notices(file_name: str, notices: Iterable[str]) -> None:
    for notice in notices:
        logging.getLogger("lnt.notices").warning("%r: %s", file_name, notice)


def setting(option: str, value: str | int | list[str]) -> str:
    """Advice that can be followed in a request and on the command line: `set decimal to ',' (--decimal ,)`."""
    words = value if isinstance(value, list) else [str(value)]
    # A comma in an argument of --missing would split it into two words.
    arguments = [json.dumps([word]) if isinstance(value, list) and "," in word else str(word) for word in words]
    flags = " ".join(f"--{option.replace('_', '-')} {shlex.quote(argument)}" for argument in arguments)
    change = (
        f"add {', '.join(map(repr, words))} to {option}" if isinstance(value, list) else f"set {option} to {value!r}"
    )
    return f"{change} ({flags})"

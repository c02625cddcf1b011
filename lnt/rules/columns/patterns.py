"""The regular expressions in rules. Matching takes linear time, but a short pattern can be slow to compile."""

import time
from functools import cached_property, lru_cache
from unicodedata import normalize

import polars as pl
from pydantic_core import SchemaValidator, core_schema

from lnt import limits
from lnt.errors import InputError

_ANY_CASE = "(?i)"


class Patterns:
    """Checks the patterns of one rule set, and limits the total time that they take to compile."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def search(self, text: pl.Expr, pattern: str) -> pl.Expr:
        """Whether the text has a match, in any letter case. Raises an InputError for an invalid or costly pattern."""
        if (sets := pattern.count("[") - pattern.count("\\[")) > limits.PATTERN_SETS:
            raise InputError(f"a pattern has {sets:,} sets in brackets, and the limit is {limits.PATTERN_SETS}")
        started = time.monotonic()
        _compile(pattern)
        self._seconds += time.monotonic() - started
        if self._seconds > limits.PATTERN_SECONDS:
            raise InputError(
                f"the rules' patterns take more than the limit of {limits.PATTERN_SECONDS} seconds to compile; "
                "use fewer repeats such as {100}"
            )
        return text.map_batches(_Search(_ANY_CASE + pattern), pl.Boolean, is_elementwise=True)


class _Search:
    """Matches with pydantic, which has the same engine as Polars (Rust's `regex`) and keeps the compiled pattern.

    Polars keeps only 32, so a model with more would compile each again for every prediction, at about 1 ms each.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def __call__(self, texts: pl.Series) -> pl.Series:
        matches = self._compiled.isinstance_python
        return pl.Series([None if text is None else matches(text) for text in texts.to_list()], dtype=pl.Boolean)

    @cached_property
    def _compiled(self) -> SchemaValidator:
        return SchemaValidator(core_schema.str_schema(pattern=self._pattern, regex_engine="rust-regex"))


def with_separators(texts: pl.Series, pattern: str, separator: str) -> pl.Series:
    """The texts with a separator before and after each match of a pattern that `Patterns` has accepted."""
    return texts.str.replace_all(_ANY_CASE + pattern, f"{separator}${{0}}{separator}")


def pattern_of(function: str, text: str) -> str:
    """What `matches` or `contains` looks for. Cells are stored with composed accents and ordinary spaces."""
    text = normalize("NFC", text).replace("\xa0", " ")
    return text if function == "matches" else pl.escape_regex(text)


@lru_cache(maxsize=4_096)
def _compile(pattern: str) -> None:
    try:
        pl.Series([""]).str.contains(_ANY_CASE + pattern)
    except pl.exceptions.ComputeError as error:
        reasons = [line for line in str(error).splitlines() if line.startswith("error: ")] or [str(error)]
        reason = reasons[0].splitlines()[0].removeprefix("error: ")
        raise InputError(f"cannot use the pattern {pattern[:200]!r}: {reason}") from None

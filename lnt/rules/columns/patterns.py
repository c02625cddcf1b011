"""Checking the regular expressions in rules. Matching takes linear time, but a short pattern can be slow to compile."""

import time
from functools import lru_cache

import polars as pl

from lnt import limits
from lnt.errors import InputError

_ANY_CASE = "(?i)"


class Patterns:
    """Checks the patterns of one rule set, and limits the total time that they take to compile."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def checked(self, pattern: str) -> str:
        """The pattern with the flag that ignores letter case. Raises an InputError if it is invalid or too costly."""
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
        return _ANY_CASE + pattern


@lru_cache(maxsize=4_096)
def _compile(pattern: str) -> None:
    try:
        pl.Series([""]).str.contains(_ANY_CASE + pattern)
    except pl.exceptions.ComputeError as error:
        reasons = [line for line in str(error).splitlines() if line.startswith("error: ")] or [str(error)]
        reason = reasons[0].splitlines()[0].removeprefix("error: ")
        raise InputError(f"cannot use the pattern {pattern[:200]!r}: {reason}") from None

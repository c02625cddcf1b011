"""What a service's input checks find in rows that are sent in several requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Findings:
    """Give the same one to `Client.predict` for each part of a table, and it judges all the parts together."""

    warnings: list[str] = field(default_factory=list)
    broken_columns: list[str] = field(default_factory=list)
    _counts: Any = field(default=None, repr=False)

    def add(self, answer: Mapping[str, Any]) -> None:
        if self._counts is None:
            self.warnings, self.broken_columns = answer["warnings"], answer["broken_columns"]
            self._counts = answer.get("counts")
            return
        # This takes long to import, and a table that fits in one request does not need it.
        from lnt.data.checks.input_check import InputCheck

        check = InputCheck.from_counts(self._counts, answer["counts"])
        self.warnings, self.broken_columns, self._counts = check.warnings, check.broken_columns, check.counts()

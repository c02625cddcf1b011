"""What a service's input checks found in the rows of several requests."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class InputWarning(UserWarning):
    """The rows that a model was asked about are unlike its training rows."""


@dataclass
class Findings:
    broken_columns: list[str] = field(default_factory=list)
    _warnings: dict[str, str] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        """Each part of a long table repeats a warning with counts of its own, so only the first is kept."""
        return list(self._warnings.values())

    def add(self, answer: Mapping[str, Any]) -> None:
        for warning in answer.get("warnings", ()):
            self._warnings.setdefault(re.split(r" in [\d,]+ of [\d,]+ rows| in this row", warning)[0], warning)
        self.broken_columns = list(dict.fromkeys([*self.broken_columns, *answer.get("broken_columns", ())]))

"""Writing CSV, with text escaped so that a spreadsheet does not run it as a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

# A spreadsheet cannot run a number such as -1, or signs alone such as + or --. Both occur as classes and as words.
_FORMULA = re.compile(r"(?![-+][0-9.]+\Z|[-+=@]+\Z)\s*[-+=@]")
_WRITTEN_AS_JSON = (list, dict, bool)


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(safe_cell, row) for row in rows)
    return file.getvalue()


def safe_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, _WRITTEN_AS_JSON) else value

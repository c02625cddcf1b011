"""A project's labels as CSV."""

from collections.abc import Sequence

from lnt.report.csv_text import csv_lines
from lnt.spec.projects import LabelRecord


def labels_csv(labels: Sequence[LabelRecord]) -> str:
    """It has the identifier column of the project's table, so that the labels can be joined to the user's own rows."""
    rows = [
        {"row": label.row} | label.identifier | label.model_dump(mode="json", exclude={"row", "identifier"})
        for label in labels
    ]
    headings = list(max(rows, key=len, default=["row", "label"]))
    return csv_lines([headings]) + csv_lines(map(row.get, headings) for row in rows)

"""What pages show of a stored table. A sidecar works it out."""

from dataclasses import dataclass
from typing import Any, Literal

from lnt.spec.data import ColumnProfile
from lnt.spec.records import DatasetSummary
from lnt.store import Store
from lnt_service import errands
from lnt_service.sidecar import Sidecar

MOST_COLUMNS = 200


@dataclass(frozen=True)
class Preview:
    """A table before its columns have been given their parts."""

    table: DatasetSummary
    form: Literal["table", "sentences", "arrays"]
    columns: list[ColumnProfile]
    """The first few."""
    labels: dict[str, tuple[int, str]]
    """For each column that could be the label: how many rows have one, and the first of its classes."""


@dataclass(frozen=True)
class Outline:
    """What someone who writes rules needs to know of their data."""

    label: str
    classes: list[str]
    features: list[str]
    columns: list[dict[str, Any]]
    """The first few, each with its name, type and values."""
    warnings: list[str]


async def preview(store: Store, sidecar: Sidecar, id: str) -> Preview:
    return await sidecar.hurry(errands.tables.preview, store, id)


async def first_cells(store: Store, sidecar: Sidecar, id: str) -> dict[str, list[str]]:
    """By column, as text."""
    return await sidecar.run(errands.tables.first_cells, store.files.url, id)

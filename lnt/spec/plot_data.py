"""Data that only plots need. It is kept apart from the metrics, which programs poll, and it holds no test row."""

from pydantic import ConfigDict, Field

from lnt.spec.metrics import Document

Line = list[tuple[float, float]]
"""Points scaled to the unit square, whose sides stand for the ranges of the two plotted columns."""


class Extent(Document):
    column: str
    low: float
    high: float


class DecisionRegions(Document):
    """A model's predictions over two columns. An area is a list of outlines, and those of holes run clockwise."""

    areas: dict[str, list[Line]] = Field(description="Where it gives each class.")
    disputed: list[Line] = Field(description="Where the combined rules favour another class.")


class RuleLine(Document):
    rule: str
    lines: list[Line] = Field(description="The rule's condition holds to the left of each.")


class Plane(Document):
    """The decision regions of the first seed's models, for data with two numeric features."""

    x: Extent
    y: Extent
    labeled: dict[str, Line] = Field(description="Labeled training rows by class, or a sample of them.")
    labeled_rows: int
    baseline: DecisionRegions
    model: DecisionRegions
    rules: list[RuleLine] = Field(description="The boundaries of some rules, the most doubtful first.")
    rules_elsewhere: int = Field(description="How many rules read another column, and so play no part here.")


class Symbol(Document):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    pixels: bytes = Field(description="A small copy of the image, or of the vector folded into a square.")
    shape: tuple[int, int, int] = Field(description="Height, width, and 1 or 3 channels.")
    read: str
    truth: str | None


class Reading(Document):
    """The symbols that a solver layer read from one row, with its answer and the true label."""

    symbols: dict[str, list[Symbol]] = Field(description="By input, in row-major order, and cut short if very many.")
    answer: str
    label: str


class PlotData(Document):
    plane: Plane | None = None
    readings: list[Reading] = Field([], description="Sample validation rows, or else training rows.")

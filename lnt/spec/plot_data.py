"""Samples that only pictures need. They are kept apart from the metrics, which programs poll, and hold no test row."""

from pydantic import ConfigDict, Field

from lnt.spec.metrics import Document

Line = list[tuple[float, float]]
"""Points in the unit square, which stands for the extents of a plane."""


class Extent(Document):
    column: str
    low: float
    high: float


class DecisionRegions(Document):
    """What a model makes of a plane. An area is given by its outlines, and those of holes run clockwise."""

    areas: dict[str, list[Line]] = Field(description="Where it gives each class.")
    disputed: list[Line] = Field(description="Where the combined rules favour another class.")


class RuleLine(Document):
    rule: str
    lines: list[Line] = Field(description="The rule's condition holds to the left of each.")


class Plane(Document):
    """The first seed's models on data with two numeric features."""

    x: Extent
    y: Extent
    labeled: dict[str, Line] = Field(description="Labeled training rows by class, or a sample of them.")
    labeled_rows: int
    baseline: DecisionRegions
    model: DecisionRegions
    rules: list[RuleLine] = Field(description="Of the rules that most need a look.")
    rules_elsewhere: int = Field(description="How many rules read another column, and so play no part here.")


class Symbol(Document):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    pixels: bytes = Field(description="A small copy of the image, or of the vector folded into a square.")
    shape: tuple[int, int, int] = Field(description="Height, width, and 1 or 3 channels.")
    read: str
    truth: str | None


class Reading(Document):
    """What a solver layer made of one row."""

    symbols: dict[str, list[Symbol]] = Field(description="By input, in row-major order, and cut short if very many.")
    answer: str
    label: str


class PlotData(Document):
    plane: Plane | None = None
    readings: list[Reading] = Field([], description="Of validation rows, or else of the training table.")

"""The reasons for a prediction."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

EXPLAINED_AT_ONCE = 1_000
"""The rows in each part of a long table that is explained."""


class WordContribution(TypedDict):
    word: str
    contribution: float


class Contribution(TypedDict):
    """How far a column, a rule's condition or a logic layer's rule moved a score. A text lists all its words."""

    kind: Literal["column", "condition", "rule"]
    name: str
    contribution: float
    words: NotRequired[list[WordContribution]]


class Reasons(TypedDict):
    """`score` is the log-odds of a class. It is `base_score`, that of an average row, plus the contributions."""

    score: float
    base_score: float
    contributions: list[Contribution]


class Explanation(TypedDict, total=False):
    """The `Reasons` for the label. With several labels they are those of `explained_class`, and `by_class` has all."""

    score: float
    base_score: float
    contributions: list[Contribution]
    explained_class: str
    by_class: dict[str, Reasons]

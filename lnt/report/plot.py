"""What a plot is, and the look that all share. Each colour comes with a marker or a line of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from lnt.errors import ConflictError

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

WIDTH = 420
"""In CSS pixels, as all lengths here are. At this width the text is still legible on a phone."""
HEIGHT, EDGE = 280, 6
SIZE, SMALL = 13, 12
"""Of text."""
SIGNATURE = "lnt-plot"
"""The id in each SVG that tells it from a user's own file."""

INK, MUTED, FAINT = "#1b2230", "#5a6475", "#e4e7ed"
BLUE, ORANGE, GREEN, RED = "#1f5fbf", "#b86200", "#12704a", "#b3261e"

Look: TypeAlias = dict[str, Any]
MODEL: Look = {"color": BLUE, "marker": "o", "linestyle": "-"}
BASELINE: Look = {"color": MUTED, "marker": "s", "linestyle": "--", "markerfacecolor": "white"}
RULES: Look = {"color": ORANGE, "marker": "D", "linestyle": "-."}
OTHER: Look = {"color": GREEN, "marker": "^", "linestyle": ":"}
HARMFUL: Look = {"color": RED, "marker": "X", "linestyle": "-", "markersize": 9, "markeredgewidth": 0.4}
SERIES: list[Look] = [
    MODEL,
    RULES,
    OTHER,
    {"color": "#a3478a", "marker": "v", "linestyle": (0, (5, 1))},
    {"color": "#1c93b8", "marker": "P", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
    {"color": INK, "marker": "*", "linestyle": (0, (1, 3))},
]


def varied(look: Look, **changes: Any) -> Look:
    return look | changes


@dataclass(frozen=True)
class Plot:
    """Making one is cheap, and needs no matplotlib. Only `draw` does."""

    title: str
    caption: str
    """How to read it."""
    alt: str
    """What it shows, for someone who cannot see it."""
    draw: Callable[["Canvas"], object]
    height: int = HEIGHT


class NoPlotError(ConflictError):
    """Says why a plot does not apply, and how to get it."""

"""The description of a plot, and the sizes and styles that all plots share.

Each colour has its own marker and line style, so that plots can be read without colour.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from lnt.errors import ConflictError
from lnt.spec.metric_info import MetricInfo

if TYPE_CHECKING:
    from lnt.report.canvas import Canvas

WIDTH = 420
"""In CSS pixels, as all lengths here are. At this width the text is still legible on a phone."""
HEIGHT, EDGE = 280, 6
SIZE, SMALL = 13, 12
"""Font sizes."""
SVG_ID = "lnt-plot"
"""The id that marks an SVG as lnt's, so that saving a report never deletes a user's own file."""

INK, MUTED, FAINT = "#1b2230", "#5a6475", "#e4e7ed"
BLUE, ORANGE, GREEN, RED = "#1f5fbf", "#b86200", "#12704a", "#b3261e"

Style: TypeAlias = dict[str, Any]
MODEL: Style = {"color": BLUE, "marker": "o", "linestyle": "-"}
BASELINE: Style = {"color": MUTED, "marker": "s", "linestyle": "--", "markerfacecolor": "white"}
RULES: Style = {"color": ORANGE, "marker": "D", "linestyle": "-."}
OTHER: Style = {"color": GREEN, "marker": "^", "linestyle": ":"}
HARMFUL: Style = {"color": RED, "marker": "X", "linestyle": "-", "markersize": 9, "markeredgewidth": 0.4}
SERIES: list[Style] = [
    MODEL,
    RULES,
    OTHER,
    {"color": "#a3478a", "marker": "v", "linestyle": (0, (5, 1))},
    {"color": "#1c93b8", "marker": "P", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
    {"color": INK, "marker": "*", "linestyle": (0, (1, 3))},
]


Unit = Literal["share", "gain", "count", "number"]


def unit_of(metric: MetricInfo, gains: bool = False) -> Unit:
    """The unit of an axis that shows scores in this metric, or gains."""
    return "number" if metric.is_loss else "gain" if gains else "share"


def restyled(style: Style, **changes: Any) -> Style:
    return style | changes


@dataclass(frozen=True)
class Plot:
    """A plot's texts and a function that draws it. Only calling `draw` needs matplotlib."""

    title: str
    caption: str
    """Says how to read the plot."""
    alt: str
    """What it shows, for someone who cannot see it."""
    draw: Callable[["Canvas"], object]
    height: int = HEIGHT


class NoPlotError(ConflictError):
    """Says why a plot does not apply, and how to get it."""

"""Plots of the decision boundaries of a model that has two numeric features, with the rules' lines."""

import math
from functools import partial
from string import ascii_uppercase
from typing import TYPE_CHECKING

import numpy as np

from lnt.report.documents import ExperimentDocuments
from lnt.report.formatting import plural
from lnt.report.plot import INK, MUTED, RED, SERIES, WIDTH, NoPlotError, Plot, Style, restyled
from lnt.spec.logic_layer import LogicRule
from lnt.spec.plot_data import DecisionRegions, Line, Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from lnt.report.canvas import Canvas

_LEGEND_LINE = 20
_OTHER_CLASSES = {"color": MUTED, "marker": "."}
_LABEL_POSITIONS = np.stack(np.meshgrid(np.linspace(0.16, 0.84, 15), np.linspace(0.06, 0.94, 19)), axis=-1).reshape(
    -1, 2
)


def baseline_boundary(run: ExperimentDocuments) -> Plot:
    plane = _plane(run)
    caption = "Each shaded area is a class that the model predicts."
    if plane.baseline.disputed or plane.model.disputed:
        caption += " Hatching marks where the rules favour another."
    if (shown := sum(map(len, plane.labeled.values()))) < plane.labeled_rows:
        caption += f" The points are {shown:,} of the {plane.labeled_rows:,} labeled rows."
    else:
        caption += " The points are the labeled rows."
    return _plot(run, plane.baseline, "Baseline, without rules", caption)


def model_boundary(run: ExperimentDocuments) -> Plot:
    plane = _plane(run)
    caption = "Both are the first seed's models."
    if plane.rules:
        caption += " A rule's condition holds on the side of its line that has the ticks."
    if undrawn := len(run.metrics.rules or []) - len(plane.rules) - plane.rules_elsewhere:
        caption += f" No line is drawn for {plural(undrawn, 'more rule')}."
    if any(isinstance(rule, LogicRule) for rule in run.rules.values()):
        caption += " Formulas shape the model, but have neither lines nor hatching."
    if plane.rules_elsewhere:
        caption += f" Left out for reading other columns: {plural(plane.rules_elsewhere, 'rule')}."
    return _plot(run, plane.model, "Model, guided by rules", caption)


def _plane(run: ExperimentDocuments) -> Plane:
    if not run.exhibits.plane:
        raise NoPlotError(
            "boundaries need a distillation or a logic layer whose model reads just two columns, both numbers"
        )
    return run.exhibits.plane


def _plot(run: ExperimentDocuments, territory: DecisionRegions, title: str, caption: str) -> Plot:
    plane = _plane(run)
    harmful = {rule.name for rule in run.metrics.rules or [] if rule.harmful}
    alt = f"{title}: the class that it predicts over {plane.x.column} and {plane.y.column}."
    height = 420 + _LEGEND_LINE * math.ceil(len(plane.rules) / 2)
    return Plot(title, caption, alt, partial(_draw, plane, territory, harmful), height)


def _draw(plane: Plane, territory: DecisionRegions, harmful: set[str], canvas: "Canvas") -> None:
    by_size = sorted(plane.labeled, key=lambda name: -len(plane.labeled[name]))
    named = list(dict.fromkeys([*by_size, *plane.model.areas, *plane.baseline.areas]))[: len(SERIES)]
    styles = {name: style | {"linestyle": "none"} for name, style in zip(sorted(named), SERIES, strict=False)}
    others = {*plane.labeled, *plane.model.areas, *plane.baseline.areas} - set(styles)
    canvas.legend([*styles.items(), *([("other classes", _OTHER_CLASSES | {"linestyle": "none"})] if others else [])])
    axes = canvas.axes(
        left=28 + max(canvas.width_of(f"{end:,.1f}"[:11]) for end in (plane.y.low, plane.y.high)) + 8,
        right=24,
        bottom=50 + _LEGEND_LINE * math.ceil(len(plane.rules) / 2),
    )
    axes.set(xlim=(plane.x.low, plane.x.high), xlabel=canvas.fit_text(plane.x.column, 300))
    axes.set(ylim=(plane.y.low, plane.y.high), ylabel=canvas.fit_text(plane.y.column, 240))
    axes.spines[:].set_visible(True)
    canvas.scale(axes.xaxis, "number")
    canvas.scale(axes.yaxis, "number")
    for name, outlines in territory.areas.items():
        colour = styles.get(name, _OTHER_CLASSES)["color"]
        canvas.area(axes, outlines, facecolor=(colour, 0.15), edgecolor=INK, linewidth=1.5)
    if territory.disputed:
        canvas.area(axes, territory.disputed, fill=False, linewidth=0, hatch="////", hatchcolor=(INK, 0.4))
    for name, labeled in plane.labeled.items():
        style = restyled(styles.get(name, _OTHER_CLASSES), linestyle="none", markeredgecolor="white")
        axes.plot(*np.transpose(labeled), transform=axes.transAxes, markeredgewidth=0.6, zorder=3, **style)
    taken = [
        point
        for points in (*plane.labeled.values(), *(line for rule in plane.rules for line in rule.lines))
        for point in points
    ]
    for name in filter(territory.areas.get, styles):
        _name_area(canvas, axes, name, territory.areas[name], taken, styles[name]["color"])
    _rules(canvas, axes, plane, harmful)


def _name_area(canvas: "Canvas", axes: "Axes", name: str, outlines: list[Line], taken: Line, colour: str) -> None:
    """Write a class's name in the emptiest part of its area, if there is room."""
    from matplotlib.path import Path

    inside = sum(Path(outline).contains_points(_LABEL_POSITIONS).astype(int) for outline in outlines) % 2
    room = inside * _distances(_LABEL_POSITIONS, [*taken, *(point for outline in outlines for point in outline)])
    if room.max() > 0.02:
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "boxstyle": "round,pad=0.2"}
        x, y = _LABEL_POSITIONS[room.argmax()]
        style: Style = {"ha": "center", "va": "center", "weight": "bold", "color": colour, "bbox": backing}
        axes.text(x, y, canvas.fit_text(name, 90), transform=axes.transAxes, zorder=4, **style)


def _rules(canvas: "Canvas", axes: "Axes", plane: Plane, harmful: set[str]) -> None:
    from matplotlib.patheffects import TickedStroke

    badges: Line = []
    bottom = canvas.height - _LEGEND_LINE * math.ceil(len(plane.rules) / 2)
    for index, rule in enumerate(plane.rules):
        colour, note = (RED, " (harmful)") if rule.rule in harmful else (INK, "")
        for line in rule.lines:
            style: Style = {"color": colour, "linewidth": 1, "transform": axes.transAxes}
            axes.plot(*np.transpose(line), linestyle=(0, (5, 2)), **style)
            axes.plot(*np.transpose(line), path_effects=[TickedStroke(angle=90, spacing=16, length=0.32)], **style)
        disc = {"facecolor": colour, "edgecolor": "white", "boxstyle": "circle,pad=0.2"}
        badge: Style = {"ha": "center", "color": "white", "size": 10.5, "weight": "bold", "bbox": disc}
        if rule.lines:
            badges.append(_badge_place(max(rule.lines, key=len), badges))
            axes.text(
                *badges[-1], ascii_uppercase[index], va="center_baseline", transform=axes.transAxes, zorder=5, **badge
            )
        x, y = 16 + index % 2 * WIDTH / 2, bottom + _LEGEND_LINE * (index // 2 + 0.4)
        canvas.text(x, y, ascii_uppercase[index], **badge)
        canvas.text(
            x + 14, y, canvas.fit_text(rule.rule, 172 - canvas.width_of(note), 12) + note, size=12, color=colour
        )


def _badge_place(line: Line, badges: Line) -> tuple[float, float]:
    """Where to put a rule's letter on its line: near the frame, where few lines cross, and away from other letters."""
    clear = np.minimum(_distances(line, badges), 0.08) if badges else 0
    return line[int(np.argmax(10 * clear - np.abs(np.abs(np.subtract(line, 0.5)).max(axis=1) - 0.45)))]


def _distances(places: "Line | np.ndarray", others: Line) -> np.ndarray:
    """The distance from each of `places` to the nearest of `others`."""
    return np.linalg.norm(np.array(places)[:, None] - np.array(others), axis=2).min(axis=1)

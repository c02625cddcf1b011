"""Every plot, as a function of result documents. One that does not apply raises a NoPlotError."""

from collections.abc import Callable
from functools import partial

from lnt.report.documents import ComparisonDocuments, Documents, ExperimentDocuments
from lnt.report.plot import Plot
from lnt.report.plots import accuracy, boundaries, classes, columns, curves, rules, sweeps, symbols
from lnt.report.plots.grid import Grid

_OF_A_RUN: dict[str, Callable[[ExperimentDocuments], Plot]] = {
    "verdict": accuracy.verdict,
    "accuracy": accuracy.accuracies,
    "baseline-boundary": boundaries.of_baseline,
    "model-boundary": boundaries.of_model,
    "columns": columns.selected,
    "symbols": symbols.read,
    "rules": rules.accuracies,
    "effects": rules.effects,
    "violations": rules.violations,
    "confusion": classes.confusion,
    "calibration": classes.calibration,
    "learning": curves.learning,
    "loss": curves.loss,
    "strength": curves.strength,
    "corruption": curves.corruption,
    "shares": curves.shares,
}
WHILE_TRAINING = ("learning", "loss")
_OF_A_PAIR: dict[str, Callable[[ComparisonDocuments], Plot]] = {
    "gain": accuracy.paired_gain,
    "accuracy": accuracy.of_both,
    "learning": curves.of_both,
}


def catalogue(subject: Documents) -> dict[str, Callable[[], Plot]]:
    """By name, in the order in which a page shows them."""
    match subject:
        case ExperimentDocuments():
            return {name: partial(plot, subject) for name, plot in _OF_A_RUN.items()}
        case ComparisonDocuments():
            return {name: partial(plot, subject) for name, plot in _OF_A_PAIR.items()}
    grid = Grid(subject)
    along = {f"curve-{number}": partial(sweeps.curve, grid, path) for number, path in enumerate(subject.grid, start=1)}
    return {"heatmap": partial(sweeps.heat_map, grid), **along}

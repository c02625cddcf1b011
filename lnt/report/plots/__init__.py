"""The list of all plots. Each is a function of result documents, and raises a NoPlotError if it does not apply."""

from collections.abc import Callable
from functools import partial

from lnt.report.documents import ComparisonDocuments, Documents, ExperimentDocuments
from lnt.report.plot import Plot
from lnt.report.plots import accuracy, boundaries, classes, columns, curves, decision, rules, sweeps, symbols
from lnt.report.plots.grid import Grid

_EXPERIMENT_PLOTS: dict[str, Callable[[ExperimentDocuments], Plot]] = {
    "verdict": accuracy.verdict,
    "accuracy": accuracy.accuracies,
    "baseline-boundary": boundaries.baseline_boundary,
    "model-boundary": boundaries.model_boundary,
    "columns": columns.selected,
    "importances": columns.importances,
    "symbols": symbols.read,
    "lift": rules.lifts,
    "rules": rules.accuracies,
    "effects": rules.effects,
    "violations": rules.violations,
    "precision-recall": decision.precision_recall,
    "confusion": classes.confusion,
    "calibration": classes.calibration,
    "learning": curves.learning,
    "loss": curves.loss,
    "strength": curves.strength,
    "corruption": curves.corruption,
    "shares": curves.shares,
}
WHILE_TRAINING = ("learning", "loss")
_COMPARISON_PLOTS: dict[str, Callable[[ComparisonDocuments], Plot]] = {
    "gain": accuracy.paired_gain,
    "accuracy": accuracy.compared_accuracies,
    "learning": curves.compared_learning,
}


def catalogue(documents: Documents) -> dict[str, Callable[[], Plot]]:
    """A function that describes each plot, by the plot's name, in the order in which a page shows them."""
    match documents:
        case ExperimentDocuments():
            return {name: partial(plot, documents) for name, plot in _EXPERIMENT_PLOTS.items()}
        case ComparisonDocuments():
            return {name: partial(plot, documents) for name, plot in _COMPARISON_PLOTS.items()}
    grid = Grid(documents)
    along = {
        f"curve-{number}": partial(sweeps.curve, grid, path) for number, path in enumerate(documents.grid, start=1)
    }
    return {"heatmap": partial(sweeps.heat_map, grid), **along}

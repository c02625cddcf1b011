"""The plots of columns: those that feature selection chose, and those that move a model's predictions."""

from lnt.report.documents import ExperimentDocuments
from lnt.report.plot import BASELINE, MODEL, NoPlotError, Plot
from lnt.report.plots.dot_plot import Dot, Dots
from lnt.spec.metrics import FeatureFigures

_MOST_COLUMNS, _NEGLIGIBLE_PROBABILITY = 16, 0.05
_DROPPED = MODEL | {"marker": "x"}


def by_importance(features: list[FeatureFigures]) -> list[FeatureFigures]:
    """The selected columns first, and then the others by their highest probability, with or without rules."""
    return sorted(
        features,
        key=lambda column: (
            not column.selected,
            -column.probability if column.selected else -_highest_probability(column),
        ),
    )


def _highest_probability(column: FeatureFigures) -> float:
    return max(column.probability, column.baseline_probability)


def importances(run: ExperimentDocuments) -> Plot:
    if len(shares := run.metrics.importances or {}) < 2:
        raise NoPlotError("only a model that reads two or more columns of a table ranks them")
    shown = sorted(shares, key=lambda name: -shares[name])[:_MOST_COLUMNS]
    dots = Dots([Dot(name, shares[name], MODEL) for name in shown], "Share of all contributions")
    caption = "How far each column moves the first seed's model on training rows. It does not show what causes a class."
    if len(shown) < len(shares):
        caption += f" These are the first {len(shown)} of {len(shares):,} columns."
    title = "The columns that move the predictions most"
    return Plot(title, caption, dots.alt, lambda canvas: dots.draw(canvas).set_xlim(left=0), dots.height)


def selected(run: ExperimentDocuments) -> Plot:
    if not (features := run.metrics.features):
        raise NoPlotError("only feature selection chooses columns")
    candidates = sum(column.selected or _highest_probability(column) > _NEGLIGIBLE_PROBABILITY for column in features)
    shown = by_importance(features)[: min(candidates + 2, _MOST_COLUMNS)]
    rows = [
        Dot(
            column.name,
            column.probability,
            MODEL if column.selected else _DROPPED,
            baseline=column.baseline_probability,
        )
        for column in shown
    ]
    dots = Dots(
        rows,
        "Probability of selection",
        legend=[("Selected", MODEL), ("Dropped", _DROPPED), ("Without rules", BASELINE)],
    )
    caption = "A line shows how far the rules moved a column. Probabilities are means over seeds."
    if len(shown) < len(features):
        caption += f" These are the likeliest {len(shown)} of {len(features):,} columns."
    title = f"{sum(column.selected for column in features):,} of {len(features):,} columns are selected"
    alt = f"{title}: {', '.join(column.name for column in shown if column.selected) or 'none'}."
    return Plot(title, caption, alt, lambda canvas: dots.draw(canvas).set_xlim(-0.04, 1.04), dots.height)

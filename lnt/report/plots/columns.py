"""The columns that feature selection chose."""

from lnt.report.documents import ExperimentDocuments
from lnt.report.plot import BASELINE, MODEL, NoPlotError, Plot
from lnt.report.plots.dots import Dot, Dots
from lnt.spec.metrics import FeatureFigures

_MOST_COLUMNS, _HOPELESS = 16, 0.05
_DROPPED = MODEL | {"marker": "x"}


def by_importance(features: list[FeatureFigures]) -> list[FeatureFigures]:
    """The selected columns, and then those that either selector came nearest to taking."""
    return sorted(features, key=lambda own: (not own.selected, -own.probability if own.selected else -_nearest(own)))


def _nearest(column: FeatureFigures) -> float:
    return max(column.probability, column.baseline_probability)


def selected(run: ExperimentDocuments) -> Plot:
    if not (features := run.metrics.features):
        raise NoPlotError("only feature selection chooses columns")
    contenders = sum(own.selected or _nearest(own) > _HOPELESS for own in features)
    shown = by_importance(features)[: min(contenders + 2, _MOST_COLUMNS)]
    rows = [
        Dot(own.name, own.probability, MODEL if own.selected else _DROPPED, baseline=own.baseline_probability)
        for own in shown
    ]
    dots = Dots(
        rows, "Probability of selection", key=[("Selected", MODEL), ("Dropped", _DROPPED), ("Without rules", BASELINE)]
    )
    caption = "A line shows how far the rules moved a column. Probabilities are means over seeds."
    if len(shown) < len(features):
        caption += f" These are the likeliest {len(shown)} of {len(features):,} columns."
    title = f"{sum(own.selected for own in features):,} of {len(features):,} columns are selected"
    alt = f"{title}: {', '.join(own.name for own in shown if own.selected) or 'none'}."
    return Plot(title, caption, alt, lambda canvas: dots.draw(canvas).set_xlim(-0.04, 1.04), dots.height)

"""The Jinja environment and filters that the web pages and the offline report share."""

from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from lnt.report.formatting import (
    brief,
    cell,
    class_rule_cells,
    compared_scores,
    decision_text,
    effect,
    effect_range,
    flags_and_misses,
    gain,
    lift_range,
    percent,
    plural,
    rule_text,
    score,
    slice_cells,
    sweep_figures,
    times,
)
from lnt.report.plots.accuracy import PREDICTORS
from lnt.report.plots.columns import by_importance
from lnt.spec.metric_info import METRIC_INFO
from lnt.spec.metrics import by_concern


def _or_dash(format_value: Callable[..., str | None]) -> Callable[..., str]:
    return lambda value, *options: "\u2013" if value is None else str(format_value(value, *options))


def templates_of(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        format_value.__name__: _or_dash(format_value) for format_value in (percent, score, gain, times, brief, cell)
    }
    templates.filters |= {
        each.__name__: each
        for each in (
            plural,
            class_rule_cells,
            compared_scores,
            decision_text,
            effect,
            effect_range,
            flags_and_misses,
            lift_range,
            rule_text,
            slice_cells,
            sweep_figures,
            by_concern,
            by_importance,
        )
    }
    templates.globals["METRIC_INFO"] = METRIC_INFO
    return templates


TEMPLATES = templates_of("lnt.report")
TEMPLATES.globals["PREDICTORS"] = PREDICTORS

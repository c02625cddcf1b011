"""The Jinja environment and filters that the web pages and the offline report share."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lnt.report.formatting import (
    brief,
    cell,
    lift_range,
    percent,
    plural,
    points,
    rule_text,
    slice_cells,
    sweep_figures,
    times,
)
from lnt.report.plots.accuracy import PREDICTORS
from lnt.report.plots.columns import by_importance
from lnt.spec.metric_info import METRIC_INFO
from lnt.spec.metrics import by_concern


def _or_dash(format_value: Callable[[Any], str | None]) -> Callable[[Any], str]:
    return lambda value: "\u2013" if value is None else str(format_value(value))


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
        format_value.__name__: _or_dash(format_value) for format_value in (percent, points, times, brief, cell)
    }
    templates.filters |= {
        each.__name__: each
        for each in (plural, lift_range, rule_text, slice_cells, sweep_figures, by_concern, by_importance)
    }
    return templates


TEMPLATES = templates_of("lnt.report")
TEMPLATES.globals["PREDICTORS"] = PREDICTORS
TEMPLATES.globals["METRIC_INFO"] = METRIC_INFO

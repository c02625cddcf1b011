"""The templates that the web pages and the offline report share."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lnt.report.formatting import brief, cell, percent, plural, points, stated, sweep_figures
from lnt.report.plots.accuracy import CONTESTANTS
from lnt.report.plots.columns import by_importance
from lnt.spec.metrics import by_concern


def _or_dash(worded: Callable[[Any], str | None]) -> Callable[[Any], str]:
    return lambda value: "\u2013" if value is None else str(worded(value))


def templates_of(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {worded.__name__: _or_dash(worded) for worded in (percent, points, brief, cell)}
    templates.filters |= {own.__name__: own for own in (plural, stated, sweep_figures, by_concern, by_importance)}
    return templates


TEMPLATES = templates_of("lnt.report")
TEMPLATES.globals["CONTESTANTS"] = CONTESTANTS

"""The report of a result: its plots and its HTML page, in memory or saved to a folder."""

import base64
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from markupsafe import Markup

from lnt.errors import NotFoundError, unknown
from lnt.report.documents import ComparisonDocuments, Documents, ExperimentDocuments
from lnt.report.plot import SVG_ID, WIDTH, NoPlotError, Plot
from lnt.report.plots import WHILE_TRAINING, catalogue
from lnt.report.templating import TEMPLATES

if TYPE_CHECKING:
    from lnt.report.canvas import PlotFigure

Format: TypeAlias = Literal["svg", "png"]


class Report:
    """The plots and the HTML page of an experiment, a comparison or a sweep."""

    def __init__(self, documents: Documents) -> None:
        self.documents, self._catalogue = documents, catalogue(documents)

    def __repr__(self) -> str:
        return f"<lnt report with the plots {', '.join(self.plots) or 'still to come'}>"

    @cached_property
    def plots(self) -> dict[str, Plot]:
        """The plots that apply to this result, by name."""
        found = {}
        for name in self._catalogue:
            with suppress(NoPlotError):
                found[name] = self.describe(name)
        return found

    def describe(self, name: str) -> Plot:
        """Raises a NotFoundError for an unknown name, and a ConflictError that says why a plot does not apply."""
        if name not in self._catalogue:
            raise NotFoundError(unknown("plot", name, self._catalogue))
        status = self.documents.metrics.status if isinstance(self.documents, ExperimentDocuments) else "succeeded"
        if status != "succeeded" and name not in WHILE_TRAINING:
            raise NoPlotError(f"the plot {name!r} needs an experiment that has succeeded, and its status is {status!r}")
        return self._catalogue[name]()

    def plot(self, name: str) -> "PlotFigure":
        """Draw the plot as a new matplotlib Figure, which is not registered with pyplot."""
        plot = self.describe(name)
        from lnt.report.canvas import figure

        return figure(plot)

    def fragment(self, address: Callable[[str], str]) -> Markup:
        """The results as sections of a page. `address` gives the URL of a plot's image from its name."""
        names: dict[type, str] = {ExperimentDocuments: "experiment", ComparisonDocuments: "comparison"}
        template = TEMPLATES.get_template(f"{names.get(type(self.documents), 'sweep')}.html")
        return Markup(template.render(documents=self.documents, plots=self.plots, address=address, width=WIDTH).strip())

    def html(self) -> str:
        """One page that needs no network and no script."""
        return self._page(self._images())

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, which it returns, and each plot as `plots/NAME.svg`."""
        plots, images = Path(folder, "plots"), self._images()
        plots.mkdir(parents=True, exist_ok=True)
        for name in self._catalogue:
            path = plots / f"{name}.svg"
            if name in images:
                path.write_bytes(images[name])
            elif path.is_file() and f'id="{SVG_ID}"'.encode() in path.read_bytes():
                # A plot left by an earlier run is removed, so that it is not mistaken for one of this run.
                path.unlink()
        (page := Path(folder, "report.html")).write_text(self._page(images), encoding="utf-8")
        return page

    def _images(self) -> dict[str, bytes]:
        return {name: self.plot(name).encoded("svg") for name in self.plots}

    def _page(self, images: dict[str, bytes]) -> str:
        sheets = (
            resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("style.css", "results.css")
        )
        return TEMPLATES.get_template("report.html").render(
            documents=self.documents,
            styles=Markup("\n".join(sheets)),
            results=self.fragment(lambda name: f"data:image/svg+xml;base64,{base64.b64encode(images[name]).decode()}"),
        )

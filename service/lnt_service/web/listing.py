"""The lists of experiments and of sweeps."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from lnt.spec.base import Name
from lnt.spec.listing import ExperimentQuery, PageQuery, Sort
from lnt.spec.metric_info import Metric
from lnt.spec.metrics import Outcome, Status
from lnt.spec.records import ExperimentSummary
from lnt.store import Store, experiments, sweeps
from lnt_service.api.dependencies import ServicesDep
from lnt_service.spreadsheet import experiments_csv
from lnt_service.web.rendering import page_router, render

router = page_router()

# The page filters by verdict and by status with one menu, since only a successful experiment has a verdict.
RESULTS: dict[str, tuple[str, ...]] = {"outcome": get_args(Outcome), "status": get_args(Status)}


class View(BaseModel):
    """The filters and the order that a user chose for the list of experiments."""

    result: Literal[Outcome, Status, ""] = ""
    kind: Name | Literal[""] = ""
    metric: Metric | Literal[""] = ""
    search: Name | Literal[""] = ""
    sort: Sort = "-created_at"
    cursor: Name | None = None

    def query(self, **changes: Any) -> ExperimentQuery:
        result = {field: self.result for field, values in RESULTS.items() if self.result in values}
        given = {field: value.strip() for field, value in self if field != "result" and value and value.strip()}
        return ExperimentQuery.model_validate(given | result | changes)

    def link(self, **changes: str) -> str:
        """The query string of this view's first page, with changes."""
        return f"?{urlencode(self.model_dump(exclude={'cursor'}, exclude_defaults=True) | changes)}"


@router.get("/ui/experiments")
def list_experiments(request: Request, services: ServicesDep, view: Annotated[View, Query()]) -> Response:
    page = experiments.page(services.store, view.query())
    return render(request, "experiments.html", page=page, view=view, results=RESULTS)


@router.get("/ui/experiments.csv")
def download_experiments(services: ServicesDep, view: Annotated[View, Query()]) -> Response:
    """All the experiments that match the filters, not only one page."""
    attachment = {"Content-Disposition": 'attachment; filename="experiments.csv"'}
    return StreamingResponse(experiments_csv(_pages(services.store, view)), headers=attachment, media_type="text/csv")


def _pages(store: Store, view: View) -> Iterator[list[ExperimentSummary]]:
    cursor = None
    while True:
        page = experiments.page(store, view.query(limit=1_000, cursor=cursor))
        yield page.items
        if not (cursor := page.next):
            return


@router.get("/ui/sweeps")
def list_sweeps(request: Request, services: ServicesDep, query: Annotated[PageQuery, Query()]) -> Response:
    page = sweeps.page(services.store, query.limit, query.cursor)
    return render(request, "sweeps.html", page=page, cursor=query.cursor)

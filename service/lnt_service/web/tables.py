"""The first page, and the pages where one sees a table's columns and gives each its part."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.listing import ExperimentQuery, PageQuery
from lnt.store import datasets, experiments
from lnt_service import previews
from lnt_service.api.dependencies import Id, Running, Services
from lnt_service.web.choices import Choices, ColumnChoices
from lnt_service.web.launching import STARTERS
from lnt_service.web.rendering import pages, render

router = pages()

_RECENT, _OFFERED = 5, 50


@router.get("/")
def start(request: Request, services: Running) -> Response:
    return render(
        request,
        "start.html",
        toy=STARTERS["distill"],
        tables=datasets.page(services.store, _RECENT, None),
        experiments=experiments.page(services.store, ExperimentQuery(limit=_RECENT)),
    )


@router.get("/ui/tables")
def list_tables(request: Request, services: Running, query: Annotated[PageQuery, Query()]) -> Response:
    tables = datasets.page(services.store, query.limit, query.cursor)
    return render(request, "tables.html", tables=tables, cursor=query.cursor)


@router.get("/ui/tables/{id}")
async def show_table(id: Id, request: Request, services: Running, choices: Choices) -> Response:
    return await table_page(request, services, id, choices)


async def table_page(
    request: Request, services: Services, id: str, choices: ColumnChoices, problem: str | None = None
) -> Response:
    store = services.store
    preview = await previews.preview(store, services.sidecar, id)
    others = (await run_in_threadpool(datasets.page, store, _OFFERED, None)).items
    return render(
        request,
        "table.html",
        422 if problem else 200,
        **vars(preview),
        examples={} if preview.form == "arrays" else await previews.first_cells(store, services.sidecar, id),
        label=choices.label or _likeliest(preview.labels),
        others=[other for other in others if other.id != id],
        choices=choices,
        problem=problem,
    )


def _likeliest(labels: dict[str, tuple[int, str]]) -> str | None:
    """One that is named so, or else the emptiest, as most rows have no label. Of equals, the last."""
    return min(reversed(labels), key=lambda name: (name.lower() != "label", labels[name][0]), default=None)

"""The first page, and the pages where one sees a table's columns and gives each its part."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt import limits
from lnt.service import previews
from lnt.service.api.dependencies import Id, Running, Services
from lnt.service.web.choices import Choices, ColumnChoices
from lnt.service.web.launching import STARTERS
from lnt.service.web.rendering import pages, render
from lnt.spec.data import Profile
from lnt.spec.listing import ExperimentQuery, PageQuery
from lnt.store import datasets, experiments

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
    table = await run_in_threadpool(datasets.get, store, id)
    profile = (await run_in_threadpool(datasets.profiles, store, {"dataset": id}))[id]
    others = (await run_in_threadpool(datasets.page, store, _OFFERED, None)).items
    labels = _possible_labels(profile)
    return render(
        request,
        "table.html",
        422 if problem else 200,
        table=table,
        profile=profile,
        columns=list(profile.columns.values())[: previews.MOST_COLUMNS],
        examples={} if profile.holds_arrays else await previews.first_cells(store, services.sidecar, id),
        labels=labels,
        label=choices.label or _likeliest(labels, profile),
        others=[other for other in others if other.id != id],
        choices=choices,
        problem=problem,
    )


def _possible_labels(profile: Profile) -> list[str]:
    return [name for name, column in profile.columns.items() if 1 <= column.distinct <= limits.CLASSES]


def _likeliest(labels: list[str], profile: Profile) -> str | None:
    """One that is named so, or else the emptiest, as most rows have no label. Of equals, the last."""
    return max(
        reversed(labels), key=lambda name: (name.lower() == "label", profile.columns[name].missing), default=None
    )

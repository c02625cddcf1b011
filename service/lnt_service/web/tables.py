"""The start page, the list of tables, and the page where a user chooses a table's label column and column types."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.listing import ExperimentQuery, PageQuery
from lnt.store import datasets, experiments
from lnt_service import previews
from lnt_service.api.dependencies import Id, Services, ServicesDep
from lnt_service.web.column_choices import Choices, ColumnChoices
from lnt_service.web.experiment_forms import EXAMPLE_SPECS
from lnt_service.web.rendering import page_router, render

router = page_router()

_RECENT = 5
_SELECTABLE_TABLES = 50
"""How many tables are offered as the validation or test table."""


@router.get("/")
def start(request: Request, services: ServicesDep) -> Response:
    return render(
        request,
        "start.html",
        toy=EXAMPLE_SPECS["distill"],
        tables=datasets.page(services.store, _RECENT, None),
        experiments=experiments.page(services.store, ExperimentQuery(limit=_RECENT)),
    )


@router.get("/ui/tables")
def list_tables(request: Request, services: ServicesDep, query: Annotated[PageQuery, Query()]) -> Response:
    tables = datasets.page(services.store, query.limit, query.cursor)
    return render(request, "tables.html", tables=tables, cursor=query.cursor)


@router.get("/ui/tables/{id}")
async def show_table(id: Id, request: Request, services: ServicesDep, choices: Choices) -> Response:
    return await table_page(request, services, id, choices)


async def table_page(
    request: Request, services: Services, id: str, choices: ColumnChoices, problem: str | None = None
) -> Response:
    store = services.store
    preview = await services.pool.run(previews.preview, store, id, choices.named_columns())
    names = () if preview.form == "arrays" else tuple(column.name for column in preview.columns)
    others = (await run_in_threadpool(datasets.page, store, _SELECTABLE_TABLES, None)).items
    return render(
        request,
        "table.html",
        422 if problem else 200,
        **vars(preview),
        examples=await services.pool.run_slow(previews.first_cells, store, id, names) if names else {},
        label=choices.label or _guess_label_column(preview.labels),
        others=[other for other in others if other.id != id],
        choices=choices,
        problem=problem,
    )


def _guess_label_column(labels: dict[str, tuple[int, str]]) -> str | None:
    """The column named `label`, or else the emptiest one, since most rows have no label. Ties go to the last."""
    return min(reversed(labels), key=lambda name: (name.lower() != "label", labels[name][0]), default=None)

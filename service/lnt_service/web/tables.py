"""The start page, the list of tables, and the page where a user chooses a table's label column and column types."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from lnt.spec.listing import ExperimentQuery, PageQuery
from lnt.store import datasets, experiments, projects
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
        projects=projects.page(services.store, _RECENT, None),
        experiments=experiments.page(services.store, ExperimentQuery(limit=_RECENT)),
    )


@router.get("/ui/tables")
def list_tables(request: Request, services: ServicesDep, query: Annotated[PageQuery, Query()]) -> Response:
    tables = datasets.page(services.store, query.limit, query.cursor)
    return render(request, "tables.html", tables=tables, cursor=query.cursor)


@router.get("/ui/tables/{id}")
async def show_table(id: Id, request: Request, services: ServicesDep, choices: Choices) -> Response:
    if choices.project:
        project = await run_in_threadpool(projects.get, services.store, choices.project)
        choices = ColumnChoices.of(project.definition.data).model_copy(update={"project": choices.project})
    return await table_page(request, services, id, choices)


@router.get("/ui/data")
def read_choices(services: ServicesDep, choices: Choices) -> JSONResponse:
    """The `data` that the form on a table's page stands for, with which its script starts or changes a project."""
    if choices.project:
        return JSONResponse(choices.applied_to(projects.get(services.store, choices.project).definition.data))
    return JSONResponse(choices.as_data())


async def table_page(
    request: Request, services: Services, id: str, choices: ColumnChoices, problem: str | None = None
) -> Response:
    store = services.store
    preview = await services.pool.run(previews.preview, store, id, choices.named_columns())
    names = () if preview.form == "arrays" else tuple(column.name for column in preview.columns)
    others = (await run_in_threadpool(datasets.page, store, _SELECTABLE_TABLES, None)).items
    # A table that is already chosen stays on offer, however old it is.
    chosen = [
        await run_in_threadpool(datasets.summary, store, one) for one in (choices.validation, choices.test) if one
    ]
    return render(
        request,
        "table.html",
        422 if problem else 200,
        **vars(preview),
        examples=await services.pool.run_slow(previews.first_cells, store, id, names) if names else {},
        label=choices.label or _guess_label_column(preview),
        others=[other for other in {one.id: one for one in [*chosen, *others]}.values() if other.id != id],
        choices=choices,
        projects=await run_in_threadpool(projects.on_dataset, store, id),
        problem=problem,
    )


def _guess_label_column(preview: previews.Preview) -> str | None:
    """The column named `label`, or else the emptiest one, since most rows have no label. Ties go to the last.

    A column of texts or identifiers is never the label, so a table that has only those has no labels yet.
    """
    unlikely = {column.name for column in preview.columns if column.type == "text" or column.identifier}
    labels = {name: labeled for name, (labeled, _) in preview.labels.items() if name not in unlikely}
    return min(reversed(labels), key=lambda name: (name.lower() != "label", labels[name]), default="label")

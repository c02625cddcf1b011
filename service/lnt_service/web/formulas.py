"""The page for experiments whose rules are formulas: feature selection, the logic layer and the solver layer."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from lnt.spec.data import SENTENCE
from lnt_service import previews
from lnt_service.api.dependencies import ServicesDep
from lnt_service.web.column_choices import ColumnChoices
from lnt_service.web.rendering import page_router, render

router = page_router()


class FormulasQuery(ColumnChoices):
    kind: Literal["feature_selection", "logic_layer", "solver_layer"]


@router.get("/ui/formulas")
async def write_formulas(request: Request, services: ServicesDep, query: Annotated[FormulasQuery, Query()]) -> Response:
    """If the query names no dataset, the page asks for a file."""
    if not query.dataset:
        return render(request, "choose_file.html", kind=query.kind)
    preview = await services.pool.run(previews.preview, services.store, query.dataset)
    hidden = SENTENCE if preview.form == "sentences" else query.label if query.kind == "feature_selection" else None
    return render(
        request,
        "formulas.html",
        kind=query.kind,
        form=preview.form,
        data=query.as_data(),
        table=preview.table,
        columns=[column for column in preview.columns if column.name != hidden],
    )

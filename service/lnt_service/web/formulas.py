"""The page that starts the kinds whose rules are formulas: feature selection, and the logic and solver layers."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from lnt.spec.data import SENTENCE
from lnt_service import previews
from lnt_service.api.dependencies import ServicesDep
from lnt_service.web.column_choices import ColumnChoices
from lnt_service.web.rendering import page_router, render

router = page_router()


class Beginning(ColumnChoices):
    kind: Literal["feature_selection", "logic_layer", "solver_layer"]


@router.get("/ui/formulas")
async def write_formulas(request: Request, services: ServicesDep, wanted: Annotated[Beginning, Query()]) -> Response:
    """With no dataset, it asks for one."""
    if not wanted.dataset:
        return render(request, "choose_file.html", kind=wanted.kind)
    preview = await services.pool.run(previews.preview, services.store, wanted.dataset)
    unread = SENTENCE if preview.form == "sentences" else wanted.label if wanted.kind == "feature_selection" else None
    return render(
        request,
        "formulas.html",
        kind=wanted.kind,
        form=preview.form,
        data=wanted.as_data(),
        table=preview.table,
        columns=[column for column in preview.columns if column.name != unread],
    )

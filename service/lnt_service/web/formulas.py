"""The page that starts the kinds whose rules are formulas: feature selection, and the logic and solver layers."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from lnt.spec.data import SENTENCE
from lnt_service import previews
from lnt_service.api.dependencies import Running
from lnt_service.web.choices import ColumnChoices
from lnt_service.web.rendering import pages, render

router = pages()


class Beginning(ColumnChoices):
    kind: Literal["feature_selection", "logic_layer", "solver_layer"]


@router.get("/ui/formulas")
async def write_formulas(request: Request, services: Running, wanted: Annotated[Beginning, Query()]) -> Response:
    """With no dataset, it asks for one."""
    if not wanted.dataset:
        return render(request, "choose_file.html", kind=wanted.kind)
    preview = await previews.preview(services.store, services.sidecar, wanted.dataset)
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

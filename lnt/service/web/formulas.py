"""The page that starts the kinds whose rules are formulas: feature selection, and the logic and solver layers."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from lnt.service.api.dependencies import Running
from lnt.service.previews import MOST_COLUMNS
from lnt.service.web.choices import ColumnChoices
from lnt.service.web.rendering import pages, render
from lnt.spec.data import SENTENCE
from lnt.store import datasets

router = pages()


class Beginning(ColumnChoices):
    kind: Literal["feature_selection", "logic_layer", "solver_layer"]


@router.get("/ui/formulas")
def write_formulas(request: Request, services: Running, wanted: Annotated[Beginning, Query()]) -> Response:
    """With no dataset, it asks for one."""
    if not wanted.dataset:
        return render(request, "choose_file.html", kind=wanted.kind)
    profile = datasets.profiles(services.store, {"dataset": wanted.dataset})[wanted.dataset]
    form = "arrays" if profile.holds_arrays else "sentences" if profile.longest_sentence else "table"
    unread = SENTENCE if form == "sentences" else wanted.label if wanted.kind == "feature_selection" else None
    return render(
        request,
        "formulas.html",
        kind=wanted.kind,
        form=form,
        data=wanted.as_data(),
        table=datasets.get(services.store, wanted.dataset),
        columns=[column for name, column in profile.columns.items() if name != unread][:MOST_COLUMNS],
    )

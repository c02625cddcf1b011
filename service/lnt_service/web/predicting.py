"""The page that asks a trained model about one row, or about a whole file."""

from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.spec.base import Name
from lnt.spec.data import SENTENCE, TableData, TaggingData, ToyData, by_position
from lnt.spec.experiment import Experiment
from lnt.store import experiments
from lnt_service import errands, predicting, previews
from lnt_service.api.dependencies import Id, Running, Services
from lnt_service.api.models import parcel_response
from lnt_service.web.rendering import pages, render

router = pages()

_MOST_FIELDS, _MOST_SUGGESTIONS = 60, 50


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    example: str
    suggestions: list[str]


@router.get("/ui/experiments/{id}/predict")
async def offer_predictions(id: Id, request: Request, services: Running) -> Response:
    await run_in_threadpool(predicting.find_model, services.store, id, None)
    experiment = await run_in_threadpool(experiments.get, services.store, id)
    return render(request, "predict.html", experiment=experiment, fields=await _fields(services, experiment.spec))


async def _fields(services: Services, spec: Experiment) -> list[Field]:
    """Filled in from the first training row or sentence. There are none where a row is too much to type."""
    data = spec.data
    if isinstance(data, ToyData):
        return [Field("x1", "number", "0.5", []), Field("x2", "number", "-0.5", [])]
    if not isinstance(data, TableData):
        return []
    preview = await previews.preview(services.store, services.sidecar, data.dataset)
    if preview.table.column_count > _MOST_FIELDS:
        return []
    cells = await previews.first_cells(services.store, services.sidecar, data.dataset)
    if isinstance(data, TaggingData):
        words = cells[SENTENCE].count("0")
        named = by_position(data.columns).items()
        return [Field(name, "words", " ".join(cells[at][:words]), []) for at, name in named if name != data.label]
    return [
        Field(
            column.name,
            type=(type := data.types.get(column.name, "identifier" if column.identifier else column.type)),
            example=cells[column.name][0],
            suggestions=list(column.values or ())[:_MOST_SUGGESTIONS] if type == "category" else [],
        )
        for column in preview.columns
        if column.name != data.label
    ]


@router.get("/ui/experiments/{id}/predictions.csv")
async def download_predictions(id: Id, dataset: Name, services: Running) -> Response:
    sheet = await services.predictor.run(errands.predictor.answer_as_csv, services.store, id, dataset)
    return parcel_response(sheet, "text/csv")

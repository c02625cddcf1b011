"""The page where a user gets a trained model's predictions for one row or for a whole file."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import File, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from lnt.spec.data import SENTENCE, TableData, TaggingData, ToyData, by_position, spelled_as_in
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.records import ExperimentRecord
from lnt.store import experiments
from lnt_service import previews, stored_models
from lnt_service.api.datasets import Upload
from lnt_service.api.dependencies import Id, Services, ServicesDep
from lnt_service.api.disconnects import while_connected
from lnt_service.predictions import predict_as_csv
from lnt_service.web.rendering import page_router, render

router = page_router()

_MAX_FIELDS, _MAX_SUGGESTIONS = 60, 50


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    example: str
    suggestions: list[str]


@router.get("/ui/experiments/{id}/predict")
async def show_prediction_form(id: Id, request: Request, services: ServicesDep) -> Response:
    await run_in_threadpool(stored_models.find_model, services.store, id, None)
    experiment = await run_in_threadpool(experiments.get, services.store, id)
    return render(request, "predict.html", experiment=experiment, fields=await _form_fields(services, experiment))


def _selected_columns(experiment: ExperimentRecord) -> list[str]:
    """The only columns that the model reads, if it selected the same ones for all rows."""
    spec = experiment.spec
    if isinstance(spec, FeatureSelectionExperiment) and not spec.hyperparameters.per_row and experiment.chosen:
        return list(experiment.chosen[0]["selected"])
    return []


async def _form_fields(services: Services, experiment: ExperimentRecord) -> list[Field]:
    """The form's fields, filled in from the first training row or sentence. Data with many columns gets no form."""
    data, selected = experiment.spec.data, _selected_columns(experiment)
    if isinstance(data, ToyData):
        return [Field("x1", "number", "0.5", []), Field("x2", "number", "-0.5", [])]
    if not isinstance(data, TableData):
        return []
    preview = await services.pool.run(previews.preview, services.store, data.dataset, selected)
    known = [column.name for column in preview.columns]
    labels = {spelled_as_in(known, name) for name in filter(None, [*data.label_sources, data.chosen])}
    columns = [column for column in preview.columns if not selected or column.name in selected]
    columns = columns if isinstance(data, TaggingData) else [each for each in columns if each.name not in labels]
    if len(columns) > _MAX_FIELDS:
        return []
    names = tuple(column.name for column in columns)
    cells = await services.pool.run_slow(previews.first_cells, services.store, data.dataset, names)
    if isinstance(data, TaggingData):
        words = cells[SENTENCE].count("0")
        named = by_position(data.columns).items()
        return [Field(name, "words", " ".join(cells[at][:words]), []) for at, name in named if name != data.label]
    return [
        Field(
            column.name,
            type=(
                type := data.types.get(
                    column.name, "identifier" if column.identifier and column.name not in data.include else column.type
                )
            ),
            example=cells[column.name][0],
            suggestions=list(column.values or ())[:_MAX_SUGGESTIONS] if type == "category" else [],
        )
        for column in columns
    ]


async def predict_file(id: Id, form: Annotated[Upload, File()], request: Request, services: ServicesDep) -> Response:
    """The file is never stored, so nothing is left behind if the user leaves meanwhile."""
    file = await form.file.read(), form.file.filename or "", form.parsed()
    async with while_connected(request):
        content = await services.prediction_pools.large.run_slow(predict_as_csv, services.store, id, *file)
    return Response(content, media_type="application/json")


# A script calls this, so its errors are JSON, as the API's are, and not a page.
router.add_api_route("/ui/experiments/{id}/file/predict", predict_file, methods=["POST"], route_class_override=APIRoute)

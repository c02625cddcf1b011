"""Routes for trained models."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import Field, ValidationError
from starlette.datastructures import QueryParams

from lnt.spec.prediction import CSV, JSON, PARQUET, PredictionRequest, Predictions
from lnt.spec.reading import ReadOptions, TextOptions
from lnt.store import Store
from lnt.store.named_models import Version
from lnt_service.api.dependencies import Id, Services, ServicesDep
from lnt_service.api.disconnects import while_connected
from lnt_service.api.errors import error_responses
from lnt_service.api.rules import Reference
from lnt_service.predictions import predict_as_json
from lnt_service.stored_models import StoredModel, find_model, find_named_model

router = APIRouter(tags=["models"])

Seed = Annotated[int | None, Query(description="The seed whose model is used. Defaults to the first.")]
_ZIP: dict[int | str, dict[str, Any]] = {200: {"content": {"application/zip": {}}}}


class PredictionQuery(TextOptions):
    """The reading options apply to a CSV body or a dataset."""

    seed: int | None = Field(None, description="The seed whose model is used. Defaults to the first.")
    explain: bool = Field(False, description="The same as `explain` in a JSON body.")
    counts: bool = Field(False, description="Also give what the input checks counted.")


# These are not declared as parameters. FastAPI would parse every row in the API process, and it takes as long to read
# this query as the API takes for all the rest of a request.
_PREDICTION_INPUTS = {
    "parameters": [
        {"name": name, "in": "query", "required": False, "schema": schema}
        for name, schema in PredictionQuery.model_json_schema()["properties"].items()
    ],
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": PredictionRequest.model_json_schema()}, CSV: {}, PARQUET: {}},
    },
}


@lru_cache(maxsize=256)
def _read_query(query_string: bytes) -> tuple[PredictionQuery, ReadOptions]:
    given = QueryParams(query_string)
    try:
        query = PredictionQuery.model_validate({**given, "missing": given.getlist("missing")})
    except ValidationError as invalid:
        raise RequestValidationError(
            [error | {"loc": ("query", *error["loc"])} for error in invalid.errors()]
        ) from None
    return query, query.parsed()


class VersionPredictions(Predictions):
    version: int = Field(description="The version that answered.")


@router.post(
    "/experiments/{id}/predict",
    response_model=Predictions,
    responses=error_responses(404, 409, 413),
    openapi_extra=_PREDICTION_INPUTS,
)
async def predict(id: Id, request: Request) -> Response:
    """A label and probabilities for each of the rows, which may come as CSV or Parquet, or for a dataset's."""
    return await _predict(find_model, id, request)


@router.post(
    "/models/{name}/predict",
    response_model=VersionPredictions,
    responses=error_responses(404, 413),
    openapi_extra=_PREDICTION_INPUTS,
)
async def predict_by_name(name: Reference, request: Request) -> Response:
    """The same from a published model. All the rows of a request are answered by one version."""
    return await _predict(find_named_model, name, request)


async def _predict(find: Callable[[Store, str, int | None], StoredModel], reference: str, request: Request) -> Response:
    services: Services = request.app.state.services
    query, options = _read_query(request.scope["query_string"])
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    body = await request.body()
    find_this = partial(find, services.store, reference, query.seed)
    call = partial(predict_as_json, services.store, find_this, query.explain, query.counts, options, body, media_type)
    async with while_connected(request):
        content = await services.prediction_pools.run(call, body, media_type)
    return Response(content, media_type=JSON)


@router.get("/experiments/{id}/model", response_class=Response, responses=_ZIP | error_responses(404, 409))
def download_model(id: Id, services: ServicesDep, seed: Seed = None) -> Response:
    """The model with its preprocessing, as a zip of JSON and safetensors that `lnt.load` opens."""
    model = find_model(services.store, id, seed)
    return _download(model.stream(services.store), f"lnt-{id}-seed-{model.seed}.zip")


@router.get("/models/{name}/model", response_class=Response, responses=_ZIP | error_responses(404))
def download_named_model(name: Reference, services: ServicesDep, seed: Seed = None) -> Response:
    """The file of a published model."""
    model = find_named_model(services.store, name, seed)
    assert isinstance(model.origin, Version)
    return _download(model.stream(services.store), f"{model.origin.name}-{model.origin.version}.zip")


def _download(content: tuple[int, Iterator[bytes]], file_name: str) -> Response:
    size, pieces = content
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Content-Length": str(size)}
    return StreamingResponse(pieces, headers=headers, media_type="application/zip")

"""Routes for trained models."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from lnt.spec.prediction import CSV, JSON, PARQUET, PredictionRequest, Predictions
from lnt.spec.reading import TextOptions
from lnt_service import stored_models
from lnt_service.api.dependencies import Id, ServicesDep
from lnt_service.api.errors import error_responses
from lnt_service.predictions import predict_as_json

router = APIRouter(prefix="/experiments", tags=["models"])

Seed = Annotated[int | None, Query(description="The seed whose model is used. Defaults to the first.")]
_ZIP: dict[int | str, dict[str, Any]] = {200: {"content": {"application/zip": {}}}}
# The body is not declared as a parameter, because FastAPI would then parse every row in the API process.
_PREDICTION_BODY = {
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": PredictionRequest.model_json_schema()}, CSV: {}, PARQUET: {}},
    }
}


class PredictionQuery(TextOptions):
    """The reading options apply to a CSV body or a dataset."""

    seed: int | None = Field(None, description="The seed whose model is used. Defaults to the first.")
    explain: bool = Field(False, description="The same as `explain` in a JSON body.")


@router.post(
    "/{id}/predict",
    response_model=Predictions,
    responses=error_responses(404, 409, 413),
    openapi_extra=_PREDICTION_BODY,
)
async def predict(
    id: Id, request: Request, services: ServicesDep, query: Annotated[PredictionQuery, Query()]
) -> Response:
    """A label and probabilities for each of the rows, which may come as CSV or Parquet, or for a dataset's."""
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    body = await request.body()
    content = await services.prediction_pool.run(
        predict_as_json, services.store, id, query.seed, query.explain, query.parsed(), body, media_type
    )
    return Response(content, media_type=JSON)


@router.get("/{id}/model", response_class=Response, responses=_ZIP | error_responses(404, 409))
def download_model(id: Id, services: ServicesDep, seed: Seed = None) -> Response:
    """The model with its preprocessing, as a zip of JSON and safetensors that `lnt.load` opens."""
    model = stored_models.find_model(services.store, id, seed)
    disposition = f'attachment; filename="lnt-{id}-seed-{model.seed}.zip"'
    size, pieces = model.stream()
    headers = {"Content-Disposition": disposition, "Content-Length": str(size)}
    return StreamingResponse(pieces, headers=headers, media_type="application/zip")

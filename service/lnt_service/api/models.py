"""Routes for trained models."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from lnt.spec.prediction import CSV, JSON, PARQUET, PredictionRequest, Predictions
from lnt_service import errands, parcels, predicting
from lnt_service.api.dependencies import Id, Running
from lnt_service.api.problems import documented

router = APIRouter(prefix="/experiments", tags=["models"])

Seed = Annotated[int | None, Query(description="Whose model to use. Defaults to the experiment's first seed.")]
Explain = Annotated[bool, Query(description="The same as `explain` in a JSON body.")]
_ZIP: dict[int | str, dict[str, Any]] = {200: {"content": {"application/zip": {}}}}
# Not a parameter, as FastAPI would build every row as objects in this process.
_PREDICTION_BODY = {
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": PredictionRequest.model_json_schema()}, CSV: {}, PARQUET: {}},
    }
}


class _SpentFile(FileResponse):
    """Removes its file, however the sending ends."""

    chunk_size = 1 << 20

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            Path(self.path).unlink()


def parcel_response(parcel: parcels.Parcel, media_type: str) -> Response:
    if isinstance(parcel, Path):
        return _SpentFile(parcel, media_type=media_type)
    return Response(parcel, media_type=media_type)


@router.post(
    "/{id}/predict", response_model=Predictions, responses=documented(404, 409, 413), openapi_extra=_PREDICTION_BODY
)
async def predict(id: Id, request: Request, services: Running, seed: Seed = None, explain: Explain = False) -> Response:
    """A label and probabilities for each of the rows, which may come as CSV or Parquet, or for a dataset's."""
    media_type = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    async with parcels.received(request.stream()) as body:
        answer = await services.predictor.run(
            errands.predictor.answer, services.store, id, seed, explain, body, media_type
        )
    return parcel_response(answer, JSON)


@router.get("/{id}/model", response_class=Response, responses=_ZIP | documented(404, 409))
def download_model(id: Id, services: Running, seed: Seed = None) -> Response:
    """The model with its preprocessing, as a zip of JSON and safetensors that `lnt.load` opens."""
    model = predicting.find_model(services.store, id, seed)
    disposition = f'attachment; filename="lnt-{id}-seed-{model.seed}.zip"'
    size, pieces = model.stream()
    headers = {"Content-Disposition": disposition, "Content-Length": str(size)}
    return StreamingResponse(pieces, headers=headers, media_type="application/zip")

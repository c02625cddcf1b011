"""Routes for trained models."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lnt.service import predicting
from lnt.service.api.dependencies import Id, Running
from lnt.service.api.problems import documented
from lnt.spec.prediction import PredictionRequest, Predictions

router = APIRouter(prefix="/experiments", tags=["models"])

Seed = Annotated[int | None, Query(description="Whose model to use. Defaults to the experiment's first seed.")]
_ZIP: dict[int | str, dict[str, Any]] = {200: {"content": {"application/zip": {}}}}


@router.post("/{id}/predict", response_model=Predictions, responses=documented(400, 404, 409, 413))
async def predict(id: Id, asked: PredictionRequest, request: Request, services: Running, seed: Seed = None) -> Response:
    """A label and probabilities for each of the rows, or for each row of a dataset."""
    question = await run_in_threadpool(predicting.prepare, services.store, id, seed, asked)
    answer = await services.predictor.run(predicting.answer, question, await request.body())
    return Response(answer, media_type="application/json")


@router.get("/{id}/model", response_class=Response, responses=_ZIP | documented(404, 409))
def download_model(id: Id, services: Running, seed: Seed = None) -> Response:
    """The model with its preprocessing, as a zip of JSON and safetensors that `lnt.load` opens."""
    model = predicting.find_model(services.store, id, seed)
    disposition = f'attachment; filename="lnt-{id}-seed-{model.seed}.zip"'
    return Response(model.read(), headers={"Content-Disposition": disposition}, media_type="application/zip")

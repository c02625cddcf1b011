import io
import shutil

import pytest

import lnt
from lnt.models.loading import read_model
from lnt.store.backup import back_up, restore
from tests.encoders import TRAINING, UNSEEN
from tests.support import Service, opened_store, running_workers


def test_the_service_stores_an_encoder_once_and_adds_it_to_each_download(tiny_encoder, tmp_path):
    rows = UNSEEN.drop("label").to_dicts()
    tables = {"dataset": TRAINING, "test": UNSEEN, "types": {"text": "text"}}
    here = lnt.run({"data": tables, "seeds": [0, 1], "hyperparameters": {"epochs": 3}}).model
    settings = {"home": tmp_path / "service", "encoders": tiny_encoder.name}
    with running_workers(1, **settings), Service(workers=0, **settings) as service:
        data = {"dataset": service.upload(TRAINING), "test": service.upload(UNSEEN), "types": {"text": "text"}}
        for seeds in ([2], [0, 1]):
            id = service.submit({"data": data, "seeds": seeds, "hyperparameters": {"epochs": 3}})
            assert service.metrics(id)["status"] == "succeeded"
        shutil.rmtree(tiny_encoder.name)
        service.put("/models/texts", json={"experiment": id}).raise_for_status()
        downloaded = service.get(f"/experiments/{id}/model").content
        for experiment in service.get("/experiments").json()["items"]:
            service.delete(f"/experiments/{experiment['id']}").raise_for_status()
        assert service.get("/models/texts/model").content == downloaded
        served = service.post("/models/texts/predict", json={"rows": rows}).json()["predictions"]
        model = read_model(io.BytesIO(downloaded))
    for mine, theirs in zip(model.predictions(rows), served, strict=True):
        assert mine["probabilities"] == pytest.approx(theirs["probabilities"])
    assert model.file_contents().to_bytes() == here.file_contents().to_bytes()
    (packed,) = model.to_archive().encoders.values()
    with opened_store(home=tmp_path / "service") as store, opened_store(home=tmp_path / "restored") as restored:
        back_up(store, tmp_path / "backup.zip")
        restore(restored, tmp_path / "backup.zip")
        assert sum(packed in restored.files.read(path) for path in restored.files.under("")) == 1

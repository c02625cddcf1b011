"""Deleting things while other requests are using them."""

import io
import random
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support import LOAN_RULES, QUICK, Service, loans

_LONGEST_HEAD_START = 0.05


def race_deletes(api: Service, seed: int) -> list[str]:
    """Race the deletion of each kind of thing against its uses. Returns what went wrong."""
    chance, table = random.Random(seed), loans(200, labeled=40, seed=seed)
    spec = QUICK | {"rules": LOAN_RULES}

    def race(doomed: str, *uses: tuple[str, str, dict | None]) -> list[str]:
        requests = [("DELETE", doomed, None), ("DELETE", doomed, None), *uses]
        delays = [chance.uniform(0, _LONGEST_HEAD_START) for _ in requests]
        with ThreadPoolExecutor(len(requests)) as threads:
            return [problem for problem in threads.map(_problem, [api] * len(delays), delays, requests) if problem]

    data = {"dataset": api.upload(table)}
    problems = race(
        f"/datasets/{data['dataset']}",
        ("POST", "/rules/check", {"data": data, "rules": LOAN_RULES}),
        ("GET", f"/ui/tables/{data['dataset']}", None),
        ("POST", f"/datasets/{data['dataset']}/reread", {"missing": ["?"]}),
    )

    sweep = {"base": spec | {"data": {"dataset": api.upload(table)}}, "grid": {"hyperparameters.epochs": [2, 3]}}
    sweep_path = api.post("/sweeps", json=sweep).headers["Location"]
    id, other = (row["experiment"] for row in api.get(sweep_path, params={"wait": 100}).json()["results"])
    api.put(model := f"/models/raced-{seed}", json={"experiment": other}).raise_for_status()
    rows = {"rows": table.drop("label").head(2).to_dicts()}
    batch = api.post("/batches", data={"model": other}, files={"file": ("rows.csv", table.write_csv())})
    api.get(path := batch.headers["Location"], params={"wait": 100})
    problems += race(path, ("GET", f"{path}/predictions.csv", None), ("POST", f"{path}/cancel", None))
    problems += race(
        path := api.post("/projects", json={"data": {"dataset": api.upload(table)}}).headers["Location"],
        ("PUT", f"{path}/labels", {"labels": [{"row": 100, "label": "repaid"}]}),
        ("PUT", f"{path}/rules", {"rules": LOAN_RULES}),
        ("GET", f"{path}/labels", None),
        ("POST", f"{path}/experiments", {"seeds": [0], "hyperparameters": QUICK["hyperparameters"]}),
    )
    problems += race(
        model,
        ("GET", model, None),
        ("POST", f"{model}/predict", rows),
        ("GET", f"{model}/model", None),
        ("PUT", model, {"experiment": id}),
    )
    problems += race(
        path := f"/experiments/{id}",
        ("POST", f"{path}/cancel", None),
        ("GET", f"{path}/model", None),
        ("POST", f"{path}/predict", rows),
        ("GET", f"{path}/compare/{other}", None),
        ("POST", f"{path}/audits", {"count": 5, "against": other}),
        ("PUT", f"{path}/decision", {"positive_class": "default", "threshold": 0.3}),
        ("PUT", model, {"experiment": id}),
    )
    problems += race(
        sweep_path,
        ("POST", f"{sweep_path}/cancel", None),
        ("GET", sweep_path, None),
        ("DELETE", f"/experiments/{other}", None),
    )
    return problems + race(path := f"/experiments/{api.submit(QUICK)}", *[("POST", f"{path}/cancel", None)] * 4)


def _problem(api: Service, delay: float, request: tuple[str, str, dict | None]) -> str | None:
    method, path, body = request
    time.sleep(delay)
    try:
        response = api.request(method, path, json=body)
    except httpx.TransportError as error:
        return f"{method} {path} broke off: {error!r}"
    is_model = response.headers.get("content-type") == "application/zip"
    if is_model and not zipfile.is_zipfile(io.BytesIO(response.content)):
        return f"{method} {path} gave a damaged file"
    return f"{method} {path} gave {response.status_code}: {response.text[:200]}" if response.is_server_error else None

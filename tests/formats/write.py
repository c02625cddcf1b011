"""Record what this version stores, for later versions to open: `python -m tests.formats.write [--replace]`.

A format's folder holds a real SQLite database, a backup of it with its files, and the answers that its service gave.
Replace a folder only if no release has written that format.
"""

import gzip
import json
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from sqlalchemy import delete, update

from examples.logic_layer import chunking
from lnt.models.archive import Manifest
from lnt.running import load_experiment
from lnt.store import experiments, tables, tokens
from lnt.store.backup import back_up
from lnt.store.migrations import revisions
from tests.support import LOAN_RULES, QUICK, Service, loans, opened_store
from tests.theories import npz, small_sums, small_sums_spec

CURRENT = Path(__file__).with_name(f"schema-{revisions()[0]}-model-{Manifest.model_fields['format'].default}")
TOKEN = "not-a-secret"

_LINEAR_RULE = {"name": "line", "coefficients": {"debt": 1e-4}, "bias": -3, "positive_class": "default"}
_BULKY = ("disagreements", "label_next", "calibration", "seeds")


def _table(rows, labeled=None, seed=0):
    """With a column of each type, and a missing cell."""
    return loans(rows, labeled, seed).with_columns(
        income=pl.when(pl.int_range(rows) != 1).then("income"),
        opened=pl.Series([date(2024, 1, 1) + timedelta(days=row * 37 % 400) for row in range(rows)]),
        note=pl.Series([("pays on time", "pays late", "on time")[row % 3] for row in range(rows)]),
    )


def _upload(service, name, content):
    return service.post("/datasets", files={"file": (name, content)}).raise_for_status().json()["id"]


def _specs(service):
    """By name: an experiment for each kind of model file, and rows to ask it about."""
    table = {"dataset": service.upload(_table(40, 24)), "test": service.upload(_table(12, seed=1))}
    table["types"] = {"note": "text"}
    rows = json.loads(_table(3, seed=2).drop("label").write_json())
    small = {"data": table, "seeds": [0]}
    selection = small | {"kind": "feature_selection", "rules": [{"formula": "prefer(debt)"}]}
    brief = {"epochs": 3, "hidden_dim": 4}
    layered = {"kind": "logic_layer", "seeds": [0], "hyperparameters": brief}
    corpus = {"dataset": _upload(service, "words.conll", chunking.corpus(8, seed=0).encode())}
    corpus |= {"columns": ["word", "pos", "label"], "ignore": ["pos"]}
    words = chunking.corpus(1, seed=1).split()
    listed = {"formula": "forall t: bird[t] -> label[t] != 'O'", "predicates": {"bird": {"terms": ["owl", "robin"]}}}
    service.put("/rule-sets/chunks", json=[*chunking.RULES, listed]).raise_for_status()
    sums = _upload(service, "sums.npz", npz(**small_sums(40)))
    vectors = [{name: small_sums(3, seed=1)[name][row].tolist() for name in "ab"} for row in range(3)]
    tagged = _table(40, 24).with_columns(pl.col("label").replace("default", "default|late"))
    several = {"data": {"dataset": service.upload(tagged), "multi_label": True}, "seeds": [0], "hyperparameters": brief}
    return {
        "several labels": (several | {"rules": [LOAN_RULES[0], {"formula": "late -> default", "hard": True}]}, rows),
        "distilled": (small | {"rules": "loans@2", "hyperparameters": brief}, rows),
        "selected": (selection | {"hyperparameters": brief}, rows),
        "selected by row": (selection | {"hyperparameters": brief | {"per_row": True}}, rows),
        "layered": (layered | {"data": table, "rules": "loans@2"}, rows),
        "tagged": (layered | {"data": corpus, "rules": "chunks"}, [{"word": words[::3], "pos": words[1::3]}]),
        "solved": (small_sums_spec({"dataset": sums}, epochs=3, restarts=0), vectors),
    }


def _use(service):
    """Fill a new service, and return what it then answers."""
    for rules in (LOAN_RULES, [*LOAN_RULES, _LINEAR_RULE]):
        service.put("/rule-sets/loans", json=rules).raise_for_status()
    paths = ["/datasets", "/experiments?sort=-model_accuracy", "/rule-sets/loans@1", "/rule-sets/loans/diff"]
    paths.append("/rule-sets/chunks")
    predictions = {}
    for name, (spec, rows) in _specs(service).items():
        id = service.submit(spec | {"name": name})
        assert service.metrics(id)["status"] == "succeeded", service.record(id)["error"]
        paths += [f"/experiments/{id}{part}" for part in ("", "/metrics", "/history")]
        answer = service.post(f"/experiments/{id}/predict", json={"rows": rows}).raise_for_status()
        predictions[id] = {"rows": rows, "predictions": answer.json()["predictions"]}
        if name == "distilled":
            paths += [_audit(service, id), *_shipping_paths(service, id)]
    toy = {"data": {"builtin": "toy", "unlabeled": 8, "validation": 8, "test": 8}}
    grid = {"hyperparameters.learning_rate": [0.01, 1e30], "hyperparameters.hidden_dim": [0]}
    sweep = service.post("/sweeps", json={"base": QUICK | toy, "grid": grid}).raise_for_status().json()["id"]
    service.get(f"/sweeps/{sweep}", params={"wait": 100})
    return [*paths, *_project_paths(service), f"/sweeps/{sweep}"], predictions


def _audit(service, experiment):
    """The path of an audit with a finished round."""
    audit = service.post(f"/experiments/{experiment}/audits", json={"count": 4, "metric": "log_loss", "seed": 0}).json()
    labels = [{"row": row["row"], "label": "repaid"} for row in audit["rows"]]
    service.put(f"/audits/{audit['id']}/labels", json={"labels": labels}).raise_for_status()
    return f"/audits/{audit['id']}"


def _shipping_paths(service, experiment):
    """Those of a name with two versions, and of a batch that has succeeded."""
    for publication in ({"experiment": experiment}, {"version": 1, "note": "Again"}):
        service.put("/models/loans", json=publication).raise_for_status()
    file = {"file": ("new.csv", _table(3, seed=2).write_csv())}
    batch = f"/batches/{service.post('/batches', data={'model': 'loans'}, files=file).json()['id']}"
    assert service.get(batch, params={"wait": 100}).json()["status"] == "succeeded"
    return ["/models", "/models/loans", "/models/loans/preview?version=1", batch]


def _project_paths(service):
    request = {"data": {"dataset": service.upload(_table(12, 4))}, "rules": LOAN_RULES}
    route = f"/projects/{service.post('/projects', json=request).raise_for_status().json()['id']}"
    for row in service.get(f"{route}/next?count=3").json()["rows"]:
        service.put(f"{route}/labels", json={"labels": [{"row": row["row"], "label": "default"}]}).raise_for_status()
    service.post(f"{route}/labels/undo").raise_for_status()
    service.patch(f"{route}/classes", json={"rename": {"default": "bad"}}).raise_for_status()
    service.put("/ui/draft", json={"owner": "", "page": "rules", "content": LOAN_RULES}).raise_for_status()
    versions = f"/rule-sets/project:{route.rpartition('/')[2]}/versions"
    return [route, f"{route}/labels", f"{route}/edits", versions]


def _essence(answer):
    if isinstance(answer, dict):
        return {key: _essence(value) for key, value in answer.items() if value is not None and key not in _BULKY}
    return list(map(_essence, answer)) if isinstance(answer, list) else answer


def write(folder, home):
    with Service(home, log_level="error") as service:
        paths, predictions = _use(service)
    with opened_store(home=home) as store:
        queued = experiments.add(store, load_experiment(QUICK)[0]).id
        with Service(home, workers=0, log_level="error") as service:
            answers = {path: _essence(service.get(path).raise_for_status().json()) for path in paths}
        tokens.create(store.database, "nightly", "viewer")
        with store.database.write() as connection:
            connection.execute(update(tables.tokens).values(digest=tokens.digest(TOKEN)))
            connection.execute(delete(tables.workers))
        with store.database.read() as connection:
            # Or the file's free pages would keep this machine's name.
            connection.exec_driver_sql("VACUUM")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        back_up(store, home / "backup.zip")
    shutil.copyfile(home / "backup.zip", folder / "backup.zip")
    (folder / "lnt.db.gz").write_bytes(gzip.compress((home / "lnt.db").read_bytes(), mtime=0))
    recorded = {"queued": queued, "predictions": predictions, "answers": answers}
    (folder / "answers.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if CURRENT.exists() and sys.argv[1:] != ["--replace"]:
        sys.exit(f"{CURRENT.name} is recorded already. If no release has written it, give --replace.")
    with tempfile.TemporaryDirectory() as scratch:
        write(CURRENT, Path(scratch))

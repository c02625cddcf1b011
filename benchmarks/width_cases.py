"""Each feature, as the same work done in each way."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import lnt
from benchmarks import generated
from benchmarks.width_inputs import Inputs
from lnt import methods
from lnt.client.sending import read_table
from lnt.data.table import Table
from lnt.evaluation.intervals import paired_interval
from lnt.evaluation.rule_check import rule_report
from lnt.export import to_onnx
from lnt.running import load_experiment
from lnt.spec.rule_sets import RuleCheck
from tests.support import Service

Action = Callable[[], object]

_AS_CSV = {"Content-Type": "text/csv"}
_ONE_EPOCH = {"teacher": "fixed", "epochs": 1, "batch_size_unlabeled": 4_096}


@dataclass(frozen=True)
class Ways:
    """`local` and `remote` are the arguments of a command that works alone, and of one that uses the service."""

    library: Action
    http: Action | None = None
    client: Action | None = None
    local: Sequence[object] = ()
    remote: Sequence[object] = ()


@dataclass(frozen=True)
class Bench:
    service: Service
    client: lnt.Client
    inputs: Inputs

    def call(self, method: str, route: str, **options: Any) -> Any:
        return self.service.request(method, route, **options).raise_for_status().json()

    def upload(self, path: Path) -> str:
        with path.open("rb") as file:
            return self.call("POST", "/datasets", files={"file": file})["id"]

    def uploaded(self, spec: Path) -> dict[str, Any]:
        document = json.loads(spec.read_text())
        document["data"] |= {role: self.upload(spec.parent / document["data"][role]) for role in ("dataset", "test")}
        return document

    def finish(self, route: str, body: Any, result: str = "") -> None:
        id = self.call("POST", route, json=body)["id"]
        assert self.call("GET", f"{route}/{id}{result}", params={"wait": 600}, timeout=None)["status"] == "succeeded"

    def trained(self, spec: Path) -> tuple[str, Path]:
        """An experiment's id, and its model file."""
        self.client.wait(id := self.client.submit(spec))
        return id, self.client.download(id, spec.parent / "model.zip")

    def new_rows(self, make: Callable[[int], generated.Sample], count: int) -> Path:
        make(count).frame.drop("label").write_csv(path := self.inputs.folder / "new.csv")
        return path


def training(write_spec: Callable[[Inputs], Path], bench: Bench) -> Ways:
    spec, client = write_spec(bench.inputs), bench.client
    return Ways(
        library=lambda: lnt.run(spec),
        http=lambda: bench.finish("/experiments", bench.uploaded(spec), "/metrics"),
        client=lambda: client.wait(client.submit(spec)),
        local=["run", spec],
        remote=["submit", spec, "--wait"],
    )


def sweep(bench: Bench) -> Ways:
    spec, client = bench.inputs.fixed_table(), bench.client
    strengths = [step / 4 for step in range(1, 9)]
    grid = {(path := "hyperparameters.rule_strength"): strengths}

    def library() -> None:
        base, tables = load_experiment(spec)
        settings = (base.hyperparameters.model_copy(update={"rule_strength": own}) for own in strengths)
        methods.train([base.model_copy(update={"hyperparameters": own}) for own in settings], tables)

    return Ways(
        library,
        http=lambda: bench.finish("/sweeps", {"base": bench.uploaded(spec), "grid": grid}),
        client=lambda: client.wait_for_sweep(client.sweep(spec, grid)),
        remote=["sweep", spec, "--grid", f"{path}={','.join(map(str, strengths))}", "--wait"],
    )


def _profiled(path: Path) -> Table:
    return Table.from_file(path.read_bytes(), path.name)


def upload(bench: Bench) -> Ways:
    path = bench.new_rows(generated.table, bench.inputs.rows(120_000))
    return Ways(
        *(partial(read, path) for read in (_profiled, bench.upload, bench.client.upload)), remote=["upload", path]
    )


def rule_check(bench: Bench) -> Ways:
    spec = bench.inputs.table(60_000, rules=200)
    table, rules = spec.with_name("train.csv"), json.loads(spec.read_text())["rules"]
    (rule_file := spec.with_name("rules.json")).write_text(json.dumps(rules))
    request = {"data": {"dataset": str(table)}, "rules": rules}
    return Ways(
        library=lambda: rule_report(RuleCheck.model_validate(request), load_experiment(request)[1]),
        http=lambda: bench.call("POST", "/rules/check", json=request | {"data": {"dataset": bench.upload(table)}}),
        client=lambda: bench.client.check_rules(**request),
        local=["check", table, "--rules", rule_file],
    )


def compare(bench: Bench) -> Ways:
    spec = bench.inputs.table(20_000, hyperparameters=_ONE_EPOCH)
    (id, _), marks = bench.trained(spec), lnt.run(spec).marks
    bench.client.wait(other := bench.client.rerun(id, {"hyperparameters.rule_strength": 3}))

    def library() -> None:
        (groups, before), (_, after) = (marks.of_seed(0, by_group=False) for _ in range(2))
        paired_interval([after - before], [groups])

    return Ways(
        library,
        http=lambda: bench.call("GET", f"/experiments/{id}/compare/{other}"),
        client=lambda: bench.client.compare(id, other),
        remote=["compare", id, other],
    )


def predict_file(kind: str, rows: int, bench: Bench) -> Ways:
    id, model = bench.trained(getattr(bench.inputs, kind)(2_000, hyperparameters=_ONE_EPOCH))
    path = bench.new_rows(getattr(generated, kind), bench.inputs.rows(rows))

    def library() -> None:
        loaded = lnt.load(model)
        loaded.predictions(read_table(path).frame_for(loaded.columns))

    return Ways(
        library,
        http=lambda: bench.call("POST", f"/experiments/{id}/predict", content=path.read_bytes(), headers=_AS_CSV),
        client=lambda: bench.client.predict(id, path),
        local=["predict", model, path],
        remote=["predict", id, path],
    )


def predict_rows(count: Callable[[Inputs], int], bench: Bench) -> Ways:
    """Rows that are already in memory, for a model that is already loaded."""
    id, path = bench.trained(bench.inputs.table(2_000, hyperparameters=_ONE_EPOCH))
    model, rows = lnt.load(path), pl.read_csv(bench.new_rows(generated.table, count(bench.inputs))).to_dicts()
    body = json.dumps({"rows": rows})
    model.predictions(rows[:1])
    bench.client.predict(id, rows[:1])
    return Ways(
        library=lambda: model.predictions(rows),
        http=lambda: bench.call("POST", f"/experiments/{id}/predict", content=body),
        client=lambda: bench.client.predict(id, rows),
    )


def download(bench: Bench) -> Ways:
    id, path = bench.trained(bench.inputs.texts(4_000, hyperparameters=_ONE_EPOCH))
    model = lnt.load(path)
    return Ways(
        library=lambda: model.save(path),
        http=lambda: path.write_bytes(bench.service.get(f"/experiments/{id}/model").raise_for_status().content),
        client=lambda: bench.client.download(id, path),
        remote=["download", id, path],
    )


def export(bench: Bench) -> Ways:
    # In few rows, these columns would be taken for text, which ONNX cannot express.
    data = {"dataset": "train.csv", "test": "test.csv", "ignore": ["c14", "c15", "c16"]}
    _, path = bench.trained(bench.inputs.table(20_000, data=data, hyperparameters=_ONE_EPOCH))
    target = path.with_suffix(".onnx")
    return Ways(lambda: target.write_bytes(to_onnx(lnt.load(path))), local=["export", path, target])


def report(bench: Bench) -> Ways:
    """All plots, and the page that holds them."""
    spec = bench.inputs.table(2_000, rules=bench.inputs.rows(200), hyperparameters=_ONE_EPOCH | {"epochs": 20})
    (id, _), result, out = bench.trained(spec), lnt.run(spec), spec.with_name("report")
    return Ways(
        library=lambda: result.report.save(out),
        http=lambda: bench.service.get(f"/experiments/{id}/report.html").raise_for_status(),
        client=lambda: bench.client.report(id).save(out),
        remote=["show", id, "--out", out],
    )


_TRAINED = [
    Inputs.auto_table,
    Inputs.auto_texts,
    Inputs.fixed_table,
    Inputs.fixed_texts,
    Inputs.feature_selection,
    Inputs.solver_layer,
    Inputs.logic_table,
    Inputs.logic_conll,
    Inputs.diagnostics,
]
CASES: dict[str, Callable[[Bench], Ways]] = {
    **{write_spec.__name__: partial(training, write_spec) for write_spec in _TRAINED},
    **{case.__name__: case for case in (sweep, upload, rule_check, compare, download, export, report)},
    "predict_one": partial(predict_rows, lambda _: 1),
    "predict_rows": partial(predict_rows, lambda inputs: inputs.rows(20_000)),
    "predict_table": partial(predict_file, "table", 70_000),
    "predict_texts": partial(predict_file, "texts", 12_000),
}

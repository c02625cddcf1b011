"""Running Schemathesis, which generates requests from the OpenAPI schema, against a service of its own."""

import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from lnt.store import tokens
from tests.support import LOAN_RULES, QUICK, ROOT, Service, loans, opened_store

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
GRID = {"rules": ["multi_good", "multi_bad"], "hyperparameters.rule_strength": [1, 2]}


@dataclass
class Findings:
    passed: bool
    """No response was a 5xx, or differed from the schema. Schemathesis prints the details."""
    statuses: dict[str, Counter]
    """For each operation of the schema, such as `GET /health`: how often Schemathesis got each status."""


def fuzz(database_url, *arguments, sample=False):
    hooks = f"hooks = '{Path(__file__).with_name('fuzzing_sample.py')}'\n" if sample else ""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with opened_store(home=home, database_url=database_url) as store:
            token = tokens.create(store.database, "fuzzer")
        with Service(home, database_url=database_url or "", log_level="error") as service:
            service.headers["Authorization"] = f"Bearer {token}"
            (home / "schemathesis.toml").write_text(hooks + _configuration(service))
            # Hypothesis takes seconds to build these tables, which other tests need too.
            (unicode_data := ROOT / ".hypothesis/unicode_data").mkdir(parents=True, exist_ok=True)
            (home / ".hypothesis").mkdir()
            (home / ".hypothesis/unicode_data").symlink_to(unicode_data)
            before = _statuses(service)
            command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.base_url}/openapi.json"]
            command += [f"--header=Authorization: Bearer {token}", f"--checks={CHECKS}", "--warnings=off"]
            with subprocess.Popen([*command, "--suppress-health-check=all", *arguments], cwd=home) as fuzzer:
                while fuzzer.poll() is None:
                    time.sleep(0.5)
                    # A generated experiment may ask for days of training, and a generated request may wait for it.
                    service.cancel_unfinished()
            after, paths = _statuses(service), service.get("/openapi.json").json()["paths"]
            operations = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
            return Findings(fuzzer.returncode == 0, {name: after[name] - before[name] for name in operations})


def _configuration(service):
    """Give each route the ids of things that exist, since a made-up id gets no further than a 404."""
    sections = []

    def give(operations, **parameters):
        values = ", ".join(f'"path.{name}" = "{value}"' for name, value in parameters.items())
        sections.append(f"[[operations]]\ninclude-name-regex = '^{operations}'\nparameters = {{{values}}}\n")

    # What a DELETE removes must not be what the other routes read.
    for method in ("DELETE", "(GET|POST|PUT)"):
        experiment = service.submit(QUICK)
        sweep = service.post("/sweeps", json={"base": QUICK, "grid": GRID}).json()["id"]
        service.metrics(experiment)
        service.get(f"/sweeps/{sweep}", params={"wait": 100}).raise_for_status()
        give(f"{method} /datasets/", id=service.upload(loans(50)))
        give(f"{method} /sweeps/", id=sweep, name="heatmap")
        give(f"{method} /experiments/(?!.*audits)", id=experiment, other=experiment, name="learning")
    audited = service.submit(QUICK | {"data": {"dataset": service.upload(loans(60, 20))}, "rules": LOAN_RULES})
    service.metrics(audited)
    audit = service.post(f"/experiments/{audited}/audits", json={"count": 2, "metric": "log_loss"}).json()["id"]
    give("(GET|POST) /experiments/.*/audits", id=audited)
    give("(GET|POST|PUT) /audits/", id=audit)
    for method in ("DELETE", "(GET|POST|PUT|PATCH)"):
        request = {"data": {"dataset": service.upload(loans(50, labeled=20))}, "rules": LOAN_RULES}
        project = service.post("/projects", json=request).json()["id"]
        service.put(f"/projects/{project}/labels", json={"labels": [{"row": 30, "label": "repaid"}]}).raise_for_status()
        give(f"{method} /projects/", id=project)
    for method, name in (("DELETE", "doomed"), ("(GET|POST|PUT)", "loans")):
        service.put(f"/models/{name}", json={"experiment": experiment}).raise_for_status()
        batch = service.post("/batches", data={"model": name}, files={"file": ("a.csv", "x1,x2\n1,2")}).json()["id"]
        service.get(f"/batches/{batch}", params={"wait": 100}).raise_for_status()
        give(f"{method} /models/", name=name)
        give(f"{method} /batches/", id=batch)
    service.put("/rule-sets/loans", json=LOAN_RULES).raise_for_status()
    give("(GET|PUT) /rule-sets/", name="loans")
    return "\n".join(sections)


def _statuses(service):
    counts = defaultdict(Counter)
    for family in text_string_to_metric_families(service.get("/metrics").text):
        for sample in family.samples:
            if sample.name == "lnt_http_request_seconds_count":
                counts["{method} {route}".format(**sample.labels)][int(sample.labels["status"])] = int(sample.value)
    return counts

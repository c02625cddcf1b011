"""Schemathesis against a service of its own: no request may get a 5xx, or an answer outside the OpenAPI schema."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import options
from lnt.store import tokens
from tests.servers import postgres_database
from tests.support import QUICK, Service, loans, opened_store

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"

GRID = {"rules": ["multi_good", "multi_bad"], "hyperparameters.rule_strength": [1, 2]}

# Most requests name something that exists, or they would get no further than a 404.
CONFIGURATION = """
[dictionaries.ids]
values = {ids}

[dictionaries.names]
values = ["verdict", "learning", "gain", "heatmap", "curve-1", "columns", "multi_good"]

[parameters]
"path.id" = {{dictionary = "ids", probability = 0.7}}
"path.other" = {{dictionary = "ids", probability = 0.7}}
"path.name" = {{dictionary = "names", probability = 0.5}}
"""


def fuzz(database_url: str | None, *arguments: str) -> bool:
    """Whether it found nothing. It prints its own report."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with opened_store(home=home, database_url=database_url) as store:
            token = tokens.create(store.database, "fuzzer")
        with Service(home, database_url=database_url or "", log_level="error") as service:
            service.headers["Authorization"] = f"Bearer {token}"
            ids = [service.upload(loans(50)), service.submit(QUICK)]
            service.metrics(ids[-1])
            ids.append(service.post("/sweeps", json={"base": QUICK, "grid": GRID}).json()["id"])
            service.get(f"/sweeps/{ids[-1]}", params={"wait": 100}).raise_for_status()
            (home / "schemathesis.toml").write_text(CONFIGURATION.format(ids=ids))
            command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.base_url}/openapi.json"]
            command += [f"--header=Authorization: Bearer {token}", f"--checks={CHECKS}", "--warnings=off"]
            with subprocess.Popen([*command, "--suppress-health-check=all", *arguments], cwd=home) as fuzzer:
                while fuzzer.poll() is None:
                    time.sleep(0.5)
                    _cancel_unfinished(service)
            return fuzzer.returncode == 0


def _cancel_unfinished(service: Service) -> None:
    """A generated experiment may ask for days of training, and a generated request may wait for it."""
    for status in ("queued", "running"):
        for item in service.get("/experiments", params={"status": status, "limit": 1_000}).json()["items"]:
            service.post(f"/experiments/{item['id']}/cancel")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, default=30, help="for each operation")
    given = parser.parse_args()
    with postgres_database() as postgres:
        clean = [fuzz(url, f"--seed={given.seed}", f"--max-examples={given.examples}") for url in (None, postgres)]
    sys.exit(not all(clean))


if __name__ == "__main__":
    main()

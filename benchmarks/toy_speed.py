"""A toy experiment with the fixed teacher through each interface, beside one plain PyTorch loop per model."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import lnt
from benchmarks.harness import options, run_peer, seconds, warm_service
from tests.support import LNT, Service


def over_http(service: Service, spec: dict[str, Any]) -> None:
    assert service.metrics(service.submit(spec))["status"] == "succeeded"


def from_a_shell(spec: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spec.json")).write_text(json.dumps(spec))
        subprocess.run([LNT, "run", path, "--json"], check=True, capture_output=True)


def main() -> None:
    yardstick = options(__doc__).parse_args().shared / "yardsticks/plain_loop.py"
    with warm_service() as service:
        plain = run_peer(sys.executable, yardstick, "multi_good", 7)["seconds_per_experiment"]
        print(f"plain loop: {plain:.3f} s an experiment")
        ways = {"HTTP": partial(over_http, service), "Python": lnt.run, "shell, start-up included": from_a_shell}
        for seeds in (1, 5):
            spec = {"rules": "multi_good", "seeds": list(range(seeds)), "hyperparameters": {"teacher": "fixed"}}
            for name, way in ways.items():
                took = median(seconds(partial(way, spec)) for _ in range(7))
                print(f"{seeds} seeds, {name}: {took:.3f} s, {seeds * plain / took:.1f}x")


if __name__ == "__main__":
    main()

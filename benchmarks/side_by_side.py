"""Running one of MLflow's servers, and timing rivals in turns."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from benchmarks.harness import seconds
from tests.support import eventually, free_port

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


@contextmanager
def mlflow_server(python: str, *arguments: object, **environment: str) -> Iterator[int]:
    """The port of `mlflow ARGUMENTS`, run on loopback from the environment of this Python."""
    port, programs = free_port(), Path(python).absolute().parent

    def answers() -> bool:
        assert server.poll() is None, "mlflow exited"
        with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False

    with tempfile.TemporaryDirectory() as folder:
        server = subprocess.Popen(
            [programs / "mlflow", *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)],
            env=os.environ | NO_TELEMETRY | environment | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            eventually(answers, 180)
            yield port
        finally:
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def in_turns(*sides: list[Callable[[], object]], warm_up: int) -> list[float]:
    """Each side's median time. They take turns, so that a slow moment of the machine falls on all."""
    rounds = [[seconds(action) for action in actions] for actions in zip(*sides, strict=True)]
    return [median(times) for times in zip(*rounds[warm_up:], strict=True)]

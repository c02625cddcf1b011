"""What tests share: a small table with known rules, and a real service to talk to."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import httpx
import numpy as np
import polars as pl
import psutil

from lnt.data.loading import table_from_frame
from lnt.data.rows import read_rows
from lnt.data.schema import resolve_schema
from lnt.rules.columns.binding import bind_rules
from lnt.settings import Settings
from lnt.spec.data import TableData
from lnt.spec.rules import RULES
from lnt.store import Store
from lnt.store.migrations import migrate
from lnt.store.tables import UNFINISHED

ROOT = Path(__file__).parents[1]
LNT = str(Path(sys.executable).with_name("lnt"))
forker = None
"""The tests set this to a `CommandForker`. The benchmarks do not, since they measure the real program."""

QUICK = {"rules": "multi_good", "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 5}}
A_SECOND = QUICK | {"hyperparameters": {"teacher": "fixed", "epochs": 500}}
ENDLESS = {"rules": "multi_good", "hyperparameters": {"teacher": "fixed", "epochs": 10_000}}

LOAN_RULES = [
    {"name": "stretched", "when": "debt / income > 0.6", "then": "default"},
    {"name": "light", "when": "debt / income < 0.3", "then": "repaid"},
    {"name": "owner", "when": "home == 'own'", "then_not": "default", "confidence": 0.7},
]


def loans(rows, labeled=None, seed=0):
    """Loans that default when debt passes half of income, or 0.7 of it for home owners."""
    random = np.random.default_rng(seed)
    income = random.uniform(20_000, 90_000, rows).round()
    debt = (income * random.uniform(0, 1, rows)).round()
    home = random.choice(["own", "rent", "other"], rows)
    label = np.where(debt / income > np.where(home == "own", 0.7, 0.5), "default", "repaid")
    frame = pl.DataFrame({"income": income, "debt": debt, "home": home, "label": label})
    return frame.with_columns(pl.when(pl.int_range(rows) < (rows if labeled is None else labeled)).then("label"))


def applied(rules, columns, classes=("a", "b")):
    """The firings of rules on a table with these columns."""
    rows = len(next(iter(columns.values())))
    filler = {name: [values[0]] * 4 for name, values in columns.items()}
    frame = pl.DataFrame({name: [*values, *filler[name]] for name, values in columns.items()}, strict=False)
    table = table_from_frame(frame.with_columns(label=pl.lit(classes[0])))
    schema = resolve_schema(TableData(dataset="table", classes=list(classes)), {"table": table.profile})
    return bind_rules(RULES.validate_python(rules), schema).apply(read_rows(table.frame.head(rows), schema.types))


def svg_words(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def eventually(condition, seconds=60):
    """The first true result of `condition`. The limit is there to end a hung test, not to time anything."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def clean_environment(**settings):
    """This process's environment with only the given `LNT_` settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LNT_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each of many processes compiles the package again.
    inherited["OMP_NUM_THREADS"] = "1"  # Both cores are busy, and threads that wait for each other there only spin.
    return inherited | {f"LNT_{name.upper()}": str(value) for name, value in ({"encoders": "none"} | settings).items()}


@contextmanager
def opened_store(**settings):
    """A migrated store, whatever `LNT_` settings this process has."""
    store = Store.open(Settings.model_construct(**settings))
    with closing(store.database):
        migrate(store.database)
        yield store


def with_queue_limit(store, limit):
    return replace(store, settings=store.settings.model_copy(update={"queue_limit": limit}))


def run_lnt(*arguments, **settings):
    """Run the command to its end."""
    command = [LNT, *map(str, arguments)]
    return subprocess.run(command, env=clean_environment(**settings), capture_output=True, text=True, timeout=120)


def launch(command, log=None, cwd=None, may_fork=True, **settings):
    """Start a command in a session of its own. Its output goes to the file `log`, if one is given."""
    command, environment = list(map(str, command)), clean_environment(**settings)
    with log.open("a") if log else nullcontext() as output:
        if forker and may_fork and command[0] == LNT:
            return forker.launch(command, environment, cwd, output)
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return psutil.Popen(command, env=environment, cwd=cwd, start_new_session=True, **streams)


def stop(process):
    """Ask a process to end, even if it is suspended, and return its exit code."""
    if process.poll() is None:
        process.terminate()
        process.resume()
    return process.wait(60)


@contextmanager
def running_workers(count, log=None, **settings):
    """Processes of `lnt worker`."""
    processes = [launch([LNT, "worker"], log, **settings) for _ in range(count)]
    try:
        yield processes
    finally:
        for process in processes:
            stop(process)


class Service(httpx.Client):
    """`lnt serve` in a process of its own, and a client of it."""

    def __init__(self, home, workers=1, command=LNT, cwd=None, arguments=(), log=None, **settings):
        port = free_port()
        super().__init__(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        self.home = home
        command = [command, "serve", "--port", port, "--workers", workers, *arguments]
        self.launch = partial(launch, command, log, cwd, home=home, **settings)
        self.process = self.launch()
        eventually(self._answers)

    def _answers(self):
        assert self.process.poll() is None, "the service exited"
        with suppress(httpx.TransportError):
            return self.get("/health").is_success

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        stop(self.process)

    @property
    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def pool(self, *names):
        """The processes of these pools, on Linux."""
        found = []
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                found += [process] * (process.name().removeprefix("lnt ") in names and is_running(process))
        return found

    def cancel_unfinished(self):
        for kind in ("experiments?status=queued&", "experiments?status=running&", "batches?"):
            for item in self.get(f"/{kind}limit=1000").json()["items"]:
                if item["status"] in UNFINISHED:
                    self.post(f"/{kind.partition('?')[0]}/{item['id']}/cancel")

    @property
    def worker(self):
        def is_worker(process):
            with suppress(psutil.NoSuchProcess):
                return "lnt_worker.local_worker" in process.cmdline()

        (worker,) = eventually(lambda: list(filter(is_worker, self.process.children())))
        return worker

    def trainer(self):
        """The process that trains, as soon as there is one."""
        (child,) = eventually(self.worker.children)
        return child

    def upload(self, frame, name="table.csv"):
        response = self.post("/datasets", files={"file": (name, frame.write_csv().encode())})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def submit(self, spec):
        response = self.post("/experiments", json=spec)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def start_training(self, spec):
        id = self.submit(spec)
        eventually(lambda: self.record(id)["progress"] > 0)
        return id

    def record(self, id):
        return self.get(f"/experiments/{id}").json()

    def metrics(self, id):
        return self.get(f"/experiments/{id}/metrics", params={"wait": 100}).json()

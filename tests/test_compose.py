"""No Docker engine is needed: Compose reads the files, and their commands run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.servers import PrivatePostgres, PrivateRedis, program
from tests.support import QUICK, ROOT, clean_environment, eventually, free_port, launch, stop

FILES = ("docker-compose.yml", "docker-compose.gpu.yml")


def services(folder, *files):
    """As Compose resolves them in a new clone, with nothing set."""
    copies = [shutil.copy(ROOT / file, folder) for file in files]
    command = [program("docker-compose"), *(f"--file={copy}" for copy in copies), "config", "--format=json"]
    return json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"]}))["services"]


@pytest.fixture
def stack(tmp_path):
    return services(tmp_path, FILES[0])


def test_only_the_api_is_published_and_only_on_loopback(stack):
    published = [(name, port["host_ip"]) for name, service in stack.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]
    assert list(stack["postgres"]["networks"]) == list(stack["redis"]["networks"]) == ["backend"]
    assert all(service["restart"] and service["healthcheck"] for service in stack.values())


def test_the_override_gives_gpus_to_the_workers_alone(tmp_path):
    with_gpus = {name for name, service in services(tmp_path, *FILES).items() if "gpu" in str(service.get("deploy"))}
    assert with_gpus == {"worker"}


def test_every_image_is_built_with_the_chosen_extras_with_gpus_too(tmp_path):
    (tmp_path / ".env").write_text("LNT_EXTRAS=s3,dev")
    stack = services(tmp_path, *FILES)
    assert [stack[name]["build"]["args"]["EXTRAS"] for name in ("api", "worker")] == ["s3,dev"] * 2
    assert "/cu" in stack["worker"]["build"]["args"]["TORCH_INDEX"]


def test_the_image_copies_what_exists_and_drops_root():
    dockerfile, admitted = (ROOT / "Dockerfile").read_text(), (ROOT / ".dockerignore").read_text().split()
    copied = [name for line in re.findall(r"^COPY (?!--from)(.*)", dockerfile, re.M) for name in line.split()[:-1]]
    assert "lnt" in copied
    assert [name for name in copied if not ((ROOT / name).exists() and f"!{name}" in admitted)] == []
    assert re.findall(r"^USER (\d+)", dockerfile, re.M) == ["10001"]


def test_its_commands_and_settings_make_a_working_service(tmp_path, stack, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    login = [stack["postgres"]["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD", "DB")]
    port, log = free_port(), tmp_path / "log"
    with ExitStack() as running:
        postgres = running.enter_context(PrivatePostgres(*login))
        redis = running.enter_context(PrivateRedis(*stack["redis"]["command"][1:]))
        places = {"@postgres:": "@127.0.0.1:", "//redis:": "//127.0.0.1:", "/data": tmp_path}
        places |= {"5432": postgres.port, "6379": redis.port, "8000": port}

        def here(text):
            return re.sub("|".join(places), lambda found: str(places[found[0]]), text)

        def inside(name, command):
            settings = [f"{key}={here(value)}" for key, value in stack[name].get("environment", {}).items()]
            return ["env", f"LNT_HOME={tmp_path}", *settings, program(command[0]), *map(here, command[1:])]

        def run(name, *command):
            return subprocess.run(inside(name, command), env=clean_environment(), capture_output=True, text=True)

        def is_healthy(name):
            return run(name, *stack[name]["healthcheck"]["test"][1:]).returncode == 0

        assert [name for name in stack if is_healthy(name)] == ["postgres", "redis"]
        for name in ("api", "worker"):
            running.callback(stop, launch(inside(name, stack[name]["command"]), log))
        eventually(lambda: all(map(is_healthy, stack)))

        client = running.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=99))
        assert client.post("/experiments", json=QUICK).status_code == 401
        client.headers["Authorization"] = f"Bearer {run('api', 'lnt', 'token', 'create', 'mine').stdout.strip()}"
        location = client.post("/experiments", json=QUICK).headers["Location"]
        assert client.get(f"{location}/metrics", params={"wait": 90}).json()["status"] == "succeeded"
        assert client.get(f"{location}/model").is_success

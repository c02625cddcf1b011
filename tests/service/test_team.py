"""Two API processes and an RQ worker on Postgres, with tokens, as a team would run them."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from lnt.store import tokens
from tests.races import race_deletes
from tests.servers import postgres_database, program, redis_queue, set_read_only, tls_proxy
from tests.support import (
    ENDLESS,
    LOAN_RULES,
    QUICK,
    Service,
    eventually,
    is_running,
    opened_store,
    run_lnt,
    running_workers,
)
from tests.theories import PIGEONS, npz


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with ExitStack() as stack:
        settings = {"home": tmp_path_factory.mktemp("team"), "database_url": stack.enter_context(postgres_database())}
        database = stack.enter_context(opened_store(**settings)).database
        secret = tokens.create(database, "ada")
        settings |= stack.enter_context(redis_queue())
        (worker,) = stack.enter_context(running_workers(1, **settings))
        apis = [stack.enter_context(Service(workers=0, **settings)) for _ in range(2)]
        for api in apis:
            api.headers["Authorization"] = f"Bearer {secret}"
        yield SimpleNamespace(apis=apis, worker=worker, database=database, secret=secret, settings=settings)


def test_a_browser_signs_in_and_submits_through_a_tls_proxy(team, tmp_path):
    with tls_proxy(team.apis[0].base_url.port, tmp_path) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(ignore_https_errors=True)
        page.goto(url)
        page.fill("[name=token]", team.secret)
        page.press("[name=token]", "Enter")
        page.get_by_role("button", name="Run the toy task").click()
        page.wait_for_url(f"{url}/ui/experiments/*")
        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
        id = page.url.rpartition("/")[2]
        browser.close()
    assert team.apis[1].record(id)["created_by"] == "ada"
    team.apis[1].delete(f"/experiments/{id}").raise_for_status()


def test_a_revoked_token_works_in_neither_process_once_the_command_returns(team):
    leaver = {"Authorization": f"Bearer {tokens.create(team.database, 'leaver')}"}
    eventually(lambda: all(api.get("/experiments", headers=leaver).is_success for api in team.apis))
    assert run_lnt("token", "revoke", "leaver", **team.settings).returncode == 0
    assert [api.get("/experiments", headers=leaver).status_code for api in team.apis] == [401, 401]


def test_simultaneous_saves_each_get_a_version_unless_they_build_on_the_same_one(team):
    def save(number, **fields):
        draft = {"rules": LOAN_RULES, "description": f"{number} {fields}", **fields}
        return team.apis[number % 2].put("/rule-sets/shared", json=draft)

    with ThreadPoolExecutor(8) as threads:
        saved = [response.raise_for_status().json() for response in threads.map(save, range(8))]
        contested = list(threads.map(lambda number: save(number, base_version=8), range(8)))
    assert sorted(record["version"] for record in saved) == list(range(1, 9))
    assert [team.apis[0].get(f"/rule-sets/shared@{record['version']}").json() for record in saved] == saved
    assert sorted(response.status_code for response in contested) == [200] + [409] * 7


def test_one_process_streams_an_rq_worker_s_progress_and_the_other_cancels_it(team):
    first, second = team.apis
    id = first.submit(ENDLESS)
    with second.stream("GET", f"/experiments/{id}/events") as response:
        lines = response.iter_lines()
        next(line for line in lines if line == "event: epoch")
        assert team.worker.children()
        assert first.post(f"/experiments/{id}/cancel").json()["status"] == "cancelled"
        *_, last = (line for line in lines if line.startswith("data: "))
    assert json.loads(last.removeprefix("data: "))["status"] == "cancelled"
    eventually(lambda: not team.worker.children())


def test_a_read_only_database_fails_health_and_writes_and_stops_no_worker(team):
    api = team.apis[0]
    set_read_only(team.settings["database_url"], True)
    try:
        eventually(lambda: "read-only" in api.get("/health").text)
        assert [api.get("/health").status_code, api.post("/experiments", json=QUICK).status_code] == [503, 503]
        assert api.get("/experiments").status_code == 200
    finally:
        set_read_only(team.settings["database_url"], False)
    eventually(lambda: api.get("/health").is_success)
    assert api.metrics(api.submit(QUICK))["status"] == "succeeded"
    assert team.worker.poll() is None


def test_a_delete_breaks_no_request_that_it_overtakes(team):
    assert race_deletes(team.apis[0], seed=0) == []


def test_a_gpu_that_no_worker_has_is_refused_at_submission(team):
    api = team.apis[0]
    eventually(lambda: api.get("/health").json()["workers"])
    sweep = {"base": QUICK, "grid": {"hyperparameters.device": ["cpu", "cuda:99"]}}
    for path, body in (("/experiments", {"hyperparameters": {"device": "cuda:99"}}), ("/sweeps", sweep)):
        response = api.post(path, json=body)
        assert (response.status_code, "the workers can use" in response.text) == (422, True)


def test_a_client_that_hangs_up_is_no_server_error_and_its_theory_is_checked_no_further(team):
    api = team.apis[1]

    def send_and_hang_up(path, content_type, body, length, when=lambda: True):
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {team.secret}\r\n"
        with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
            client.sendall(f"{head}Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n{body}".encode())
            eventually(when)
        eventually(lambda: f'route="{path}",status="499"' in api.get("/metrics").text)

    send_and_hang_up("/datasets", "multipart/form-data; boundary=b", "--b\r\n", 999)
    send_and_hang_up("/experiments", "application/json", "{", 999)

    file = ("rows.npz", npz(a=np.zeros((4, 2)), y=np.zeros(4, int)))
    data = {"dataset": api.post("/datasets", files={"file": file}).json()["id"]}
    base = {"kind": "solver_layer", "data": data, "theory": PIGEONS}
    body = json.dumps({"base": base, "grid": {"hyperparameters.solver_seconds": [20, 30]}})
    before = {child: child.cpu_times().user for child in api.pool("general")}

    def solving():
        return [child for child, used in before.items() if is_running(child) and child.cpu_times().user > used + 0.3]

    send_and_hang_up("/sweeps", "application/json", body, len(body), when=solving)
    eventually(lambda: not solving())
    assert api.get("/experiments", params=data).json()["items"] == []

"""How predictions share the service's processes. A suspended process stands in for one that is busy for long."""

import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from tests.support import QUICK, eventually, is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the processes of a pool by their name")

ROW = {"x1": 0, "x2": 0}


@pytest.fixture(scope="module")
def route(service):
    service.metrics(id := service.submit(QUICK))
    return f"/experiments/{id}/predict"


def predict(service, route, rows):
    return len(service.post(route, json={"rows": [ROW] * rows}).raise_for_status().json()["predictions"])


def test_a_small_request_passes_a_large_one_which_is_dropped_when_its_client_leaves(service, route):
    assert predict(service, route, 3_000) == 3_000
    large = service.pool("large")
    assert {process.nice() for process in large} == {min(service.process.nice() + 3, 19)}
    body = json.dumps({"rows": [ROW] * 3_000})
    try:
        for process in large:
            process.suspend()
        with socket.create_connection(("127.0.0.1", service.base_url.port)) as client:
            client.sendall(
                f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            assert predict(service, route, 1) == 1
            assert all(map(is_running, large))
        eventually(lambda: not all(map(is_running, large)))
    finally:
        for process in filter(is_running, large):
            process.resume()


def test_the_api_answers_while_its_predictors_are_stuck_and_killing_them_fails_no_request(service, route):
    predict(service, route, 1)
    small = service.pool("small")
    for process in small:
        process.suspend()
    with ThreadPoolExecutor() as threads:
        try:
            stuck = threads.submit(predict, service, route, 1)
            assert service.metrics(service.submit(QUICK))["status"] == "succeeded"
            assert not stuck.done()
        finally:
            for process in small:
                process.kill()
        assert stuck.result() == 1


def test_a_wrong_query_is_refused_by_its_place(service, route):
    response = service.post(route, params={"seed": "first"}, json={"rows": [ROW]})
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["query", "seed"])


def test_an_idle_connection_stays_open_for_longer_than_the_client_would_reuse_it(service):
    with closing(HTTPConnection(service.base_url.host, service.base_url.port)) as connection:
        connection.request("GET", "/health")
        connection.getresponse().read()
        time.sleep(httpx.Limits().keepalive_expiry + 0.5)
        connection.request("GET", "/health")
        assert connection.getresponse().status == 200

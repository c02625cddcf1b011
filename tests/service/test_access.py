import re

import pytest
from fastapi.routing import iter_route_contexts

import lnt
from lnt.client import ServiceError
from lnt.settings import Settings
from lnt_service.app import create_app
from tests.support import QUICK, Service, run_lnt, stop

READING_POSTS = {"/experiments/x/predict", "/models/x/predict", "/ui/sign-in", "/ui/sign-out"}
READING_POSTS |= {"/rules/check", "/rules/feedback", "/projects/x/rules/feedback"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def token(service, *arguments):
    finished = run_lnt("token", *arguments, home=service.home)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.removesuffix("\n")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A service that was open until its first token was made."""
    with Service(tmp_path_factory.mktemp("guarded"), workers=0) as service:
        assert service.get("/experiments").status_code == 200
        service.editor = token(service, "create", "nightly")
        assert service.get("/experiments").status_code == 401
        service.viewer = token(service, "create", "dashboard", "--role", "viewer")
        yield service


@pytest.fixture(scope="module")
def every_route(tmp_path_factory):
    """From the application's own table, which also has the routes that its schema leaves out."""
    app = create_app(Settings.model_construct(home=tmp_path_factory.mktemp("routes")), workers=0)
    routes = [(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods or ["GET"]]
    assert {("GET", "/openapi.json"), ("DELETE", "/experiments/{id}")} < set(routes)
    return [(method, re.sub(r"{.*?}", "x", path)) for method, path in routes]


def answering(service, routes, headers, status):
    return {route for route in routes if service.request(*route, headers=headers).status_code == status}


@pytest.mark.parametrize(
    "headers", [{}, bearer("lnt_wrong"), {"Authorization": "Bearer"}], ids=["none", "wrong", "empty"]
)
def test_every_route_needs_a_token_but_health_and_those_for_signing_in(guarded, every_route, headers):
    answers = {route: guarded.request(*route, headers=headers) for route in every_route}
    sent_to_sign_in = {route for route, answer in answers.items() if "sign-in?" in answer.headers.get("location", "")}
    let_in = {route for route, answer in answers.items() if "WWW-Authenticate" not in answer.headers}
    assert let_in - sent_to_sign_in == {
        ("GET", "/health"),
        ("GET", "/ui/assets/x"),
        ("GET", "/ui/sign-in"),
        ("POST", "/ui/sign-in"),
        ("POST", "/ui/sign-out"),
    }
    assert {answer.status_code for route, answer in answers.items() if route not in let_in} == {401}


def test_a_viewer_may_use_only_the_routes_that_store_nothing(guarded, every_route):
    storing = {(method, path) for method, path in every_route if method not in ("GET", "HEAD")}
    storing -= {("POST", path) for path in READING_POSTS}
    # A draft is the viewer's own, while handing out rows reserves them.
    storing = storing - {("PUT", "/ui/draft")} | {("GET", "/projects/x/next")}
    assert answering(guarded, every_route, bearer(guarded.viewer), 403) == storing
    assert answering(guarded, every_route, bearer(guarded.editor), 403) == set()


def test_an_experiment_records_who_made_it(guarded):
    id = guarded.post("/experiments", json=QUICK, headers=bearer(guarded.editor)).json()["id"]
    listed = guarded.get("/experiments", params={"created_by": "nightly"}, headers=bearer(guarded.viewer))
    assert [(item["id"], item["created_by"]) for item in listed.json()["items"]] == [(id, "nightly")]


def test_the_client_takes_its_token_from_the_environment(guarded, monkeypatch):
    monkeypatch.setenv("LNT_URL", str(guarded.base_url))
    with lnt.Client() as client, pytest.raises(ServiceError, match="LNT_TOKEN"):
        client.submit(QUICK)
    monkeypatch.setenv("LNT_TOKEN", guarded.editor)
    with lnt.Client() as client:
        sweep = client.sweep_results(client.sweep(QUICK, {"data.labeled": [8]}))
        assert sweep.created_by == client.experiment(client.rerun(sweep.results[0].experiment)).created_by == "nightly"


def test_no_file_holds_a_token(guarded):
    stored = b"".join(path.read_bytes() for path in guarded.home.rglob("*") if path.is_file())
    assert b"nightly" in stored
    assert guarded.editor.encode() not in stored


def test_with_a_token_the_service_answers_under_any_name(guarded):
    assert guarded.get("/experiments", headers=bearer(guarded.viewer) | {"Host": "lnt.example"}).status_code == 200


def test_beyond_loopback_a_token_is_shown_once_and_revoking_it_does_not_open_the_service(tmp_path):
    with Service(tmp_path, workers=0, arguments=["--host", "0.0.0.0"], log=(log := tmp_path / "log")) as service:
        (first,) = re.findall(r"lnt_[\w-]{43}", log.read_text())
        assert service.get("/experiments").status_code == 401
        with lnt.Client(str(service.base_url), token=first) as client:
            id = client.submit(QUICK)
            token(service, "revoke", "first")
            assert service.get("/experiments", headers=bearer(first)).status_code == 401

            # The client's read outlasts a restart, and so gets the service's own refusal.
            stop(service.process)
            service.process = service.launch()
            with pytest.raises(ServiceError, match="LNT_TOKEN"):
                client.experiment(id)
        assert service.get("/experiments").status_code == 401
        assert re.findall(r"lnt_[\w-]{43}", log.read_text()) == [first]
        assert re.fullmatch(r"first\teditor\t[\d-]+\trevoked", token(service, "list"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "[::1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
    ids=str,
)
def test_without_tokens_another_sites_page_can_neither_read_nor_write(service, every_route, headers):
    assert answering(service, every_route, headers, 403) == set(every_route)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"},
        {"Host": "[::1]:8000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=["its own page", "IPv6", "a link"],
)
def test_without_tokens_the_owners_browser_is_let_in(service, headers):
    assert service.get("/experiments", headers=headers).status_code == 200

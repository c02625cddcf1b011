import httpx
import pytest

from lnt.store import tokens
from tests.support import QUICK, eventually


@pytest.fixture
def client(guarded):
    with httpx.Client(base_url=guarded.base_url, trust_env=False) as client:
        client.own = {"Origin": str(guarded.base_url)}
        client.sign_in = lambda name, **form: client.post("/ui/sign-in", data={"token": guarded.tokens[name], **form})
        yield client


def test_the_cookie_is_not_the_token_and_is_secure_under_https(client, guarded):
    plain = client.sign_in("editor").headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(plain.split("; "))
    assert "Secure" not in plain
    assert guarded.tokens["editor"] not in plain
    client.headers.update({"Origin": "https://lnt.example", "Sec-Fetch-Site": "same-origin"})
    assert "Secure" in client.sign_in("editor").headers["set-cookie"].split("; ")


def test_a_wrong_token_gets_no_cookie(client):
    refused = client.post("/ui/sign-in", data={"token": "lnt_wrong"})
    assert (refused.status_code, dict(client.cookies)) == (401, {})
    assert "unknown or has been revoked" in refused.text


@pytest.mark.parametrize("wanted", ["https://other.example", "//other.example", "/\\other.example", "/ui/\r\nA: b"])
def test_signing_in_leads_to_no_other_site(client, wanted):
    assert client.sign_in("editor", next=wanted).headers["location"] == "/"


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_a_cookie_writes_only_for_the_services_own_pages(client, headers):
    client.sign_in("editor")
    assert client.post("/experiments", json=QUICK, headers=headers).status_code == 403
    assert client.post("/ui/sign-out", headers=headers).status_code == 403
    assert client.post("/experiments", json=QUICK, headers=client.own).status_code == 202


def test_another_site_can_neither_sign_one_in_nor_embed_what_one_may_read(client):
    client.headers["Origin"] = "https://other.example"
    assert (client.sign_in("editor").status_code, dict(client.cookies)) == (403, {})
    del client.headers["Origin"]
    client.sign_in("editor")
    for use, status in (("image", 403), ("document", 200)):
        assert client.get("/", headers={"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": use}).status_code == status


def test_a_viewer_is_offered_no_writing_and_can_do_none(client):
    client.sign_in("viewer")
    start = client.get("/").text
    assert "viewer" in start
    assert "Run the toy task" not in start
    assert client.post("/experiments", json=QUICK, headers=client.own).status_code == 403


def test_a_copied_cookie_is_worthless_after_signing_out(client):
    client.sign_in("editor")
    copy = {"Cookie": f"lnt_session={client.cookies['lnt_session']}"}
    assert client.get("/experiments", headers=copy).status_code == 200
    client.post("/ui/sign-out", headers=client.own)
    assert client.get("/experiments", headers=copy).status_code == 401


def test_revoking_a_token_ends_its_sessions_though_its_name_is_used_again(client, guarded):
    client.sign_in("leaver")
    assert client.get("/").status_code == 200
    tokens.revoke(guarded.database, "leaver")
    tokens.create(guarded.database, "leaver")
    eventually(lambda: client.get("/").status_code == 303)
    assert client.post("/ui/sign-in", data={"token": guarded.tokens["leaver"]}, headers=client.own).status_code == 401

"""Downloading, against a stand-in for the model hub on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from lnt.data.pretrained import sources
from lnt.data.pretrained.sources import EncoderUnavailableError, load_encoder

NAME, COMMIT = "someone/tiny", "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(path)
        if server.is_silent:
            server.closing.wait()
            return
        files = {file.name: file.read_bytes() for file in server.folder.iterdir()}
        listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0" * 40} for name in files]
        about = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        content = files.get(Path(path).name) or json.dumps(listing if "/tree/" in path else about).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        """Keep the test's output clean."""


@pytest.fixture
def hub(tiny_encoder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests, server.is_silent = Path(tiny_encoder.name), [], False
        server.closing, url = threading.Event(), f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("LNT_ENCODERS", f"{NAME},{tiny_encoder.name}")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        sources._load.cache_clear()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_an_encoder_is_downloaded_once_and_then_loads_without_the_network(hub, tiny_encoder):
    assert load_encoder(NAME).digest == load_encoder(tiny_encoder.name).digest
    hub.requests.clear()
    sources._load.cache_clear()
    assert load_encoder(NAME).digest == load_encoder(tiny_encoder.name).digest
    assert hub.requests == []


def test_a_hub_that_does_not_answer_gets_one_request(hub, monkeypatch):
    monkeypatch.setattr(sources, "_HUB_SECONDS", 0.2)
    hub.is_silent = True
    with pytest.raises(EncoderUnavailableError, match=r"cannot load the encoder 'someone/tiny' \(timed out\)"):
        load_encoder(NAME)
    assert len(hub.requests) == 1

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support import QUICK, Service, run_lnt


def test_a_full_queue_answers_429_and_shows_in_the_figures_and_the_log(tmp_path):
    with Service(tmp_path, workers=0, log=tmp_path / "log", queue_limit=2) as service:
        first, _ = service.submit(QUICK), service.submit(QUICK)
        refused = service.post("/experiments", json=QUICK)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "30")
        assert "LNT_QUEUE_LIMIT" in refused.json()["detail"]
        service.post(f"/experiments/{first}/cancel")
        service.submit(QUICK)
        families = text_string_to_metric_families(service.get("/metrics").text)
        figures = {(sample.name, *sample.labels.values()): sample.value for f in families for sample in f.samples}
    assert [figures["lnt_experiments", status] for status in ("queued", "cancelled", "failed")] == [2, 1, 0]
    assert figures["lnt_workers",] == 0 < figures["lnt_queue_wait_seconds",]
    assert figures["lnt_http_request_seconds_count", "POST", "/experiments", "202"] == 3
    assert figures["lnt_http_request_seconds_count", "POST", "/experiments/{id}/cancel", "200"] == 1
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [line["status"] for line in lines if line["event"] == "request"] == [202, 202, 429, 200, 202]
    assert all({"time", "level", "logger"} <= line.keys() for line in lines)


def test_a_bad_setting_is_named(tmp_path):
    finished = run_lnt("worker", home=tmp_path, job_memory="lots")
    assert (finished.returncode, finished.stderr.startswith("error: LNT_JOB_MEMORY: ")) == (2, True)

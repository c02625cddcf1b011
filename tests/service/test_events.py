import json
from contextlib import closing
from itertools import islice

from tests.support import A_SECOND, ENDLESS, QUICK


def events(service, id, last_id=None):
    """Each event's name, id and data, as it arrives."""
    headers = {"Last-Event-ID": last_id} if last_id else {}
    with service.stream("GET", f"/experiments/{id}/events", headers=headers) as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        fields = {}
        for line in response.iter_lines():
            if line:
                fields.update([line.split(": ", 1)])
            elif "event" in fields:
                yield fields["event"], fields.get("id"), json.loads(fields["data"])
                fields = {}


def test_a_stream_that_was_cut_resumes_with_no_gap_and_no_repeat(service):
    id = service.submit(A_SECOND)
    with closing(events(service, id)) as stream:
        before = list(islice((event for event in stream if event[0] == "epoch"), 3))
    after = list(events(service, id, last_id=before[-1][1]))
    points = [data for name, _, data in before + after if name == "epoch"]
    assert points == service.get(f"/experiments/{id}/history").json()["epochs"]
    assert after[-2:] == [
        ("progress", None, {"status": "succeeded", "progress": 1}),
        ("end", None, service.metrics(id)),
    ]


def test_points_arrive_while_it_runs_and_cancelling_ends_the_stream(service):
    id = service.submit(ENDLESS)
    stream = events(service, id)
    next(event for event in stream if event[0] == "epoch")
    assert service.post(f"/experiments/{id}/cancel").json()["status"] == "cancelled"
    *_, (name, _, metrics) = stream
    assert (name, metrics["status"]) == ("end", "cancelled")


def test_a_client_that_is_ahead_of_the_final_history_starts_again(service):
    service.metrics(id := service.submit(QUICK))
    assert [name for name, *_ in events(service, id, last_id="99")] == ["restart", *["epoch"] * 5, "progress", "end"]


def test_an_unknown_experiment_has_no_stream(service):
    assert service.get("/experiments/nothing/events").status_code == 404

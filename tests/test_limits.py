from benchmarks.limits import requests


def test_a_request_past_a_limit_is_refused_at_submission(service):
    said = {name: (expected, build()()) for name, build, expected in requests(service)}
    assert {name: answer for name, (expected, answer) in said.items() if expected not in answer} == {}

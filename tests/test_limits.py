import re
from pathlib import Path

from benchmarks.limits import requests
from lnt import limits

UNITS = {"": 1, "MiB": 1 << 20, "GiB": 1 << 30}


def test_the_manual_states_every_limit_as_the_code_has_it():
    rows = re.findall(r"\| (\d[^|]*) \|$", (Path(__file__).parents[1] / "docs/limits.md").read_text(), re.MULTILINE)
    figures = re.findall(r"([\d,]+) ?(\w*)", ";".join(rows))
    stated = [int(number.replace(",", "")) * UNITS[unit] for number, unit in figures]
    assert stated == [value for name, value in vars(limits).items() if name.isupper()]


def test_a_request_past_a_limit_is_refused_at_submission(service):
    said = {name: (expected, build()()) for name, build, expected in requests(service)}
    assert {name: answer for name, (expected, answer) in said.items() if expected not in answer} == {}

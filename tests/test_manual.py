"""The examples that a newcomer pastes first."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import LOAN_RULES, ROOT, loans


def block(page, language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return next(code for code in blocks if holding in code)


@pytest.fixture
def folder(tmp_path):
    loans(200, labeled=30).write_csv(tmp_path / "loans.csv")
    loans(100, seed=1).write_csv(tmp_path / "test.csv")
    (tmp_path / "rules.json").write_text(json.dumps(LOAN_RULES))
    return tmp_path


@pytest.mark.parametrize(("page", "unreliable"), [("README.md", ["mistaken"]), ("docs/api.md", [])])
def test_the_curl_example_works_as_pasted(service, folder, page, unreliable):
    script = block(page, "sh", "metrics?wait").replace("127.0.0.1:8000", service.base_url.netloc.decode())
    metrics = json.loads(subprocess.check_output(["sh", "-ec", script], cwd=folder))
    assert metrics["model_accuracy"] > 0.8
    assert [rule["name"] for rule in metrics["rules"] if "silenced" in rule["flags"]] == unreliable


def test_the_python_example_works_as_pasted(folder):
    printed = subprocess.check_output([sys.executable, "-c", block("README.md", "python", "lnt.run")], cwd=folder)
    assert printed.endswith(b"['default']\n")


def test_the_breast_cancer_example_finds_its_wrong_rule():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/breast_cancer.py"], text=True)
    assert re.findall(r"^(\w+) .*unreliable", printed, re.MULTILINE) == ["mistaken"]


def test_every_link_in_the_manual_leads_to_a_file():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

"""The README and the docs say only what works."""

import io
import json
import os
import re
import runpy
import shutil
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts
from typer.main import get_command

from lnt import running
from lnt.projects import local_project
from lnt.rules.parsing import parse
from lnt.settings import Settings
from lnt.spec.experiment import EXPERIMENT
from lnt.spec.rules import RULES
from lnt_service.app import create_app
from lnt_service.cli import app
from tests.manual import PAGES, blocks, follow
from tests.support import LNT, LOAN_RULES, QUICK, ROOT, loans

MANUAL = "\n".join(page.read_text() for page in PAGES)

# What a page's examples must print, so that the text round them is true.
PRINTED = {
    "README.md": [r'"name":"mistaken"[^}]*"silenced"', r"\['default'\]"],
    "api.md": [r'"status":"succeeded"'],
    "cli.md": [r"\(3 succeeded\)"],
    "tutorial.md": [r"low income .* 1.00. \(0.33 to 2.1\)", r"low income .* 8 +0\.\d\d", "The rules helped"],
}


@pytest.fixture(scope="module")
def trained(service):
    id = service.submit(QUICK | {"data": {"dataset": service.upload(loans(100, labeled=40))}, "rules": LOAN_RULES})
    assert service.metrics(id)["status"] == "succeeded"
    return id


@pytest.fixture
def reader(service, trained, tmp_path, monkeypatch):
    """Someone in a checkout who has the tutorial's files, a service, and an experiment's id in $id.

    The tables are short, as the service trains on them in full. A page that quotes figures writes them itself.
    """
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("data"))
    monkeypatch.chdir(tmp_path)
    runpy.run_path("examples/loans.py")
    for table in (Path("loans.csv"), Path("test.csv"), Path("unlabeled.csv")):
        table.write_text("".join(table.read_text().splitlines(keepends=True)[:60]))
    shutil.copy("examples/rules.yaml", ".")
    Path("rules.json").write_text(json.dumps(LOAN_RULES))
    path = f"{Path(LNT).parent}{os.pathsep}{os.environ['PATH']}"
    for name, value in {"PATH": path, "LNT_URL": str(service.base_url), "id": trained}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LNT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nq\n"))


@pytest.fixture
def hurried(monkeypatch):
    """Training in this process takes one seed and few epochs. Other tests look at how well it learns."""
    train = running.run_experiments

    def shortened(spec):
        settings = spec.hyperparameters.model_copy(update={"epochs": 1 if spec.kind != "distill" else 5})
        if spec.kind == "solver_layer":
            settings = settings.model_copy(update={"restarts": 0, "baseline": False})
        return spec.model_copy(update={"seeds": spec.seeds[:1], "hyperparameters": settings})

    for module in (running, local_project):
        monkeypatch.setattr(module, "run_experiments", lambda specs, *rest: train(list(map(shortened, specs)), *rest))


@pytest.mark.usefixtures("reader")
@pytest.mark.parametrize("page", [page for page in PAGES if any(b.runs for b in blocks(page))], ids=lambda p: p.name)
def test_a_pages_examples_work_as_pasted(page, service, capfd, request):
    def with_status(*statuses):
        listed = service.get("/experiments", params={"limit": 1_000}).json()["items"]
        return {item["id"] for item in listed if item["status"] in statuses}

    if page.name != "tutorial.md":
        request.getfixturevalue("hurried")
    failed = with_status("failed")
    follow(page, service.base_url.netloc.decode())
    printed = capfd.readouterr().out
    assert [pattern for pattern in PRINTED.get(page.name, []) if not re.search(pattern, printed)] == [], printed
    for id in with_status("queued", "running"):
        service.metrics(id)
    assert with_status("failed") == failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_specs_rules_and_formulas_are_valid(page):
    for block in blocks(page):
        if block.language == "formulas":
            for line in block.code.splitlines():
                parse(line)
        elif block.language == "json":
            document = json.loads(block.code)
            if isinstance(document, list) and "then" in document[0]:
                RULES.validate_python(document)
            elif "kind" in document:
                EXPERIMENT.validate_python(document)


@pytest.mark.usefixtures("hurried")
def test_the_breast_cancer_example_finds_its_wrong_rule(capsys):
    runpy.run_path(str(ROOT / "examples/breast_cancer.py"))
    assert re.findall(r"^(\w+) .*unreliable", capsys.readouterr().out, re.MULTILINE) == ["mistaken"]


def test_every_link_leads_to_a_file_and_a_heading_in_it():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name} links to {name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_command_route_and_setting_is_described(tmp_path):
    routes = iter_route_contexts(create_app(Settings.model_construct(home=tmp_path), workers=0).routes)
    names = [route.path for route in routes if getattr(route, "include_in_schema", False)]
    assert "/experiments/{id}" in names
    names += [f"lnt {command}" for command in get_command(app).commands]
    names += [f"LNT_{field.upper()}" for field in Settings.model_fields]
    assert [name for name in names if name not in MANUAL] == []

"""The results and the audits of runs with several labels a row: in a project, on its pages, and in plain Python."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import lnt
from lnt.errors import ConflictError, InputError
from lnt.spec.metrics import Metrics
from lnt_service.cli import reports
from tests.service.web.browser import button
from tests.service.web.reading import read

CLASSES = ["card", "fraud", "loan"]
RULES = [
    {"name": "large", "when": "amount > 0.5", "then": "fraud"},
    {"name": "kinds", "formula": "fraud -> card", "hard": True},
    {"name": "apart", "formula": "not (fraud and loan)"},
]
TABLE = pl.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 2)), schema=["amount", "debt"]).with_columns(
    card=pl.col("amount") > -0.2, fraud=pl.col("amount") > 0.4, loan=pl.col("debt") > 0
)
TRUTH = [[name for name in CLASSES if row[name]] for row in TABLE.to_dicts()]
SEVERAL = {"multi_label": True, "label_columns": CLASSES}
BRIEF = {"seeds": [0], "hyperparameters": {"epochs": 20}}


@pytest.fixture(scope="module")
def project(service):
    table = TABLE[:160].with_columns(pl.when(pl.int_range(160) < 20).then(name).alias(name) for name in CLASSES)
    data = {"dataset": service.upload(table), "validation": service.upload(TABLE[160:180])} | SEVERAL
    data["test"] = service.upload(TABLE[180:])
    return "/projects/" + service.post("/projects", json={"data": data, "rules": RULES}).json()["id"]


@pytest.fixture(scope="module")
def id(service, project):
    id = service.post(f"{project}/experiments", json=BRIEF | {"metric": "accuracy"}).json()["id"]
    assert service.metrics(id)["status"] == "succeeded"
    return id


def test_the_page_and_the_command_show_exact_match_thresholds_and_rules_between_classes(service, id, capsys):
    html = read(service, f"/ui/experiments/{id}")
    assert "Exact match changed by" in html.css_first("#verdict .lead").text()
    assert not [image for image in html.css("img") if "confusion" in image.attributes["src"]]
    assert [row.css_first("td").text() for row in html.css("#classes tbody tr")] == ["0.5"] * 3
    obeyed = np.mean([not {"fraud", "loan"} <= {*TRUTH[row]} for row in (*range(20), *range(160, 180))])
    rules = html.css("[aria-label='Rules between classes'] tbody tr")
    cells = {row.css_first("code").text(): [cell.text() for cell in row.css("td")] for row in rules}
    assert cells["not (fraud and loan)"][:2] == ["soft", f"{obeyed:.1%}"]
    assert [cells["fraud -> card"][at] for at in (0, 1, 3)] == ["hard", "100.0%", "100.0%"]
    reports.metrics(Metrics.model_validate(service.metrics(id)))
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("Exact match", "Threshold", "Labels obey"))


def test_the_form_sets_one_threshold_after_another_and_offers_no_costs(page, service, id):
    page.goto(f"/ui/experiments/{id}")
    card = page.locator("#decision")
    expect(card.locator("[value=costs]")).to_have_count(0)
    for name, threshold in (("fraud", "0.25"), ("loan", "0.75")):
        card.locator("[name=positive]").select_option(name)
        card.get_by_label("Value").fill(threshold)
        with page.expect_navigation():
            button(card, "Use this decision").click()
    assert [each["threshold"] for each in service.metrics(id)["classes"]] == [0.5, 0.25, 0.75]
    expect(card).to_contain_text("'fraud' where its probability is at least 0.25, 'loan' from 0.75")


def test_an_audit_takes_labels_from_its_page_and_as_lists_and_saves_them_in_the_project(page, service, project, id):
    audit = service.post(f"/experiments/{id}/audits", json={"count": 3, "metric": "log_loss"}).json()
    address, (first, second, third) = f"/audits/{audit['id']}", (row["row"] for row in audit["rows"])
    assert list(audit["rows"][0]["cells"]) == ["amount", "debt"]
    given = [{"row": second, "label": ["loan", "Card"]}, {"row": third, "label": []}]
    assert service.put(f"{address}/labels", json={"labels": given}).json()["remaining"] == 1
    page.goto(f"/ui{address}")
    for name in ("card", "fraud", "Confirm"):
        button(page, name).click()
    expect(page.locator("#verdict")).to_contain_text("the gain in log loss is")
    stored = {each["row"]: each["label"] for each in service.get(f"{project}/labels").json()["labels"]}
    assert [stored[row] for row in (first, second, third)] == ["card|fraud", "card|loan", "[]"]


def test_an_audit_hides_label_columns_and_compares_runs_whose_classes_differ():
    def run(classes, **data):
        data = {"dataset": TABLE[:160], "validation": TABLE[160:180], "test": TABLE[180:], "labeled": 30} | data
        columns = {"multi_label": True, "label_columns": classes, "features": ["amount", "debt"]}
        return lnt.run({"data": data | columns, "rules": RULES[:2], **BRIEF})

    whole, part = run(CLASSES), run(["fraud", "card"])
    with pytest.raises(ConflictError, match="needs one label a row"):
        whole.plot("confusion")
    audit = part.audit(30, against=whole, metric="accuracy", seed=0)
    assert (sorted(audit.classes), list(audit.rows[0].cells)) == (CLASSES, ["amount", "debt"])
    for label, message in (("card|lone", "did you mean 'loan'"), ("|", "names no class")):
        with pytest.raises(InputError, match=message):
            audit.label({audit.rows[0].row: label})
    verdict = audit.label({row.row: TRUTH[row.row] for row in audit.rows})
    rows = whole.held_out.unlabeled.rows.tolist()
    right = [
        [{*a} == {*TRUTH[b]} for a, b in zip(each.model.predict(TABLE[rows]), rows, strict=True)]
        for each in (part, whole)
    ]
    assert verdict.summary.startswith("This model is worse: exact match")
    assert verdict.low < np.mean(right[0]) - np.mean(right[1]) < verdict.high

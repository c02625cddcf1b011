"""The pages that read a file and start an experiment, in Chromium."""

import io
import json
import re

import numpy as np
import polars as pl
from playwright.sync_api import expect

from examples.logic_layer.chunking import RULES as TAGGING_RULES
from examples.logic_layer.chunking import corpus
from tests.service.web.browser import button, csv_file, downloaded, follow, forgive, link, sign_in, sign_out
from tests.service.web.reading import read
from tests.support import loans


def sent_request(page):
    """It is stopped on its way, as a run with default settings takes long."""
    page.route("**/experiments", lambda route: route.abort("aborted"))
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/experiments")) as sent:
        button(page, "Run these rules").click()
    return sent.value.post_data_json


def assert_accepted(service, request):
    service.post(f"/experiments/{service.submit(request)}/cancel")


def test_from_a_table_by_a_mistyped_and_corrected_rule_to_the_verdict(page, service):
    table = loans(300, labeled=30).rename({"label": "fate"})
    page.goto("/")
    page.get_by_label("Upload a table").set_input_files(csv_file(table))
    page.wait_for_url("**/ui/tables/*")
    expect(page.get_by_label("Label column")).to_have_value("fate")
    expect(page.get_by_role("rowheader")).to_contain_text(["income", "debt", "home", "fate"])
    page.get_by_label("Upload a test table").set_input_files(
        csv_file(loans(50, seed=1).rename({"label": "fate"}), "t.csv")
    )
    expect(page.get_by_label("Test table", exact=True)).to_have_value(re.compile(".+"))
    page.get_by_label("Ignore home").check()
    follow(page, link(page, "Tables"))
    follow(page, link(page, "loans.csv").first)
    expect(page.get_by_label("Ignore home")).to_be_checked()
    page.get_by_text("More options").click()
    page.get_by_label("Use only this many labels").fill("30")
    follow(page, button(page, "Write rules"))

    rule = page.locator(".rule")
    rule.get_by_label("When").fill("debt / income > 0.4 adn home == 'own'")
    expect(rule.locator("mark")).to_have_text("adn")
    expect(rule.get_by_label("When")).to_have_attribute("aria-invalid", "true")
    rule.get_by_label("When").fill("debt / income > 0.4 and home == 'own'")
    rule.get_by_label("Then").select_option("default")
    fired = table.filter(pl.col("debt") / pl.col("income") > 0.4, home="own")
    expect(rule).to_contain_text(f"Covers {fired.height / 300:.1%}")
    expect(rule).to_contain_text(f"Right on {(fired['fate'] == 'default').mean():.1%}")
    expect(rule).to_contain_text(re.compile(r"Lift [\d.]+\u00d7 \([\d.]+ to [\d.]+\)"))
    expect(rule).to_contain_text(f"Wrong on {(fired['fate'] == 'repaid').sum()} labeled row")

    button(page, "Save…").click()
    page.get_by_label("Name of the rule set").fill("lending")
    page.keyboard.press("Enter")
    expect(page.locator("#version")).to_have_text("lending@1")
    page.route("**/experiments", lambda route: route.continue_(post_data=route.request.post_data_json | {"seeds": [0]}))
    button(page, "Run these rules").click()
    page.wait_for_url("**/ui/experiments/*")
    id = page.url.rpartition("/")[2]
    expect(page.locator("#verdict")).to_contain_text(service.metrics(id)["verdict"]["summary"].split("macro-F1")[1])
    record = service.record(id)
    assert (record["rule_set"], record["spec"]["data"]["ignore"]) == ("lending@1", ["home"])
    assert service.get(f"/datasets/{record['spec']['data']['test']}").json()["name"] == "t.csv"
    assert downloaded(page, link(page, "Download the model")).read_bytes()[:2] == b"PK"


def test_a_refused_request_says_why_and_keeps_what_was_typed(page, service):
    page.goto("/ui/new?kind=feature_selection")
    text = page.get_by_label("The request")
    text.fill(json.dumps(json.loads(text.input_value()) | {"data": {"ignore": ["home"], "unlabeled": 9}}))
    page.get_by_label("Upload a file").set_input_files(csv_file(loans(40).rename({"label": "labels"})))
    expect(text).to_have_value(re.compile("dataset"))
    assert list(json.loads(text.input_value())["data"]) == ["ignore", "dataset"]
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("no column 'label'; did you mean 'labels'?")
    expect(text).to_have_value(re.compile("budget"))
    assert "422" in page.faults.pop()


def test_features_are_selected_by_formulas_and_a_mistake_names_its_line(page, service):
    page.goto(f"/ui/tables/{service.upload(loans(40).rename({'debt': 'net debt'}))}")
    follow(page, button(page, "Select features"))
    formulas = page.get_by_label("One formula on each line")
    formulas.fill("count(selected) <= 2\n\nprefer(")
    button(page, "net debt").click()
    button(page, "Run these rules").click()
    expect(page.get_by_role("alert")).to_contain_text("rule 'line 3': syntax error")
    assert "422" in page.faults.pop()
    formulas.press(")")
    page.reload()
    expect(formulas).to_have_value(re.compile("net debt"))
    assert_accepted(service, request := sent_request(page))
    assert request["rules"][1] == {"name": "line 3", "formula": "prefer(`net debt` )"}


def test_formulas_are_checked_as_they_are_typed_and_kept_in_a_rule_set(page, service):
    rows = loans(40)
    page.goto(f"/ui/formulas?kind=logic_layer&dataset={service.upload(rows)}")
    formulas, lines = page.get_by_label("One formula on each line"), page.locator("#checked li")
    good = "debt > 30000 -> label == 'default'"
    formulas.fill(f"{good}\n\ndept > 5 -> label == 'repaid'")
    labels = rows.filter(rows["debt"] > 30000)["label"]
    expect(lines.first).to_contain_text(f"Right on {(labels == 'default').mean():.1%} of {len(labels)} labels")
    expect(lines.last).to_contain_text(re.compile("line 3.*did you mean 'debt'"))
    expect(lines.last.locator("mark")).to_have_text("dept")
    formulas.fill(good)
    button(page, "Save to a rule set…").click()
    page.get_by_label("Name of the rule set").fill("typed")
    button(page, "Save").click()
    expect(page.locator("#notice")).to_contain_text("typed@1")
    formulas.fill("income < 0 -> label == 'repaid'")
    button(page, "Open a rule set…").click()
    page.locator("#open [name=set]").select_option("typed")
    expect(page.locator("#open-changes")).to_contain_text(good)
    button(page, "Open").click()
    expect(lines).to_contain_text(["never fires", "Right on"])


def test_a_theory_is_stated_over_the_arrays_of_a_file(page, service):
    digits = np.random.default_rng(0).integers(0, 3, (2, 20))
    np.savez(file := io.BytesIO(), a=np.eye(3)[digits[0]] / 2, b=np.eye(3)[digits[1]] / 2, total=digits.sum(axis=0))
    page.goto("/ui/formulas?kind=solver_layer")
    page.get_by_label("Upload a file").set_input_files({"name": "a.npz", "mimeType": "", "buffer": file.getvalue()})
    page.wait_for_url("**/ui/tables/*")
    follow(page, button(page, "Write rules"))
    for name, values in {"a": "0..2", "b": "0..2", "total": "0..4"}.items():
        page.get_by_label(f"Values of {name}").fill(values)
    page.get_by_label("One formula on each line").fill("total == a + b")
    theory = {"inputs": {"a": "0..2", "b": "0..2"}, "outputs": {"total": "0..4"}, "constraints": ["total == a + b"]}
    assert_accepted(service, request := sent_request(page))
    assert request["theory"] == theory


def test_a_tagger_is_begun_from_its_file_and_tags_a_typed_sentence(page, service):
    text = corpus(12, seed=0)
    page.goto("/ui/tables")
    page.get_by_label("Upload a table").set_input_files({"name": "a.conll", "mimeType": "", "buffer": text.encode()})
    page.wait_for_url("**/ui/tables/*")
    follow(page, button(page, "Write rules"))
    page.get_by_label("Ignore").first.check()
    page.get_by_label("One formula on each line").fill("\n\n".join(rule["formula"] for rule in TAGGING_RULES))
    request = sent_request(page)
    assert (request["data"]["columns"], request["data"]["ignore"]) == (["word", "pos", "label"], ["pos"])
    quick = {"seeds": [0], "hyperparameters": {"epochs": 2, "hidden_dim": 4}}
    service.metrics(id := service.submit(request | quick))
    page.goto(
        read(service, f"/ui/experiments/{id}").css_first('a:lexbor-contains("Try a prediction")').attributes["href"]
    )
    words = text.split("\n\n")[0].split()[::3]
    expect(page.get_by_label("word")).to_have_value(" ".join(words))
    button(page, "Predict").click()
    expect(page.locator("#answer td:first-child")).to_have_text(words)


def test_one_signs_in_arrives_where_one_meant_to_writes_and_signs_out(page, guarded):
    sign_in(page, guarded, "editor", "/ui/new?kind=sweep")
    follow(page, button(page, "Run"))
    expect(page.locator("#progress")).to_contain_text("start one with lnt worker")
    button(page, "Cancel").click()
    expect(page.locator("main")).to_contain_text("The sweep was cancelled")
    assert page.evaluate("document.cookie") == ""
    sign_out(page)
    page.wait_for_url("**/ui/sign-in")
    page.goto(str(guarded.base_url))
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_file_is_settled_on_the_page_without_choosing_it_again(page):
    long_name = "Why? " * 60 + "Say."
    rows = "".join(f"{n},{n * 7 % 31},{n % 3},{['yes', 'no', 'N/A'][n % 5 % 3]}\n" for n in range(40))
    content = f'id,"Total\namount",{long_name},"Is it\ngood?"\nnumber,amount,reason,answer\n{rows}40,tbc,1,yes\n'
    page.goto("/")
    page.locator("[data-upload]").set_input_files(
        {"name": "odd.csv", "mimeType": "text/csv", "buffer": content.encode()}
    )
    expect(page.get_by_role("dialog")).to_contain_text(
        "line 4 ('number, amount, reason, answer') is unlike the rows below it"
    )
    page.get_by_role("dialog").get_by_label("header_row").fill("1-4")
    follow(page, button(page, "Read it"))
    expect(page.locator("#notices")).to_contain_text("Skipped line 4 under the column names")
    expect(page.locator("#choices")).to_contain_text("line 45: column 'Total\\namount' must hold numbers")
    page.get_by_label("Label column").select_option(index=3)
    page.get_by_label("Ignore Why?").check()
    page.locator("#reread").get_by_label("missing").fill("tbc")
    follow(page, button(page, "Read the file again"))
    page.get_by_label("“N/A” is a class").check()
    page.get_by_label("Use id anyway").check()
    page.get_by_label("Type of Total").select_option("category")
    follow(page, button(page, "Start a project"))
    follow(page, link(page, "Rules"))
    assert json.loads(page.locator("[data-start]").get_attribute("data-start"))["features"] == ["id", "Total\namount"]
    forgive(page, "422")

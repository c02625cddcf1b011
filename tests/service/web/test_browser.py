"""The pages as people use them, in Chromium."""

import csv
import io
import json
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from examples.logic_layer.chunking import RULES as TAGGING_RULES
from examples.logic_layer.chunking import corpus
from tests.servers import program
from tests.service.web.reading import read
from tests.support import ENDLESS, QUICK, loans

TAG = "<img src=x onerror=alert(1)>"
MARKUP = f"\"'>{TAG}&amp;"
# There to end a hung test, not to time anything.
PATIENCE = 60_000


@pytest.fixture(scope="module")
def tab(service):
    """One for all tests, as a new window costs more than most of them. It notes errors, and requests to other hosts.

    Not for the whole session, as Playwright's event loop would be in the way of tests that run their own.
    """
    expect.set_options(timeout=PATIENCE)
    options = {"executable_path": program("chromium"), "args": ["--disable-gpu"]}
    with sync_playwright() as driver, driver.chromium.launch(**options) as browser:
        tab = browser.new_page(
            base_url=str(service.base_url), viewport={"width": 1_000, "height": 600}, reduced_motion="reduce"
        )
        tab.set_default_timeout(PATIENCE)
        faults = tab.faults = []
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield tab


@pytest.fixture
def page(tab):
    """The tab, which is left as a fresh profile would be. Any fault fails the test."""
    tab.faults.clear()
    yield tab
    tab.unroute_all()
    tab.evaluate("localStorage.clear(), sessionStorage.clear()")
    tab.context.clear_cookies()
    assert tab.faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def follow(page, control):
    """Click, and wait for the next page's scripts. Until they have run, its buttons do nothing."""
    with page.expect_event("load"):
        control.click()


def csv_file(frame, name="loans.csv"):
    return {"name": name, "mimeType": "text/csv", "buffer": frame.write_csv().encode()}


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def import_rules(page, rules):
    button(page, "Import or export…").click()
    page.get_by_label("Copy them from here").fill(json.dumps(rules))
    button(page, "Use these rules").click()


def exported_rules(page):
    button(page, "Import or export…").click()
    rules = json.loads(downloaded(page, button(page, "Download")).read_text())
    page.keyboard.press("Escape")
    return rules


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
    button(page, "Run these rules").click()
    page.wait_for_url("**/ui/experiments/*")
    id = page.url.rpartition("/")[2]
    expect(page.locator("#verdict")).to_contain_text(service.metrics(id)["verdict"]["summary"].split("macro-F1")[1])
    record = service.record(id)
    assert (record["rule_set"], record["spec"]["data"]["ignore"]) == ("lending@1", ["home"])
    assert service.get(f"/datasets/{record['spec']['data']['test']}").json()["name"] == "t.csv"
    assert downloaded(page, link(page, "Download the model")).read_bytes()[:2] == b"PK"


def test_by_keyboard_alone_rules_are_written_and_a_draft_outlives_a_reload(page):
    page.goto("/ui/rules")
    condition = page.get_by_label("When")
    expect(condition).to_be_visible()
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.locator("[name=when]:focus-visible").count():
            break
    page.keyboard.type("x1 >")
    expect(page.locator(".mistake")).to_be_visible()
    expect(button(page, "1 rule has an error")).to_be_visible()
    for key in ("Tab", "ArrowDown", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("x2 < 9")
    page.reload()
    expect(page.locator(".rule")).to_contain_text(["syntax error at position 5", "Covers 100.0%"])
    assert exported_rules(page) == [{"when": "x1 >", "then": "1"}, {"when": "x2 < 9", "then": "0"}]


def test_an_answer_that_comes_late_is_never_shown(page):
    page.goto("/ui/rules")
    expect(page.locator("#summary")).to_contain_text("rows")
    held = []
    page.route("**/rules/feedback", lambda route: held.append(route))
    with page.expect_request("**/rules/feedback"):
        page.get_by_label("When").fill("x1 > 9")
    page.get_by_label("When").fill("x1 < 9")
    with page.expect_request("**/rules/feedback"):
        held[0].continue_()
    expect(page.locator(".rule")).not_to_contain_text("Covers")
    held[1].continue_()
    expect(page.locator(".rule")).to_contain_text("Covers 100.0%")


def test_imported_rules_keep_what_has_no_control_and_can_be_brought_back(page):
    rules = [
        {"name": "line", "coefficients": [1, -2], "bias": 0.5, "positive_class": 1, "temperature_scale": 3},
        {"name": "not", "when": "x1 < 0", "then_not": [1], "else": 1, "soft": True},
        {"name": "misspelled", "wehn": "x1 < 0", "then": 0},
    ]
    page.goto("/ui/rules")
    import_rules(page, rules)
    expect(page.get_by_label("When").first).to_have_value("x1 - 2 * x2 + 0.5 > 0")
    expect(page.locator(".mistake")).to_contain_text("wehn: unknown field")
    button(page, "Options").first.click()
    page.get_by_label("Factor of x2").fill("4")
    button(page, "Open…").click()
    page.get_by_role("combobox", name="Rule set").select_option("multi_bad")
    button(page, "Open").click()
    expect(page.locator("#version")).to_have_text("multi_bad")
    button(page, "Undo").click()
    assert exported_rules(page) == [rules[0] | {"coefficients": [1, 4]}, *rules[1:]]


def test_the_editor_edits_terms_and_keeps_guesses(page, service):
    rules = [
        {"name": "homes", "terms": ["own", MARKUP], "column": "home", "then": "default"},
        {"name": "old", "guess": "old", "confidence": 0.7},
    ]
    dataset = service.upload(loans(60).with_columns(old=pl.col("label").reverse()))
    page.goto(f"/ui/rules?dataset={dataset}")
    import_rules(page, rules)
    expect(page.get_by_label("When").first).to_have_value(f"home has any of 2 terms: own, {MARKUP}")
    expect(page.locator(".figures")).to_have_count(2)
    button(page, "Options").first.click()
    page.get_by_label("Terms, one on each line").fill("own\n\nrent free\n")
    assert exported_rules(page) == [rules[0] | {"terms": ["own", "rent free"]}, rules[1]]


def test_what_users_wrote_stays_text_on_every_page_and_in_downloads(page, service):
    column, formula = f"c{MARKUP}", f"=1+1{MARKUP}"
    table = loans(60).with_columns(pl.col("home").replace("own", MARKUP), pl.col("label").replace("default", formula))
    table = table.rename({"home": column})
    dataset = service.upload(table, f"{MARKUP}.csv")
    rules = [{"name": MARKUP, "when": f"`{column}` == '{MARKUP.replace(chr(39), chr(39) * 2)}'", "then": formula}]
    spec = QUICK | {"name": formula, "data": {"dataset": dataset}, "rules": rules}
    first, second = service.submit(spec), service.submit(spec | {"rules": []})
    service.metrics(second)

    def shows_it_as_text(part="main"):
        expect(page.locator(part)).to_contain_text(f"{TAG}&amp;")
        assert page.locator("[onerror], img[src=x]").count() == 0

    here = f"/ui/experiments/{first}"
    for address in ("/", f"/ui/tables/{dataset}", "/ui/new", here, f"/ui/compare?id={first}&id={second}"):
        served = read(service, address)
        assert (f"{TAG}&amp;" in served.css_first("main").text(), served.css("[onerror]")) == (True, []), address
    page.goto(f"{here}/rules")
    button(page, "Rows").click()
    shows_it_as_text(".samples")
    page.get_by_label("When").fill(MARKUP)
    shows_it_as_text(".mistake")

    page.goto(f"{here}/predict")
    page.get_by_label(column).fill(MARKUP)
    button(page, "Predict").click()
    shows_it_as_text("#answer [aria-label=Rules]")
    page.get_by_label("Choose a file").set_input_files(csv_file(table))
    answers = list(csv.DictReader(downloaded(page, button(page, "Download all as CSV")).read_text().splitlines()))
    assert (len(answers), {answer["label"] for answer in answers}) == (60, {f"'{formula}", "repaid"})

    page.goto("/ui/experiments")
    page.get_by_label("Name contains").fill("<IMG SRC")
    page.keyboard.press("Enter")
    page.wait_for_url("**search=*")
    shows_it_as_text()
    listed = csv.DictReader(downloaded(page, link(page, "Download CSV")).read_text().splitlines())
    assert [(row["id"], row["name"]) for row in listed] == [(second, f"'{formula}"), (first, f"'{formula}")]


def test_a_run_shows_its_curves_until_it_is_cancelled_and_is_then_swept(page, service):
    page.goto(f"/ui/experiments/{service.submit(ENDLESS)}")
    expect(page.locator("#phase")).to_have_text("Running")
    expect(page.locator("#results img").first).to_be_visible()
    button(page, "Cancel").click()
    expect(page.locator("#ending")).to_contain_text("The run was cancelled")

    follow(page, link(page, "Rerun with changes"))
    page.get_by_label("Seeds").fill("0")
    page.get_by_label("Epochs", exact=True).fill("3")
    page.get_by_label("Rule strength").fill("0.5, 2")
    page.get_by_label("Rule temperature").fill("1, 3")
    button(page, "Run a sweep of 4 points").click()
    expect(page.get_by_role("link", name=re.compile(r"No\.\s\d"))).to_have_count(4)
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("img[src*=heatmap]")).to_be_visible()

    page.goto("/ui/experiments")
    for box in page.get_by_role("checkbox").all()[:2]:
        box.check()
    button(page, "Compare").click()
    expect(page.locator("main")).to_contain_text("rule_temperature")


def test_the_list_follows_a_run_and_keeps_the_tick_and_the_focus(page, service):
    id = service.submit(ENDLESS)
    page.goto("/ui/experiments")
    tick = page.locator(f"[value='{id}']")
    tick.check()
    service.post(f"/experiments/{id}/cancel")
    expect(page.locator("tr", has=tick)).to_contain_text("cancelled")
    expect(tick).to_be_checked()
    expect(tick).to_be_focused()


def test_one_click_shows_rules_that_help_and_the_one_that_hurts(page):
    page.goto("/")
    button(page, "Run the toy task").click()
    expect(page.locator("#verdict h2")).to_have_text("The rules helped")
    expect(page.locator("#rules th:has(.badge.bad)")).to_contain_text("mistaken")


def test_a_refused_request_says_why_and_keeps_what_was_typed(page, service):
    page.goto("/ui/new?kind=feature_selection")
    text = page.get_by_label("The request")
    page.get_by_label("Upload a file").set_input_files(csv_file(loans(40).rename({"label": "labels"})))
    expect(text).not_to_have_value(re.compile("THE TABLE"))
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
    assert_accepted(service, request := sent_request(page))
    assert request["rules"][1] == {"name": "line 3", "formula": "prefer(`net debt` )"}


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
    page.goto(f"{guarded.base_url}/ui/new?kind=sweep")
    page.get_by_label("Token").fill(f" {guarded.tokens['editor']} ")
    follow(page, button(page, "Sign in"))
    follow(page, button(page, "Run"))
    expect(page.locator("#progress")).to_contain_text("start one with lnt worker")
    button(page, "Cancel").click()
    expect(page.locator("main")).to_contain_text("The sweep was cancelled")
    assert page.evaluate("document.cookie") == ""
    button(page, "Sign out").click()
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
    follow(page, button(page, "Write rules"))
    assert json.loads(page.locator("[data-start]").get_attribute("data-start"))["features"] == ["id", "Total\namount"]
    page.faults[:] = [fault for fault in page.faults if "status of 422" not in fault]


def test_a_point_of_the_curve_says_what_it_flags_and_becomes_the_decision(page, service):
    id = service.submit(QUICK)
    point = service.metrics(id)["precision_recall"][0]["points"][0]
    page.goto(f"/ui/experiments/{id}")
    card = page.locator("#decision")
    card.get_by_role("slider").fill("0")
    expect(card.locator("output")).to_contain_text(f"flags {point['flagged']:.0f} of 256 rows")
    button(card, "Use this decision").click()
    expect(card).to_contain_text("where its probability is at least")
    assert service.metrics(id)["precision_recall"][0]["chosen"] == point | {"threshold": None}
    button(card, "Back to the default").click()
    expect(card).to_contain_text("in the default way")

"""The pages of experiments and sweeps, in Chromium."""

import csv
import re

import polars as pl
from playwright.sync_api import expect

from tests.service.web.browser import (
    MARKUP,
    TAG,
    button,
    csv_file,
    downloaded,
    follow,
    forgive,
    link,
)
from tests.service.web.reading import read
from tests.support import ENDLESS, QUICK, loans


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
    page.get_by_label("income").fill("much")
    button(page, "Predict").click()
    expect(page.locator("#row .problem")).to_contain_text("much")
    expect(page.locator("#answer")).to_be_empty()
    forgive(page, "422")
    page.get_by_label("Choose a file").set_input_files(csv_file(table))
    answers = list(csv.DictReader(downloaded(page, button(page, "Download all as CSV")).read_text().splitlines()))
    assert (len(answers), {answer["label"] for answer in answers}) == (60, {f"'{formula}", "repaid"})
    assert f"'{formula}" not in page.get_by_label("Answers").text_content()

    page.goto("/ui/experiments")
    page.get_by_label("Name contains").fill(formula.upper())
    page.keyboard.press("Enter")
    page.wait_for_url("**search=*")
    shows_it_as_text()
    listed = csv.DictReader(downloaded(page, link(page, "Download CSV")).read_text().splitlines())
    assert [(row["id"], row["name"]) for row in listed] == [(second, f"'{formula}"), (first, f"'{formula}")]


def test_a_run_shows_its_curves_until_it_is_cancelled_and_is_then_swept(page, service):
    id = service.submit(ENDLESS)
    unreachable = re.compile(rf"\d/experiments/{id}(/events)?$")
    page.route(unreachable, lambda route: route.abort())
    page.goto(f"/ui/experiments/{id}")
    expect(page.locator("#phase")).to_have_text("Progress unknown")
    page.unroute(unreachable)
    expect(page.locator("#phase")).to_have_text("Running")
    expect(page.locator("#results img").first).to_be_visible()
    forgive(page, "net::ERR_")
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
    expect(link(page, "rule_strength 2, rule_temperature 3")).to_be_visible()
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
    expect(page.locator("#ticked")).to_have_text("Tick one more.")
    service.delete(f"/experiments/{id}")
    page.goto("/ui/experiments?search=absent")
    page.wait_for_function("() => sessionStorage.ticked === '[]'")
    forgive(page, "404")


def test_one_click_shows_rules_that_help_and_the_one_that_hurts(page):
    page.goto("/")
    button(page, "Run the toy task").click()
    expect(page.locator("#verdict h2")).to_have_text("The rules helped")
    expect(page.locator("#rules th:has(.badge.bad)")).to_contain_text("mistaken")
    expect(page.locator("#figures")).to_contain_text("of rows they cover")
    expect(page.locator("#chosen")).to_contain_text("Baseline epoch")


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

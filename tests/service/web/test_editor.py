"""The rule editor and its drafts, in Chromium."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from sqlalchemy import delete

from lnt.store.tables import drafts
from tests.service.web.browser import MARKUP, button, exported_rules, forgive, import_rules, sign_in, sign_out
from tests.support import eventually, loans, opened_store


@pytest.fixture(autouse=True)
def no_drafts(service, guarded):
    for home in (service.home, guarded.home):
        with opened_store(home=home) as store, store.database.write() as connection:
            connection.execute(delete(drafts))


def add_rule(page, name, when):
    button(page, "Add a rule").click()
    page.locator(".rule").last.get_by_label("Name").fill(name)
    page.get_by_label("When").last.fill(when)


def expect_conditions(page, *conditions):
    expect(page.get_by_label("When")).to_have_count(len(conditions))
    for position, condition in enumerate(conditions):
        expect(page.get_by_label("When").nth(position)).to_have_value(condition)


def wait_until_stored(page):
    page.wait_for_function("() => sessionStorage.length === 0")


def open_set(page, name):
    button(page, "Open…").click()
    page.get_by_role("combobox", name="Rule set").select_option(name)
    expect(page.get_by_role("combobox", name="Version")).not_to_have_value("")
    button(page, "Open").click()
    expect(page.locator("#version")).to_contain_text(name)


def save(page, name):
    button(page, "Save…").click()
    page.get_by_label("Name of the rule set").fill(name)
    page.keyboard.press("Enter")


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
    assert exported_rules(page) == [
        {"name": "rule_1", "when": "x1 >", "then": "1"},
        {"name": "rule_2", "when": "x2 < 9", "then": "0"},
    ]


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
    eventually(lambda: page.evaluate("true") and held[1:])  # Playwright runs handlers only during its own calls.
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
    open_set(page, "multi_bad")
    page.reload()
    button(page, "Bring it back").click()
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


def test_two_people_who_edit_one_version_keep_both_their_rules_and_see_their_conflict(page, other_page, guarded):
    first = [{"name": "high", "when": "x1 > 1", "then": 1}]
    editor = {"Authorization": f"Bearer {guarded.tokens['editor']}"}
    guarded.put("/rule-sets/team", json=first, headers=editor)
    for tab, person, added in ((page, "editor", "x2 > 1"), (other_page, "colleague", "x2 < 0")):
        sign_in(tab, guarded, person, "/ui/rules")
        open_set(tab, "team")
        add_rule(tab, "", added)
    save(page, "team")
    expect(page.locator("#version")).to_have_text("team@2")
    save(other_page, "team")
    expect(other_page.locator("#conflict")).to_contain_text(re.compile("Version 2 · 2 rules · editor.*x2 > 1", re.S))
    button(other_page, "Merge and save").click()
    expect(other_page.locator("#version")).to_have_text("team@3")
    latest = guarded.get("/rule-sets/team", headers=editor).json()
    assert [rule["when"] for rule in latest["rules"]] == ["x1 > 1", "x2 > 1", "x2 < 0"]

    other_page.get_by_label("When").first.fill("x1 > 1.5")
    save(other_page, "team")
    expect(other_page.locator("#version")).to_have_text("team@4")
    page.get_by_label("When").first.fill("x1 > 0.5")
    save(page, "team")
    button(page, "Merge and save").click()
    expect(page.locator("#page-notices")).to_contain_text("You and colleague both changed or removed high.")
    expect_conditions(page, "x1 > 1.5", "x1 > 0.5", "x2 > 1", "x2 < 0")

    wait_until_stored(page)
    sign_out(page)
    sign_in(page, guarded, "viewer", "/ui/rules")
    add_rule(page, "mine", "x1 < 0")
    wait_until_stored(page)
    expect_conditions(page, "", "x1 < 0")
    forgive(page, "409")
    forgive(other_page, "409")


def test_two_tabs_add_to_one_draft_and_a_rule_typed_during_a_save_is_not_shown_as_saved(page, other_page):
    for tab in (page, other_page):
        tab.goto("/ui/rules")
        expect(tab.locator("#summary")).to_contain_text("rows")
    for tab, condition in ((page, "x1 > 1"), (other_page, "x2 > 1")):
        tab.get_by_label("When").fill(condition)
        wait_until_stored(tab)
    button(page, "Rows").click()
    page.reload()
    expect_conditions(page, "x1 > 1", "x2 > 1")

    held = []
    page.route("**/rule-sets/slow", lambda route: held.append(route))
    with page.expect_request("**/rule-sets/slow"):
        save(page, "slow")
    page.keyboard.press("Escape")
    button(page, "Remove").first.click()
    add_rule(page, "", "x1 < 0")
    held[0].continue_()
    expect(page.locator("#version")).to_have_text("slow@1, edited")
    assert [rule["name"] for rule in exported_rules(page)] == ["rule_2", "rule_3"]

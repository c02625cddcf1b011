"""Projects and audits, in Chromium."""

import csv
import re

import numpy as np
import polars as pl
from playwright.sync_api import expect

from tests.service.web.browser import MARKUP, button, csv_file, downloaded, follow, forgive, link, sign_in
from tests.service.web.reading import read
from tests.support import eventually

SPAM = ["win a free prize", "free cash today", "claim your prize", "cheap pills offer", "urgent cash offer"]
HAM = ["lunch at noon", "call your mother", "are you free at noon", "the meeting moved", "see you at home"]


def messages(count, first=0):
    """Even rows are spam. The emoji takes two of JavaScript's string units, which marks must allow for."""
    numbers = range(first, first + count)
    return pl.DataFrame({"text": [f"😀 {(HAM if n % 2 else SPAM)[n // 2 % 5]}, says sender {n}" for n in numbers]})


def truth(row):
    return "ham" if row % 2 else "spam"


def current_row(page):
    expect(page.locator("#current-row")).to_contain_text("Row")
    return int(page.locator("#current-row").text_content().split()[1]) - 1


def label_rows(page, count):
    """Give the true labels from the keyboard, and return the rows' numbers."""
    rows = []
    for _ in range(count):
        rows.append(current_row(page))
        page.keyboard.press("1" if truth(rows[-1]) == "spam" else "2")
    return rows


def stored_labels(page, service, project, **options):
    expect(page.locator("#saving")).to_have_text("Saved")
    return {one["row"]: one for one in service.get(f"{project}/labels", **options).json()["labels"]}


def test_from_a_table_with_no_labels_by_rules_and_labels_to_an_audited_verdict(page, service):
    page.goto("/")
    page.get_by_label("Upload a table").set_input_files(csv_file(messages(200), "messages.csv"))
    page.wait_for_url("**/ui/tables/*")
    page.get_by_label("Classes, separated by commas").fill("spam, fine")
    follow(page, button(page, "Start a project"))
    project = page.url.partition("/ui")[2].partition("?")[0]
    button(page, "Add or rename").click()
    page.get_by_label("Name of the class fine").fill("ham")
    follow(page, button(page, "Save the classes"))

    page.get_by_label("Rows where").fill("contains(text, 'prize')")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("1 to 25 of 40 rows")
    expect(page.locator("#rows mark")).to_have_text(["prize"] * 25)
    button(page, "Make it a rule").click()
    follow(page, link(page, "rule_1"))
    expect(page.locator(".rule")).to_contain_text("Covers 20.0%")
    button(page, "Add a rule").click()
    page.keyboard.type("contains(text, 'noon')")
    page.get_by_label("Then").last.select_option("ham")
    button(page, "Save").click()
    expect(page.locator("#version")).to_have_text("version 3")
    button(page, "Open…").click()
    expect(page.locator("#open-changes")).to_have_text("added rule_2contains(text, 'noon') → ham")
    page.keyboard.press("Escape")

    follow(page, link(page, "Label"))
    mistaken = current_row(page)
    page.keyboard.press("2" if truth(mistaken) == "spam" else "1")
    page.keyboard.press("z")
    rows = label_rows(page, 12)
    skipped = current_row(page)
    page.keyboard.press("s")
    page.keyboard.press("g")
    rows += label_rows(page, 12)
    labels = stored_labels(page, service, project)
    assert (rows[0], skipped in rows) == (mistaken, False)
    assert {row: one["label"] for row, one in labels.items()} == {row: truth(row) for row in rows}
    expect(page.locator("#counts")).to_have_text("200 rows · 24 labeled")

    follow(page, link(page, "Results"))
    expect(page.locator("#curve circle")).to_have_count(2)
    # In log loss, any row can be audited.
    quick = {"metric": "log_loss", "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 5}}
    page.route("**/experiments", lambda route: route.continue_(post_data=route.request.post_data_json | quick))
    button(page, "Train").click()
    page.locator("#verdict + #audits").get_by_label("Rows to label").fill("4")
    follow(page, button(page, "Start an audit"))
    label_rows(page, 3)
    expect(page.locator("#answered")).to_have_text("3 of 4 rows")
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.locator("#rows dt, #rows mark")).to_have_text(["text"])
    label_rows(page, 1)
    page.get_by_label("More rows").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_be_hidden()
    audit = service.get(page.url.partition("/ui")[2]).json()
    label_rows(page, 3)
    expect(page.locator("#verdict")).to_be_visible()
    verdict = service.get(f"/audits/{audit['id']}").json()["verdict"]
    expect(page.locator("#verdict .lead")).to_have_text(verdict["summary"].partition(": ")[2])
    assert len(stored_labels(page, service, project)) == 24 + 7
    assert "24 labels" in read(service, f"/ui{project}/results").css_first("#list").text()
    snapshot = service.record(audit["experiment"])["spec"]["data"]["dataset"]
    listed = {table.attributes["href"].rpartition("/")[2] for table in read(service, "/ui/tables").css("tbody a")}
    assert service.get(project).json()["data"]["dataset"] in listed
    assert snapshot not in listed


def test_labels_are_imported_reviewed_and_exported_and_rows_are_appended(page, service):
    table = messages(60).with_columns(pl.col("text") + MARKUP)
    request = {"data": {"dataset": service.upload(table), "classes": ["spam", "ham"]}}
    project = service.post("/projects", json=request).headers["location"]
    page.goto(f"/ui{project}")
    labels = pl.DataFrame({"row": range(50), "label": ["ham", *map(truth, range(1, 50))]})
    page.get_by_label("Import labels").set_input_files(csv_file(labels))
    expect(page.locator("#imported")).to_contain_text("changed 50 labels")
    with page.expect_event("load"):
        page.get_by_label("Append a table").set_input_files(csv_file(messages(10, first=60)))
    expect(page.locator("#counts")).to_have_text("70 rows · 50 labeled")

    page.goto(f"/ui{project}/label?rows=review")
    expect(page.locator("#rows dd")).to_have_text(table["text"][0])
    assert label_rows(page, 1) == [0]
    expect(page.locator("#no-row")).to_have_text("No label looks wrong to the model.")
    follow(page, link(page, "Data"))
    exported = csv.DictReader(downloaded(page, link(page, "Export")).read_text().splitlines())
    assert [line["label"] for line in exported] == list(map(truth, range(50)))


def test_one_of_many_classes_is_found_by_name_and_a_refused_label_is_not_shown_as_saved(page, service):
    table = messages(20).with_columns(size=pl.int_range(20) % 3)
    data = {"dataset": service.upload(table), "classes": [f"class {letter}" for letter in "abcdefghijk"]}
    data |= {"types": {"size": "category"}, "class_descriptions": {"class a": "the first"}}
    project = service.post("/projects", json={"data": data}).headers["location"]
    page.goto(f"/ui/tables/{data['dataset']}?project={project.rpartition('/')[2]}")
    page.get_by_label("Ignore size").check()
    follow(page, button(page, "Save the columns"))
    changed = service.get(project).json()["data"]
    assert {field: changed[field] for field in (*data, "ignore")} == data | {"ignore": ["size"]}

    assert current_row(page) == 0
    page.keyboard.type("/s k\n")
    assert stored_labels(page, service, project)[0]["label"] == "class k"
    service.delete(project)
    page.keyboard.type("s j\n")
    expect(page.locator("#labeler .problem")).to_contain_text("Not saved: row 2.")
    expect(page.locator("#rows [aria-current]")).to_contain_text("2no label")
    expect(page.locator("#saving")).to_be_empty()
    forgive(page, "404")


def test_two_people_label_different_rows_and_lose_nothing_to_a_restart(page, other_page, guarded):
    editor = {"headers": {"Authorization": f"Bearer {guarded.tokens['editor']}"}}
    table = guarded.post("/datasets", files={"file": ("a.csv", messages(60).write_csv().encode())}, **editor).json()
    request = {"data": {"dataset": table["id"], "classes": ["spam", "ham"]}}
    project = guarded.post("/projects", json=request, **editor).headers["location"]
    people = {"editor": page, "colleague": other_page}
    for person, tab in people.items():
        sign_in(tab, guarded, person, f"/ui{project}/label")
    rows = {person: label_rows(tab, 3) for person, tab in people.items()}
    expect(page.locator("#saving")).to_have_text("Saved")
    follow(page, link(page, "Rules"))
    expect(page.locator("#summary")).to_contain_text("rows")
    expect(other_page.locator("#saving")).to_have_text("Saved")

    guarded.process.kill()
    guarded.process.wait()
    page.get_by_label("When").fill("contains(text, 'cash')")
    rows["colleague"] += label_rows(other_page, 2)
    expect(page.locator("#page-notices")).to_contain_text("Your draft is not stored yet")
    expect(other_page.locator("#page-notices")).to_contain_text("2 labels not saved yet")
    guarded.process = guarded.launch()
    eventually(guarded._answers)

    labels = stored_labels(other_page, guarded, project, **editor)
    assert sorted((row, one["labeled_by"]) for row, one in labels.items()) == sorted(
        (row, person) for person, own in rows.items() for row in own
    )
    expect(page.locator("#page-notices")).to_be_empty()
    theirs = {"rules": [{"when": "contains(text, 'noon')", "then": "ham"}], "base_version": 1}
    guarded.put(f"{project}/rules", json=theirs, **editor).raise_for_status()
    button(page, "Save").click()
    expect(page.locator("#conflict")).to_contain_text(re.compile("Version 2 · 1 rule · editor.*noon", re.S))
    button(page, "Merge and save").click()
    expect(page.locator("#version")).to_have_text("version 3")
    assert [rule["then"] for rule in guarded.get(project, **editor).json()["rules"]] == ["ham", "spam"]
    viewer = {"headers": {"Authorization": f"Bearer {guarded.tokens['viewer']}"}}
    for step in ("", "/rules", "/label", "/results"):
        assert "Your token is a viewer" in guarded.get(f"/ui{project}{step}", **viewer).text
    assert guarded.post(f"{project}/rules/feedback", json={"rules": []}, **viewer).is_success
    for tab in people.values():
        forgive(tab, "net::ERR_", "409")


def test_several_labels_a_row_from_the_question_to_a_rule_between_classes(page, service):
    labels = ["card|fraud", "card", "loan", "none", *[None] * 26]
    page.goto("/")
    page.get_by_label("Upload a table").set_input_files(
        csv_file(pl.DataFrame({"x": np.arange(30) % 7, "label": labels}))
    )
    page.wait_for_url("**/ui/tables/*")
    button(page, "Start a project").click()
    expect(page.locator("#choices .problem")).to_contain_text("choose “Several” under “Labels a row”")
    forgive(page, "422")
    page.get_by_label("Labels a row").select_option("Several")
    page.get_by_label("Word for no class").fill("none")
    follow(page, button(page, "Start a project"))
    project = page.url.partition("/ui")[2].partition("?")[0]

    # In the grid, the first row loses a class, and the second gains one that is not confirmed.
    expect(page.locator("#rows tbody tr").first.locator(".badge")).to_have_text(["card", "fraud"])
    for key in ("1", "Enter", "3"):
        page.keyboard.press(key)
    expect(page.locator("#rows [aria-current] .labels > *")).to_have_text(["card", "loan", "not confirmed"])
    page.keyboard.press("ArrowDown")
    expected = {0: "fraud", 1: "card", 2: "loan", 3: "[]"}
    assert {row: one["label"] for row, one in stored_labels(page, service, project).items()} == expected

    follow(page, link(page, "Label"))
    for keys, label in (("3212", "card|loan"), ("", "[]")):
        expected[current_row(page)] = label
        page.keyboard.type(keys)
        page.keyboard.press("Enter")
    assert {row: one["label"] for row, one in stored_labels(page, service, project).items()} == expected

    follow(page, link(page, "Rules"))
    button(page, "Add a rule between classes").click()
    page.keyboard.type("fraud -> car")
    expect(page.locator(".rule").last).to_contain_text("did you mean 'card'?")
    page.keyboard.type("d")
    page.get_by_label("Hard").check()
    expect(page.locator(".rule").last).to_contain_text("hard, but labels break it")
    expect(page.locator(".rule").last).to_contain_text("Broken by 1 labeled row")
    button(page, "Save").click()
    expect(page.locator("#version")).to_have_text("version 2")
    assert [(rule["formula"], rule["hard"]) for rule in service.get(project).json()["rules"]] == [
        ("fraud -> card", True)
    ]

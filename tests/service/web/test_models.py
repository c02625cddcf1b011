"""The pages of published models and batches, in Chromium."""

import csv

from playwright.sync_api import expect

from tests.servers import unique_name
from tests.service.web.browser import MARKUP, TAG, button, csv_file, downloaded, link
from tests.support import QUICK, loans


def test_a_model_is_published_replaced_restored_and_used_for_a_batch(page, service):
    name, data = unique_name(), {"dataset": service.upload(loans(60))}
    first = service.submit(QUICK | {"data": data, "rules": []})
    second = service.submit(QUICK | {"name": MARKUP, "data": data | {"ignore": ["home"]}, "rules": []})
    service.metrics(first), service.metrics(second)
    page.goto(f"/ui/experiments/{first}")
    link(page, "Publish").click()
    page.get_by_label("Name").fill(name)
    button(page, "Continue").click()
    button(page, "Publish as version 1").click()
    expect(page.locator("h1")).to_have_text(f"{name}, version 1")

    page.goto(f"/ui/publish?experiment={second}&name={name}")
    expect(page.locator("#changes")).to_contain_text("It no longer reads the column 'home'.")
    expect(page.locator("#comparison .lead")).to_contain_text("from first to second")
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_label("Its callers are ready").check()
    button(page, "Publish as version 2").click()
    expect(page.locator("#history")).to_contain_text(f"{TAG}&amp;")
    assert page.locator("[onerror], img[src=x]").count() == 0

    service.delete(f"/experiments/{second}").raise_for_status()
    link(page, "Go back to version 1").click()
    page.get_by_label("Its callers are ready").check()
    button(page, "Publish as version 3").click()
    expect(page.locator("#history tbody tr").first).to_contain_text("Went back to version 1")
    expect(page.locator("#history tbody tr").first).to_contain_text("% Macro-F1")

    page.get_by_label("Choose a file").set_input_files(csv_file(loans(30, seed=1)))
    answers = csv.DictReader(downloaded(page, link(page, "Download all as CSV")).read_text().splitlines())
    assert [answer["row"] for answer in answers] == [str(row) for row in range(1, 31)]
    link(page, "Models").click()
    expect(page.get_by_role("region", name="Batches")).to_contain_text(f"{name}@3")

"""What the prediction page shows of contributions and warnings, in Chromium."""

import polars as pl
from playwright.sync_api import expect

from tests.service.web.browser import MARKUP, button


def test_words_are_marked_and_a_broken_cell_gets_a_warning(page, service):
    notes = [f"the {word} film of week {week} was long" for week in range(30) for word in ("great", "awful")]
    table = pl.DataFrame({"note": notes, "price": [7.5, 12.5, 9.5] * 20, "label": ["liked", "disliked"] * 30})
    data = {"dataset": service.upload(table), "test": service.upload(table[:6]), "encoder": None}
    id = service.submit({"data": data, "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 20}})
    assert service.metrics(id)["status"] == "succeeded"
    page.goto(f"/ui/experiments/{id}/predict")
    text = f"🙂 great,  great and not awful {MARKUP}"
    page.get_by_label("note").fill(text)
    page.get_by_label("price").fill("9.5%")
    button(page, "Predict").click()
    expect(page.locator(".answer")).to_have_text("liked")
    assert page.locator(".marked").text_content() == text
    assert page.locator("mark.for").all_text_contents().count("great") == 2
    assert "awful" in page.locator("mark.against").all_text_contents()
    expect(page.get_by_label("Contributions")).to_contain_text("price = 9.5%")
    assert page.get_by_label("Contributions").evaluate("box => box.scrollWidth <= box.clientWidth")
    expect(page.locator("#answer .note.warn")).to_contain_text("9.5% is read as 0.095")

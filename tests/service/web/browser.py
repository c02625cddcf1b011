"""Steps that the tests in Chromium share."""

import json

TAG = "<img src=x onerror=alert(1)>"
MARKUP = f"\"'>{TAG}&amp;"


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


def sign_in(page, service, name, address):
    page.goto(f"{service.base_url}{address}")
    page.get_by_label("Token").fill(f" {service.tokens[name]} ")
    follow(page, button(page, "Sign in"))


def sign_out(page):
    """A request that the old page sends while the next one loads is rightly refused, as the session has ended."""
    follow(page, button(page, "Sign out"))
    forgive(page, "401")


def forgive(page, *causes):
    """Forget the browser's reports of failed requests that the test has caused."""
    page.faults[:] = [fault for fault in page.faults if not any(cause in fault for cause in causes)]

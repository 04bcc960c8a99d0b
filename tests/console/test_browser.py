"""The whole job by clicking, in headless Chromium. Set SCREENSHOTS to a folder to keep pictures."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.calibrating import draw, make_bank, random_parameters
from tests.support.service import Service, bearer, ok

MARKUP = "<img src=x onerror=alert(1)>"
BOOKLETS = {"1": "AB", "2": "BC", "3": "CA"}


@pytest.fixture
def service(tmp_path):
    with Service(tmp_path) as running:
        yield running


@pytest.fixture
def page():
    """A page on which any script error, policy violation or alert fails the test."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    troubles = []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser, args=["--disable-quic"])
        page = chromium.new_page(viewport={"width": 1200, "height": 700})
        page.on("pageerror", troubles.append)
        page.on("console", lambda m: "Security Policy" in m.text and troubles.append(m.text))
        page.on("dialog", lambda d: (d.type == "alert" and troubles.append(d.message), d.accept()))
        page.on("request", lambda r: "//127.0.0.1" in r.url or troubles.append(r.url))
        expect.set_options(timeout=30_000)
        yield page
        chromium.close()
    assert not troubles


def write_study(folder):
    """Simulated: 24 items in three blocks, of which the first holds the anchors."""
    rng = np.random.default_rng(8)
    truth = random_parameters(24, rng)
    names = [MARKUP if j == 9 else f"q{j + 1}" for j in range(24)]
    blocks = np.repeat(list("ABC"), 8)
    known = [p if block == "A" else {} for p, block in zip(truth, blocks, strict=True)]
    items = [{"id": n, "block": str(b)} | p for n, b, p in zip(names, blocks, known, strict=True)]
    pl.DataFrame(items).with_columns(scale=pl.lit("prose")).write_excel(folder / "items.xlsx")
    lists = "".join(f"{name},{held[0]},{held[1]}\n" for name, held in BOOKLETS.items())
    (folder / "booklets.csv").write_text("booklet,block 1,block 2\n" + lists)
    booklet = rng.choice(list(BOOKLETS), 900)
    scores = draw(make_bank(truth), rng.normal(0.3, 1, 900), rng).astype(str)
    scores[[[block not in BOOKLETS[b] for block in blocks] for b in booklet]] = ""
    scores[(scores == "0") & (rng.random(scores.shape) < 0.002)] = "9"
    persons = pl.DataFrame({"person": [f"p{i}" for i in range(900)], "booklet": booklet})
    answers = pl.DataFrame(dict(zip(names, scores.T, strict=True)))
    persons.hstack(answers).write_csv(folder / "responses.csv")


def look(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def follow(page, link, heading=None):
    page.get_by_role("link", name=link, exact=True).first.click()
    page.wait_for_load_state()
    look(page, heading or link.lower().replace(" ", "-"))


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def sign_in(page, service):
    page.goto(service.url)
    look(page, "sign-in")
    page.get_by_label("Admin key").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    page.get_by_label("Admin key").fill(service.key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("There is no bank yet")).to_be_visible()
    look(page, "no-banks")


def make_the_bank(page, folder):
    follow(page, "New bank")
    page.get_by_label("Item table").set_input_files(folder / "items.xlsx")
    page.get_by_label("Booklet table").set_input_files(folder / "booklets.csv")
    for field, value in {"id": "workplace", "D": "1"}.items():
        page.locator(f"#file-{field}").fill(value)
    for field, value in {"preset": "ials-prose", "form": "ab", "model": "2pl"}.items():
        page.locator(f"#file-{field}").select_option(value)
    press(page, "Make the bank")
    expect(page.get_by_text("Items without parameters: 16")).to_be_visible()
    look(page, "overview-before")
    follow(page, "Design")
    expect(page.locator("tbody tr").nth(2)).to_have_text("321")
    follow(page, "Calibrations", "no-calibrations")


def upload_and_mend(page, folder):
    follow(page, "Responses", "no-responses")
    page.get_by_label("Response file").set_input_files(folder / "responses.csv")
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"[Rr]ow \d+.*'9'.*omitted"))
    look(page, "faulty-upload")
    page.get_by_label("Omitted").fill("9")
    press(page, "Check only")
    expect(page.get_by_role("status")).to_contain_text("Nothing was stored")
    press(page, "Upload")
    expect(page.get_by_role("heading", name="responses.csv")).to_be_visible()
    expect(page.locator(".facts")).to_contain_text("Persons900Items matched24Booklets3")
    page.get_by_text("More options", exact=True).click()
    look(page, "dataset")


def overrule_and_think_again(page):
    dataset = page.url
    page.get_by_label("Max iterations").fill("1")
    press(page, "Start the calibration")
    follow(page, "Review and publish", "blocked")
    for tick in page.get_by_role("checkbox").all():
        tick.check()
    press(page, "Update the preview")
    publish = page.get_by_role("button", name="Publish")
    expect(publish).to_be_enabled()
    page.get_by_label("Accept not converged").uncheck()
    expect(publish).to_be_disabled()
    page.goto(dataset)


def calibrate_and_publish(page):
    press(page, "Start the calibration")
    expect(page.get_by_text("The calibration has finished")).to_be_visible()
    look(page, "calibration")
    follow(page, "Read the report")
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    page.go_back()
    follow(page, "Review and publish")
    expect(page.get_by_role("heading", name="Parameters of 16 items")).to_be_visible()
    expect(page.get_by_text("The 900 persons of responses.csv")).to_be_visible()
    press(page, "Publish")
    expect(page.get_by_text("Published as version 2")).to_be_visible()
    follow(page, "Items")
    follow(page, MARKUP, "item")
    expect(page.get_by_role("img", name="Chance of each score")).to_be_visible()


def score(page, service, folder):
    follow(page, "Score")
    for answer in page.locator("select[name=answer]").all()[:13]:
        answer.select_option("1")
    press(page, "Score this person")
    sent = {"booklet": "1", "responses": [1] * 13 + [None] * 3}
    expected = ok(service.http.post("/v1/banks/workplace/scores", json=sent))["scores"]["prose"]
    expect(page.get_by_role("status")).to_contain_text(f"{expected['score']:.6f}"[:-4])
    page.get_by_label("Response file").set_input_files(folder / "responses.csv")
    page.get_by_text("How to read the file").click()
    page.get_by_label("Omitted").fill("9")
    with page.expect_download() as saved:
        press(page, "Download the scores")
    assert pl.read_csv(saved.value.path())["prose_score"].count() == 900
    look(page, "scored")


def test_the_whole_job_by_clicking(page, service, tmp_path):
    write_study(tmp_path)
    sign_in(page, service)
    make_the_bank(page, tmp_path)
    upload_and_mend(page, tmp_path)
    overrule_and_think_again(page)
    calibrate_and_publish(page)
    score(page, service, tmp_path)

    follow(page, "Versions")
    press(page, "Roll back to 1")
    expect(page.get_by_text("version 1 is active")).to_be_visible()
    assert ok(service.http.get("/v1/banks/workplace"))["version"] == 1

    follow(page, "Keys")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Role").select_option("score")
    press(page, "Make the key")
    key = bearer(page.locator("#outcome code").inner_text())
    look(page, "new-key")
    sent = {"booklet": "1", "responses": {"q1": 1}}
    assert service.http.post("/v1/banks/workplace/scores", json=sent, headers=key).is_success
    follow(page, "Done", "keys")
    page.get_by_role("row").filter(has_text=MARKUP).get_by_role("button").click()
    expect(page.get_by_text("revoked", exact=True)).to_be_visible()
    assert (
        service.http.post("/v1/banks/workplace/scores", json=sent, headers=key).status_code == 401
    )

    for link in "Audit log", "LMS", "Banks", "workplace":
        follow(page, link)
    press(page, "Sign out")
    expect(page.get_by_label("Admin key")).to_be_visible()
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/v1/banks/{bank}/scores").first).to_be_visible()
    look(page, "api")

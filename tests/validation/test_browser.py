"""The report, in a real browser with no network."""

import os
import shutil

import pytest

import pyirtbridge as irt
from pyirtbridge.validation import Claims
from tests.banks import random_table
from tests.validation.engines import scoring, shifted

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
SCRIPT = "<script>document.title = 'run'</script>"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium is on PATH, so the report is not viewed")
    from playwright.sync_api import sync_playwright

    bank = irt.ItemBank.from_frame(random_table("3PL", 8, 1).assign(item=["<script>", SCRIPT, *"abcdef"]))
    theta = [-1.0, 0.0, 1.0] * 10
    answers = irt.simulate_responses(bank, theta, rng=1).set_axis([rf"$\x$ <b>{k}" for k in range(30)])
    engines = {"<i>catR</i>": scoring(Claims(bounds=(-4, 4)), bounds=(-4, 4)), "faulty": shifted(scoring())}
    report = tmp_path_factory.mktemp("report") / "report.html"
    irt.compare(bank, answers, engines, ["ml", "wle"], theta=theta).to_html(report)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        page = browser.new_page(offline=True, bypass_csp=True)  # the escaping must hold by itself
        page.requested, page.complaints = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(report.as_uri())
        yield page
        browser.close()


def test_it_needs_nothing_but_itself(page):
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]
    assert page.complaints == []
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 4
    assert min(widths) > 500


def test_the_verdict_comes_first_and_the_links_lead_on(page):
    assert "no verified cause, in faulty ML and faulty WLE" in page.inner_text(".verdict.failed .headline")
    assert page.locator(".verdict").bounding_box()["y"] < page.locator("table").first.bounding_box()["y"]
    page.click("nav >> text=Worst cases")
    assert page.inner_text(":target h2") == "Worst cases"


def test_names_are_shown_as_text(page):
    text = page.inner_text("main")
    for name in ("<script>", SCRIPT, "<i>catR</i>", r"$\x$ <b>0"):
        assert name in text
    assert page.locator("script, i, b").count() == 0
    assert page.title() != "run"


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

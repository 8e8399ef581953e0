# ruff: noqa: F811
import shutil

import pytest
from playwright.sync_api import sync_playwright

from plantcast.api import open_model
from plantcast.evaluation.importance import feature_importance
from plantcast.forecaster.context import ForecastContext
from plants import fit
from production import PINNED, RECORDS, as_if_fitted_on, strong, weak, works  # noqa: F401

HOSTILE = "<img src=x onerror=alert(1)>$\\x$ 温度"


def test_the_important_tags_are_the_plants(fitted):
    shifts = feature_importance(fitted[0].model, ForecastContext.of(fitted[0], RECORDS.astype(float)).data)
    assert shifts["level"].idxmax() == "valve"
    assert shifts.at["feed", "purity"] > 10 * shifts.at["pumps", "purity"]


def test_a_challenger_is_shown_beside_the_champion_and_nothing_is_moved(works):
    works.add_champion(weak())
    works.register(strong())
    works.write(RECORDS)
    page = open_model(works.file, model="challenger").report()
    assert "The promotion gate would promote it" in page and "beside that of the champion, version 1" in page
    assert works.champion == 1 and "gate" not in works.tags(2)
    assert "forced: for the test" in open_model(works.file).report()


def test_the_gate_in_a_report_judges_the_records_given_and_not_the_source(works):
    works.add_champion(weak())
    works.register(as_if_fitted_on(900, strong()))
    works.file.with_name("tank.csv").unlink()
    assert "would promote it: on the records since the fit" in open_model(works.file, model=2).report(records=RECORDS)


def test_a_champion_fitted_on_the_test_period_is_shown_on_its_own(works):
    works.add_champion(strong())
    works.register(strong())
    page = open_model(works.file, model=2).report(records=RECORDS[697:700])
    assert "cannot evaluate it yet" in page and "its own test period" in page and "too short" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_in_a_browser_loads_nothing_and_keeps_names_as_text(works, commands):
    records = RECORDS[:500].rename(columns={"valve": HOSTILE})
    works.write(records, controls=[HOSTILE])
    works.add_champion(fit(records, controls=[HOSTILE], **PINNED))
    done = commands.run(works.home, "report", works.file)
    assert (done.returncode, done.stderr) == (0, "")

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, requests, complaints = browser.new_page(viewport={"width": 400, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "dialog", "pageerror"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(address := (works.folder / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [address] and complaints == []
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 400)") == [True] * 4
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert f"relies most on {HOSTILE}" in page.inner_text("#summary")

"""The pages in a real browser."""

import shutil

import pytest

from cstg.drift.comparison import compare_audits
from cstg.report import pages
from cstg.report.comparison import render_comparison
from cstg.report.history import render_history

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PAGES = {
    "report": lambda audits: pages.render(audits("tuned")),
    "odd names": lambda audits: pages.render(audits("odd")),
    "map": lambda audits: pages.render(audits("map")),
    "wide": lambda audits: pages.render(audits("wide")),
    "comparison": lambda audits: render_comparison(compare_audits(audits("plain"), audits("drifted"))),
    "history": lambda audits: render_history([audits(one).summary for one in ("plain", "odd")]),
}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("no Chromium or Chrome on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        yield page


@pytest.mark.parametrize("name", PAGES)
def test_a_page_loads_offline_without_errors_and_fits_a_phone(page, audits, name, tmp_path):
    path = tmp_path / "page.html"
    path.write_text(PAGES[name](audits), "utf-8")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in "console", "pageerror":
        page.on(event, lambda complaint: complaints.append(str(complaint)))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.locator("h1").is_visible()
    for width in 1280, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert requests == [path.as_uri()] and complaints == []


def test_the_whole_answer_is_on_the_first_screen(page, audits):
    page.set_content(pages.render(audits("plain")))
    for part in "#verdict", "#discoveries", "#next":
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] <= 800


def test_the_notebook_view_leaves_its_surroundings_as_they_were(page, audits):
    styles = "[...document.querySelectorAll('#host, #host *')].map(one => {const s = getComputedStyle(one); "
    styles += "return [s.color, s.font, s.margin, s.background]})"
    host = "<div id=host><b>a</b><ul><li><code>b</code></li></ul></div>"
    page.set_content(host)
    before = page.evaluate(styles)
    page.set_content(pages.notebook_view(audits("odd")) + host)
    assert page.evaluate(styles) == before

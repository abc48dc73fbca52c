"""The pages in a real browser."""

import csv
import io
from xml.etree import ElementTree

import pytest

from cstg.drift.comparison import compare_audits
from cstg.report import pages
from cstg.report.comparison import render_comparison
from cstg.report.history import render_history

COLLIDING_TICKS = """[...document.querySelectorAll("figure svg")].flatMap((axis) => {
  const shown = [...axis.querySelectorAll(":scope > text:not(.end, .zone, .name)")]
    .filter((one) => one.style.opacity !== "0");
  const boxes = shown.map((one) => one.getBoundingClientRect());
  return shown.filter((_, k) => k && boxes[k].width && boxes[k].left < boxes[k - 1].right)
    .map((one) => one.textContent);
})"""
PAGES = {
    "report": lambda audits: pages.render(audits("tuned")),
    "odd names": lambda audits: pages.render(audits("odd")),
    "shapes": lambda audits: pages.render(audits("shapes")),
    "format 1": lambda audits: pages.render(audits("format 1")),
    "map": lambda audits: pages.render(audits("map")),
    "wide": lambda audits: pages.render(audits("wide")),
    "comparison": lambda audits: render_comparison(compare_audits(audits("plain"), audits("drifted"))),
    "history": lambda audits: render_history([audits(one).summary for one in ("plain", "odd")]),
}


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
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))")
    assert page.evaluate(COLLIDING_TICKS) == []
    assert requests == [path.as_uri()] and complaints == []


@pytest.mark.parametrize("name", ["plain", "odd"])
@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_screen_answers_the_four_questions(page, audits, name, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(pages.render(audits(name)))
    questions = ["What to measure", "How well it predicts", "What is proved", "Would a new study agree?"]
    box = page.locator("#in-short").bounding_box()
    assert page.locator("#in-short dt").all_text_contents() == questions and box["y"] + box["height"] <= 800
    assert all(page.locator("#in-short dd").all_text_contents())


def names(page):
    return page.locator("#feature-table tbody th").all_text_contents()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_text("utf-8-sig")


def test_any_of_20_000_features_can_be_found_sorted_opened_and_saved(page, audits):
    result = audits("wide")
    page.set_content(pages.render(result))
    assert page.locator("#count").text_content() == "30 of 20,000 shown"
    assert page.locator("#features tr").count() == 31  # which is what keeps it quick
    page.locator("#more").click()
    assert len(names(page)) == 330
    page.get_by_role("button", name="Feature ").click()
    assert names(page)[:12] == [f"x{j}" for j in range(12)]
    page.get_by_role("button", name="Selected in").click()
    shares = [int(one[:-1]) for one in page.locator("#feature-table td:nth-child(4)").all_text_contents()]
    assert shares == sorted(shares, reverse=True) and shares[0] == round(100 * result.Z.mean(0).max())
    table = list(csv.DictReader(io.StringIO(saved(page, page.locator("#save-features")))))
    assert sorted(row["Feature"] for row in table) == sorted(result.features)
    page.locator("#search").fill("X1999")
    assert names(page)[0] == "x1999" and len(names(page)) == 11
    page.locator("#search").fill("x19999")
    page.locator("#feature-table tbody th > *").click()
    share = result.Z[:, 23, 19_999].mean()
    assert f"Share selected at site=s23{share:.2f}" in page.locator("dialog").text_content()


def test_a_feature_opens_and_closes_by_keyboard(page, audits):
    page.set_content(pages.render(audits("shapes")))
    page.locator("nav a", has_text="Every feature").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("x0")
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "x0":
            break
    page.keyboard.press("Enter")
    opened = page.locator("dialog")
    assert opened.locator("polyline").first.is_visible() and "mean gate of x0" in opened.inner_text()
    page.keyboard.press("Escape")
    assert not opened.is_visible() and page.evaluate("document.activeElement.textContent") == "x0"


def test_names_stay_text_in_what_is_saved(page, audits, odd_names):
    result = audits("odd")
    page.set_content(pages.render(result))
    table = list(csv.reader(io.StringIO(saved(page, page.locator("#save-features")))))
    assert sorted(row[0] for row in table[1:]) == sorted(name.replace("=", "'=") for name in odd_names)
    page.locator("#effect-table summary").click()
    table = list(csv.reader(io.StringIO(saved(page, page.locator("#save-effects")))))
    effects = {(one.feature.replace("=", "'="), one.context): one for one in result.summary.inference.effects}
    assert len(table) == len(effects) + 1
    for name, _, context, *figures, _, _ in table[1:]:
        effect = effects[name, context]
        assert list(map(float, figures)) == pytest.approx(
            [effect.estimate, effect.low, effect.high, effect.plain_low, effect.plain_high], rel=0.01
        )
    image = ElementTree.fromstring(saved(page, page.locator("#discoveries .save")))
    assert {shape.tag.partition("}")[2] for shape in image} <= {"text", "line", "circle", "rect"}
    assert set(odd_names[:7]) <= {shape.text for shape in image}
    assert sum(shape.tag.endswith("circle") for shape in image) == page.locator(".forest circle").count() > 0


def test_a_saved_figure_has_its_title_its_axis_and_its_footnote(page, audits):
    page.set_content(pages.render(audits("plain")))
    words = " ".join(ElementTree.fromstring(saved(page, page.locator("#discoveries .save"))).itertext())
    assert all(one in words for one in ("3 discoveries", "drawn as the difference", "q: the lowest false"))
    words = " ".join(ElementTree.fromstring(saved(page, page.locator("#panel .save"))).itertext())
    assert all(one in words for one in ("score against the", "R²", "features"))


def test_no_script_but_the_page_s_own_can_run(page, audits):
    page.set_content(pages.render(audits("plain")).replace("<main>", "<main><script>window.ran = 1</script>"))
    assert page.evaluate("window.ran") is None and page.locator("#search").is_visible()


def test_without_scripts_all_can_be_read_and_no_control_is_dead(browser, audits, tmp_path):
    path = tmp_path / "page.html"
    path.write_text(pages.render(audits("screened")), "utf-8")
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(path.as_uri())
        assert page.locator("button:visible, input:visible").count() == 0
        page.locator("#rest summary").click()
        assert page.locator("#features tbody tr:visible").count() == 40
        page.locator("#rest a").last.click()
        assert "screened out" in page.locator("#rest").inner_text()
        assert "No resample kept it" in page.locator(".spare .feature:visible").inner_text()
        page.emulate_media(media="print")
        assert page.locator("#effect-table table").is_visible()


def test_printing_unfolds_the_page_and_folds_it_again(page, audits):
    page.set_content(pages.render(audits("line")))
    folded = page.locator("details:not([open])").count()
    page.evaluate(
        "addEventListener('beforeprint', () => window.left = document.querySelector('details:not([open])'))"
    )
    page.pdf()
    assert page.evaluate("window.left === null") and page.locator("details:not([open])").count() == folded > 0


def test_long_context_labels_are_whole(page, audits):
    page.set_content(pages.render(audits("long labels")))
    labels = page.locator(".grid thead th:visible")
    assert set(labels.all_text_contents()) == set(audits("long labels").contexts)
    assert labels.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def test_the_notebook_view_leaves_its_surroundings_as_they_were(page, audits):
    styles = "[...document.querySelectorAll('#host, #host *')].map(one => {const s = getComputedStyle(one); "
    styles += "return [s.color, s.font, s.margin, s.background]})"
    host = "<div id=host><b>a</b><ul><li><code>b</code></li></ul></div>"
    page.set_content(host)
    before = page.evaluate(styles)
    page.set_content(pages.notebook_view(audits("odd")) + host)
    assert page.evaluate(styles) == before

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import cstg
from cstg.api import AuditResult
from cstg.report import fonts
from cstg.report.charts import fill, ink
from cstg.report.figures import heatmap_png
from cstg.report.markup import _stretches
from cstg.report.pictures import KINDS

pytestmark = pytest.mark.filterwarnings("error")


def labels(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("odd", kind)
        for kind in KINDS
        if kind not in ("path", "curves", "survival", "treatment", "arms", "selectors")
    ]
    + [("shapes", "curves"), ("shapes", "forest"), ("classes", "forest")]
    + [("tuned", "path"), ("map", "profile"), ("line", "profile"), ("noise", "effects")]
    + [("one feature", "frequency"), ("nothing", "stability"), ("nothing", "selections")],
)
def test_a_plot_is_a_figure_that_a_notebook_can_show(audits, name, kind, caplog):
    before = dict(matplotlib.rcParams)
    figure = AuditResult(audits(name)).plot(kind)
    assert isinstance(figure, Figure)
    assert imread(io.BytesIO(figure._repr_png_())).std() > 0.02
    assert not caplog.records  # such as matplotlib's complaints about fonts
    assert dict(matplotlib.rcParams) == before


def test_the_heat_map_of_a_wide_table_is_a_small_picture(audits):
    png = heatmap_png(audits("wide"))
    assert len(png) < 1_000_000 and max(imread(io.BytesIO(png)).shape) < 2500


def test_the_frequency_plot_shows_the_summary(audits):
    result = audits("plain")
    figure = AuditResult(result).plot()
    contexts = result.summary.contexts
    for text in figure.axes[0].texts:
        k, row = text.get_position()
        assert int(text.get_text()) == pytest.approx(100 * contexts[k].frequency[labels(figure)[row]], abs=1)
    assert len(figure.axes[0].texts) == 16 and labels(figure)[0] == "x0"


def test_effects_keep_their_sign_and_a_size_has_none(audits):
    signed = KINDS["effects"].chart(audits("plain"))
    cells = dict(zip(signed.rows, signed.cells, strict=True))
    assert cells["x1"][0].text[0] == "−" and cells["x1"][0].shade < 0 and cells["x2"][1].text[0] == "+"
    sizes = [cell for row in KINDS["effects"].chart(audits("classes")).cells for cell in row if cell.text]
    assert sizes and all(cell.unsigned and cell.text[0].isdigit() for cell in sizes)


def test_a_map_has_north_up_and_a_line_has_a_series_for_each_level(audits):
    panel = KINDS["profile"].chart(audits("map")).panels[0]
    assert (panel.x.label, panel.y.label) == ("lng", "lat")
    along = KINDS["profile"].chart(audits("line"))
    a, b = next(panel for panel in along.panels if panel.title == "x1").lines
    assert list(along.legend) == ["site=a", "site=b"]
    assert min(point.y for point in a) > 0.5 > max(point.y for point in b)


def test_a_wrong_or_absent_kind_says_what_to_do(audits):
    with pytest.raises(cstg.InputError, match="'heatmap'.*frequency, gates, profile"):
        AuditResult(audits("plain")).plot("heatmap")
    with pytest.raises(cstg.InputError, match="continuous context"):
        AuditResult(audits("plain")).plot("profile")


def test_without_a_font_for_them_letters_become_codes(audits, monkeypatch):
    monkeypatch.setattr(fonts, "_families", list)
    figure = AuditResult(audits("odd")).plot("gates")
    assert {"\\u8840\\u538b", "$x$", "<b>"} <= set(labels(figure))
    figure.savefig(io.BytesIO())


def test_drawing_needs_no_pyplot():
    code = "import sys, cstg.report.figures; assert not {'matplotlib.pyplot', 'torch'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_text_is_legible_on_every_shade():
    def luminance(colour):
        rgb = np.array(matplotlib.colors.to_rgb(colour))
        return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) @ [
            0.2126,
            0.7152,
            0.0722,
        ]

    for unsigned in False, True:
        for shade in np.linspace(-1, 1, 201):
            dark, light = sorted(luminance(paint(shade, unsigned)) + 0.05 for paint in (fill, ink))
            assert light / dark >= 4.5, shade  # the usual accessibility threshold


def test_a_strip_covers_the_selected_resamples():
    assert _stretches(np.array([1, 1, 0, 0, 1], bool)) == "M0 1H2M4 1H5"
    assert _stretches(np.zeros(3, bool)) == ""

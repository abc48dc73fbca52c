import copy
import re
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg.api import AuditResult
from cstg.messages.findings import Finding
from cstg.messages.phrases import printable
from cstg.pipeline.verdict import with_verdict
from cstg.report import pages, story, text
from cstg.report.effect_charts import _standardised, forest
from cstg.report.feature_charts import frequency_map
from cstg.report.feature_table import FeatureTable
from cstg.report.history import render_history
from cstg.report.text import amount, percent, places, short
from cstg.results.summary import Summary


def warning(code):
    return [Finding(code, "warning", "Look at this.")]


def test_every_audit_gives_one_small_offline_page_that_leads_with_its_verdict(result, parse):
    html = pages.render(result)
    page = parse(html)
    assert len(html.encode()) < 5_000_000
    assert page.scripts == 1 and not page.tags & {"img", "iframe", "object"}
    ids = {value for name, value in page.attributes if name == "id"}
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links <= {"data:,", *(f"#{one}" for one in ids)}
    assert page["verdict"].startswith(result.summary.verdict.capitalize())
    assert all(reason in page["verdict"] for reason in result.summary.reasons)
    assert all(one.code in page[None] for one in result.summary.findings)
    assert len(page["next"]) > len("What to do next")
    assert not re.search(
        r"\b(nan|inf|None(?!\.| was))\b", page[None] + str(page.attributes).replace("None)", "")
    )
    if result.summary.checks.skill != "pass" or result.summary.doubts:
        assert "Report the signature" not in page["next"] and 'card confirmed" id="signature"' not in html


def without_discoveries(result):
    """As the first release stored it."""
    later = dict.fromkeys(["discoveries", "inference", "signature", "replication", "panel"])
    return replace(result, summary=result.summary.replace(**later), panel=None)


def test_the_page_tells_the_story_that_the_terminal_tells(result, parse):
    summary, page = result.summary, parse(pages.render(result))
    if summary.discoveries is None:
        assert "discover" not in page[None].lower()
        return
    told = [story.heading(summary), *story.sentences(summary)]
    told += [
        part for row in story.rows(summary)[:60] for part in (row.features, row.effect, row.q, row.stability)
    ]
    assert [one for one in told if one not in page["discoveries"]] == []
    differing = any(one.differs for one in summary.discoveries)
    assert ("differs by context" in page[None]) == differing
    assert "Not to be trusted" not in page[None] and "Mostly selected in" not in page[None]
    if summary.discoveries and not summary.doubts:
        assert not re.search("Do not publish|confirms no feature|not which of them|as leads", page[None])


def test_a_pass_leads_with_the_planted_features_and_their_effects(audits, parse):
    result = audits("plain")
    page = parse(pages.render(result))
    assert "A signature of 3 features predicts “y”" in page["verdict"] and "cstg validate" in page["next"]
    assert "better than site alone" in page["verdict"] and "3 discoveries" in page["discoveries"]
    assert re.search(r"x0 all ↑ (1\.\d|0\.9\d) per SD yes", page["signature"])
    assert re.search(r"x1 site=a ↓ −(1\.\d|0\.[89]\d) per SD yes", page["signature"])
    assert re.search(r"The effect of x[12], x[12] differs by site\.", page["differences"])
    assert "x1 per unit site=a −" in page["effect-table"]
    marks = {tree.row.features: tree.marks for tree in forest(result.summary).trees}
    assert [marks[name][0].value for name in ("x0", "x1", "x2")] == pytest.approx([1, -1, 1], abs=0.15)


def test_the_forest_plot_does_not_depend_on_a_feature_s_unit(audits):
    effect = audits("plain").summary.inference.effects[0]
    for measure, values, drawn in [
        ("difference", (0.02, 0.01, 0.03, 2), [2, 1, 3]),
        ("odds_ratio", (4**0.01, 2**0.01, 8**0.01, 4), [4, 2, 8]),
    ]:
        fields = dict(zip(("estimate", "low", "high", "per_sd"), values, strict=True))
        mark = _standardised(effect.replace(measure=measure, **fields))
        assert [mark.value, *mark.ends] == pytest.approx(drawn)
    assert mark.text.startswith("1.0140 (1.0070 to 1.0210)")


def test_a_curve_gets_a_picture_and_near_copies_get_a_row_together(audits, parse):
    result = audits("shapes")
    page = parse(pages.render(result))
    [bent] = [tree for tree in forest(result.summary).trees if tree.row.features == "x0"]
    assert len(bent.marks) == 2 and all(mark.ends[0] > 0.5 for mark in bent.marks)
    assert "x0 per unit" not in page["effect-table"] and "kind q against p" in page["effect-table"]
    assert "Near copies, with their correlations: x2 (1.00)" in page["feature-1"]
    assert "any of these 100 100" in page["feature-1"] and "x2 in a discovered group" in page["features"]
    assert {"x1 or x2", "x2 or x1"} & set(frequency_map(result).rows)


def test_a_rate_that_is_not_assured_is_said_beside_the_rate(audits, parse, edited):
    findings = [Finding("discovery_limit", "info", "Too many terms.")]
    page = parse(pages.render(edited(audits("plain"), findings=findings)))
    assert "Too many terms." in page["discoveries"] and "that rate is not assured" in page[None]


def test_screened_out_is_not_never_selected(audits):
    statuses = Counter(row.status for row in FeatureTable(audits("screened")).rows)
    assert statuses["screened out"] >= 40 - 4 * 6 and statuses["never selected"] > 0
    assert "screened out" not in {row.status for row in FeatureTable(audits("noise")).rows}


def test_a_first_release_run_lists_its_features_with_their_contexts_and_directions(audits, parse):
    html = pages.render(without_discoveries(audits("plain")))
    page = parse(html)
    assert "higher x0 goes with higher y" in page["everywhere"] and "x1" not in page["everywhere"]
    assert re.search(r"x1 differs by context in site=a .* higher x1 goes with lower y", page["somewhere"])
    assert "x2 differs by context in site=b" in page["somewhere"]
    assert "card confirmed" in html and "unconfirmed" not in page["lists"]


def test_stable_in_some_contexts_is_not_called_a_difference(audits, parse, edited):
    plain = without_discoveries(audits("plain"))
    page = parse(pages.render(edited(plain, features=plain.summary.features.replace(context_dependent=[]))))
    assert "x1 (no difference between contexts shown)" in page["somewhere"]
    assert "differs by context" not in page[None]
    assert "Say that" not in page["next"]


@pytest.mark.parametrize("code", ["target_leak", "target_proxy"])
def test_a_suspected_leak_rules_out_a_pass_wherever_it_is_shown(audits, parse, edited, code):
    result = edited(audits("plain"), findings=warning(code))
    result = replace(result, summary=with_verdict(result.summary))
    page = parse(pages.render(result))
    assert page["verdict"].startswith("Inconclusive") and "Look at this." in page["verdict"]
    assert all("unconfirmed" in page[part] for part in ("signature", "discoveries", "everywhere"))
    assert "unconfirmed" in pages.notebook_view(result) and "unconfirmed" in text.stable_heading(
        result.summary
    )
    assert "Inconclusive" in render_history([result.summary])


def test_a_warning_about_something_else_is_shown_and_leaves_the_lists_standing(audits, parse, edited):
    page = parse(pages.render(edited(audits("plain"), findings=warning("no_final_model"))))
    assert "Look at this." in page["verdict"] and "unconfirmed" not in page["lists"]


@pytest.mark.parametrize(
    ("name", "headline", "step"),
    [
        ("noise", "The skill fell short", "More resamples will not help"),
        ("nothing", "No feature was selected", "Lower --threshold"),
        ("leak", "to give “y” away", "--drop"),
        ("one feature", "The stability fell short", "Add candidates"),
        ("line", "The stability fell short", "--resamples"),
    ],
)
def test_a_miss_says_why_and_what_to_do(audits, parse, name, headline, step):
    page = parse(pages.render(audits(name)))
    assert headline in page["verdict"]
    assert step in page["next"]


def test_a_context_with_few_rows_gets_no_claim(audits, parse):
    page = parse(pages.render(audits("small context")))
    assert "Stable everywhere" not in page[None] and "but the 1 with too few" in page["everywhere"]
    assert "site=tiny" not in page["lists"]
    assert "site=tiny †" in page[None] and "site=tiny 12 too few rows to say" in page[None]


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("plain", ["Sristi", "fixed in advance: penalty λ = 0.03", "40 bootstrap"], ["Yamada", "Tuning,"]),
        (
            "plain",
            ["rate of 10%, which gave 3", "Weinstein A", "Bonferroni", "each fold"],
            ["logarithm", "bands"],
        ),
        ("format 1", ["Nogueira S"], ["spike", "Weinstein"]),
        ("tuned", ["2-fold cross-validation", "fixed in advance: 100 training steps."], ["anew"]),
        ("one feature", ["Yamada", "was undefined"], ["Sristi", "López", "context"]),
        ("reread", ["exceeded 0.3 (a threshold set after fitting)", "with gates above 0.5"], []),
        ("noise", ["SelectKBest", "the audit failed", "gave none"], ["gate", "λ", "Weinstein"]),
        ("classes", ["logistic", "stratified by class", "accuracy"], ["Sristi"]),
        ("halves", ["4 pairs of complementary halves of whole groups", "anew", "2 shuffled"], ["λ"]),
    ],
)
def test_the_methods_paragraph_is_true_to_the_run(audits, name, said, unsaid):
    text = pages.render(audits(name)).partition('id="methods"')[2].partition("Data digest")[0]
    assert [one for one in said if one not in text] == []
    assert [one for one in unsaid if one in text] == []


def test_names_stay_text(audits, parse, odd_names):
    result = audits("odd")
    for html in pages.render(result), pages.notebook_view(result), render_history([result.summary]):
        page = parse(html)
        assert page.scripts <= 1 and not page.tags & {"i", "u"}
        assert [name for name in [*odd_names[:7], "<u>$y$"] if name not in page[None]] == []


def renamed(value, old, new):
    if isinstance(value, dict):
        return {renamed(key, old, new): renamed(one, old, new) for key, one in value.items()}
    if isinstance(value, list):
        return [renamed(one, old, new) for one in value]
    return value.replace(old, new) if isinstance(value, str) else value


@settings(max_examples=25)
@given(st.text(st.sampled_from("<>\"'&`{}%/ \n\0\u202e\ud800") | st.characters(), min_size=1, max_size=20))
def test_no_name_changes_the_structure_of_a_page(audits, parse, name):
    plain = audits("plain")
    summary = Summary.model_validate(
        renamed(renamed(plain.summary.as_dict(), "x1", f"({name})"), "site", f"[{name}]")
    )
    html, usual = pages.render(replace(plain, summary=summary)), pages.render(plain)
    page = parse(html.encode().decode())
    assert re.findall(r"<\w+", html) == re.findall(r"<\w+", usual)
    assert [key for key, _ in page.attributes] == [key for key, _ in parse(usual).attributes]
    assert " ".join(printable(f"({name})").split()) in page["somewhere"]


def test_a_wide_table_says_what_it_leaves_out(audits, parse):
    page = parse(pages.render(audits("wide")))
    assert "30 of 20,000 features" in page[None] and "The other 19,702 are in summary.json" in page[None]
    assert all(f" x{j} " in page["features"] for j in (0, 777, 19_999))
    assert all(f"site=s{k}" in page[None] for k in range(24))


def test_the_notebook_view_is_a_small_fragment_without_a_style_sheet(result, parse):
    html = AuditResult(result)._repr_html_()
    assert not parse(html).tags & {"html", "body", "style", "script", "link"}
    assert len(html) < 20_000 and result.summary.verdict.capitalize() in html


def test_rendering_leaves_the_summary_alone(audits):
    result = audits("halves")
    before = copy.deepcopy(result.summary)
    assert pages.render(result) == pages.render(result)
    assert result.summary == before


def test_only_neighbours_along_a_context_become_a_range():
    contexts = [SimpleNamespace(label=f"age={age}", values={"age": age}) for age in (50, 20, 30, 40, 60)]
    summary = SimpleNamespace(contexts=contexts, data=SimpleNamespace(continuous_context=["age"]))
    assert places(summary, ["age=20", "age=30", "age=50", "age=60"]) == "age=20 to 30; age=50 to 60"
    assert places(summary, ["age=20", "age=40", "age=60"], most=2) == "3 of 5 contexts"


def test_numbers_and_names_for_reading():
    assert [percent(one) for one in (0, 0.004, 0.29, 0.799, 1)] == ["0%", "<1%", "29%", "79%", "100%"]
    assert [amount(one) for one in (-0.0, 0.2, -12345, 9.96, 3e-9)] == [
        "0",
        "0.20",
        "−12,000",
        "10",
        "3.0e−09",
    ]
    assert short("a" * 90 + "1") != short("a" * 90 + "2") and len(short("a" * 90)) == 40


def test_another_threshold_is_a_view_and_not_a_result(audits, parse):
    page = parse(pages.render(audits("reread")))
    assert "Act on the run's own report" in page["next"] and "keep the original one" in page[None]

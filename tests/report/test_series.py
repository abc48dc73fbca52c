"""The pages of several audits: a comparison and a history."""

from cstg.drift.comparison import compare_audits, sentences
from cstg.report import pages
from cstg.report.comparison import render_comparison
from cstg.report.history import effect_history, episodes, feature_history, render_history, trend
from cstg.results.comparison import Drift


def test_a_comparison_names_what_came_and_went(audits, parse):
    page = parse(render_comparison(compare_audits(audits("plain"), audits("drifted"))))
    text = page[None]
    assert page["audits"].startswith("Earlier: ") and "Later: " in page["audits"] and "Went (" not in text
    assert "x5 site=a came 0% 100%" in text and "x1 site=a went 100% 0%" in text
    assert "x1 effect lost site=a" in text and "Only later (1) x5 new effect" in text
    assert "Entered (1) x5 new effect Left (1) x1 effect lost" in page["signature"]
    assert "x1, before" in text and "x1, now" in text
    assert "site=a x0 x1 x5" in text  # in both, only before, only after


def test_a_comparison_without_drift_lists_no_change(result, parse):
    page = parse(render_comparison(compare_audits(result, result)))
    assert page["verdict"].startswith("No drift") and "What changed" not in page[None]
    assert ("not confirmed" in page["verdict"]) == (result.summary.verdict != "pass")
    assert page.scripts == 1


def test_a_history_follows_features_through_dated_audits(audits, parse, edited):
    plain, drifted = audits("plain"), audits("drifted")
    comparison = compare_audits(plain, drifted)
    later = edited(
        drifted, drift=Drift(**dict(comparison), baseline="first", sentences=sentences(comparison))
    )
    summaries = [
        one.summary.replace(run=one.summary.run.replace(started=f"2026-03-0{day}T23:30:00-02:00"))
        for day, one in enumerate([plain, audits("nothing"), later], 1)
    ]
    page = parse(render_history(summaries))
    assert "2026-03-04 01:30 UTC" in page[None] and "x1 has lost its effect in site=a" in page["drift"]
    assert "3 2026-03-04 01:30 UTC x5 x1" in page["signature"]
    assert "x1 effect lost audit 3 2026-03-04 01:30 UTC site=a" in page["episodes"]
    assert "x1 has lost its effect in site=a" in parse(pages.render(later))["drift"]
    grid = feature_history(summaries, 1, "site=a")
    stable = {name: [cell.stable for cell in row] for name, row in zip(grid.rows, grid.cells, strict=True)}
    assert stable["x1"] == [True, False, False] and stable["x5"] == [False, False, True]
    (line,) = trend(summaries, 1).panels[0].lines
    assert [(point.x, point.chosen) for point in line] == [(1, False), (3, True)]


def test_a_history_says_since_when_a_change_has_raised_its_alarm(audits):
    plain, drifted = audits("plain"), audits("drifted")
    comparison = compare_audits(plain, drifted)
    later = drifted.summary.replace(drift=Drift(**dict(comparison), baseline="first", sentences=[]))
    found = episodes([plain.summary, later, later, plain.summary, later])
    assert [(one.first, one.last) for one in found if one.feature == "x1"] == [(5, 5), (2, 3)]
    grid = effect_history([plain.summary, later], 1)
    before, after = grid.cells[grid.rows.index("x1")]
    assert before.shade < -0.2 and not before.stable and after.text == "effect lost" and after.stable


def test_a_history_takes_any_audit_after_one_of_another_table(audits, result, parse):
    page = parse(render_history([audits("plain").summary, result.summary]))
    assert page["verdict"].startswith(result.summary.verdict.capitalize())


def test_a_history_can_be_empty_or_long(audits, parse):
    assert "No audit has finished" in render_history([])
    html = render_history([audits("wide").summary] * 1000)
    assert len(html.encode()) < 5_000_000 and "1,000 audits" in html

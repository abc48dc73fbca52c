"""An audit in a screenful."""

from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

from cstg.cli import console
from cstg.messages.phrases import level
from cstg.messages.secrets import link
from cstg.report import selectors, signature, story, text, treatment

if TYPE_CHECKING:
    from cstg.reproducibility.records import ContextSummary, StabilityRecord
    from cstg.results.audit import Audit
    from cstg.results.comparison import ComparisonSummary
    from cstg.results.summary import Summary

_MOST_FEATURES, _MOST_DISCOVERIES = 25, 20
_COLOURS = {"pass": "bold green", "fail": "bold red"}


def show_audit(summary: "Summary", truth: Mapping[str, list[str]] | None = None) -> None:
    data = summary.data
    if summary.treatment:
        _show_treatment(summary)
    show_verdict(summary.verdict, summary.reasons)
    if not data.features:
        return console.show_list("Warnings", text.warnings_of(summary), "bold yellow")
    _show_signature(summary)
    _show_discoveries(summary)
    if forecast := signature.forecast_sentences(summary):
        console.show()
        console.show(" ".join(forecast), "bold")
    console.show_pairs(
        [
            *stability_pairs(summary.stability),
            ("Single fits", text.held_out(summary.prediction)),
            ("Data", f"{data.rows:,} rows, {len(data.features):,} features, {data.task}"),
            *text.design_pairs(data),
            ("Resamples", text.resamples_used(summary.resamples)),
        ]
    )
    header = [
        "Context",
        "Stability",
        text.stable_heading(summary),
        *(["Planted", "Found"] if truth else []),
    ]
    rows = [_context_row(context, truth) for context in summary.contexts]
    if rows[1:] and all(row[1:] == rows[0][1:] for row in rows):
        rows = [[f"each of {len(rows)}", *rows[0][1:]]]
    console.show_table(header, rows)
    if summary.tuning.pooled:
        console.show("The fits pulled the contexts towards one list. --no-pooled frees them.")
    if selectors.compared(summary):
        console.show()
        console.show(selectors.HEADING, "bold")
        console.show_table(*selectors.table(summary))
        console.show_items(selectors.sentences(summary), 24)
    if drift := summary.drift:
        show_drift(drift, drift.sentences)
    console.show_list("Warnings", text.warnings_of(summary), "bold yellow")


def show_verdict(verdict: str, reasons: list[str]) -> None:
    console.show()
    console.show(f"Verdict: {verdict}", _COLOURS.get(verdict, "bold yellow"))
    for reason in reasons:
        console.show(f"  - {reason}")


def _show_treatment(summary: "Summary") -> None:
    console.show()
    console.show(treatment.heading(summary))
    for headline in treatment.headlines(summary):
        console.show(headline, "bold")
    console.show_table(*treatment.table(summary))
    console.show_items(treatment.sentences(summary), 16)


def _show_signature(summary: "Summary") -> None:
    console.show()
    console.show(signature.heading(summary), "bold")
    header, rows = signature.table(summary)
    if rows:
        console.show_table(header, rows[:_MOST_FEATURES])
    if len(rows) > _MOST_FEATURES:
        console.show(f"and {len(rows) - _MOST_FEATURES:,} more in the report")
    console.show_items(signature.score_sentences(summary), 3)


def _show_discoveries(summary: "Summary") -> None:
    console.show()
    console.show(story.heading(summary), "bold")
    if rows := story.rows(summary):
        console.show_table(story.header(summary), [astuple(row) for row in rows[:_MOST_DISCOVERIES]])
    if len(rows) > _MOST_DISCOVERIES:
        console.show(f"and {len(rows) - _MOST_DISCOVERIES:,} more in the report")
    console.show_items(story.sentences(summary), 8)


def stability_pairs(stability: "StabilityRecord") -> list[tuple[str, str]]:
    if stability.estimate is None:
        return [("Stability", f"undefined. {stability.reason or ''}".rstrip())]
    interval = f"{level(stability.alpha)} guarded interval {text.span(stability.interval)}"
    others = f"conformal {text.span(stability.conformal)}, asymptotic {text.span(stability.asymptotic)}"
    return [("Stability", f"{text.score(stability.estimate)}, {interval}"), ("", f"({others})")]


def show_drift(comparison: "ComparisonSummary", sentences: list[str]) -> None:
    tone = "fail" if comparison.drifted else "inconclusive" if comparison.conclusive is False else "pass"
    console.show()
    console.show(sentences[0], _COLOURS.get(tone, "bold yellow"))
    console.show_items(sentences[1:], 24)


def show_places(result: "Audit") -> None:
    assert result.folder is not None
    places = [("Results", near(result.url or result.folder))]
    for name, page in (("Report", "report.html"), ("Comparison", "comparison.html")):
        if (result.folder / page).exists():
            places.append((name, near(f"{result.address}/{page}")))
    console.show_pairs(places)


def near(place: Path | str) -> str:
    """A path as seen from the working directory, or a URL without its credentials."""
    if "://" in str(place):
        return link(str(place))
    path = Path(place)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _context_row(context: "ContextSummary", truth: Mapping[str, list[str]] | None) -> list[str]:
    row = [context.label, text.measured(context.stability), text.stable_in(context)]
    if not truth:
        return row
    planted, found = truth.get(context.label, []), set(context.selected)
    hits, extra = len(found.intersection(planted)), len(found.difference(planted))
    return [*row, text.some(planted, 12) or "none", f"{hits} of {len(planted)}, {extra or 'none'} false"]

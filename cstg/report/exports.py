"""An audit as Markdown, for a pull request, Prefect and MLflow, and as JUnit XML."""

import re
from collections.abc import Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from cstg.messages.phrases import level, printable
from cstg.report import selectors, signature, story, text, treatment
from cstg.results.checks import Check

if TYPE_CHECKING:
    from cstg.results.summary import Summary

# A comment on a pull request holds 65,536 characters.
_MOST_LINES = 24
_LONGEST_TEXT = 600


def escaped(words: str) -> str:
    """Text that Markdown shows as it is: no markup, no maths, and nobody is notified by an @name."""
    words = printable(words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}…")
    words = re.sub(r"[\\`*\[\]|#$~]|(?<![^\W_])_|_(?![^\W_])|^[-+]", r"\\\g<0>", words)
    return words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@\u200b")


def markdown(summary: "Summary") -> str:
    drift = summary.drift
    headline = summary.verdict + (", drifted" if drift and drift.drifted else "")
    lines = [
        f"## {escaped(summary.run.name)}",
        "",
        *_treatment(summary),
        f"**Verdict: {headline}**",
        *_bullets(summary.reasons),
    ]
    if summary.data.features:
        lines += _selection(summary)
    if drift:
        lines += ["", "### Against the baseline", *_bullets(drift.sentences)]
    if warnings := text.warnings_of(summary):
        lines += ["", "### Warnings", *_bullets(warnings)]
    return "\n".join(lines) + "\n"


def _selection(summary: "Summary") -> list[str]:
    stability = summary.stability
    lines = [
        *_signature(summary),
        *_discoveries(summary),
        *_bullets(signature.forecast_sentences(summary)),
        "",
        f"| Stability ({level(stability.alpha)} interval) | Score of single fits | Rows | Resamples |",
        "|---|---|---|---|",
        f"| {text.measured(stability)} | {text.held_out(summary.prediction)} "
        f"| {summary.data.rows:,} | {text.resamples_used(summary.resamples)} |",
        "",
        f"| Context | Stability | {text.stable_heading(summary)} |",
        "|---|---|---|",
    ]
    for context in summary.contexts[:_MOST_LINES]:
        label, names = escaped(context.label), escaped(text.stable_in(context))
        lines.append(f"| {label} | {text.measured(context.stability)} | {names} |")
    if (more := len(summary.contexts) - _MOST_LINES) > 0:
        lines.append(f"| and {more} more | | |")
    if selectors.compared(summary):
        lines += ["", f"### {selectors.HEADING}", "", *_table(*selectors.table(summary))]
        lines += _bullets(selectors.sentences(summary))
    return lines


def _treatment(summary: "Summary") -> list[str]:
    if not summary.treatment:
        return []
    header, rows = treatment.table(summary)
    lines = [f"### {escaped(treatment.heading(summary))}", ""]
    lines += [line for headline in treatment.headlines(summary) for line in (f"**{escaped(headline)}**", "")]
    lines += _table(header, rows)
    return [*lines, *_bullets(treatment.sentences(summary)), ""]


def _signature(summary: "Summary") -> list[str]:
    lines, (header, rows) = ["", f"### {escaped(signature.heading(summary))}"], signature.table(summary)
    if rows:
        lines += ["", *_table(header, rows)]
    return lines + _bullets(signature.score_sentences(summary))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    more = [[f"and {len(rows) - _MOST_LINES:,} more", *[""] * (len(header) - 1)]] * (len(rows) > _MOST_LINES)
    cells = [list(map(escaped, row)) for row in (header, *rows[:_MOST_LINES], *more)]
    return [f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(header), *cells[1:])]


def _discoveries(summary: "Summary") -> list[str]:
    lines, rows = ["", f"### {story.heading(summary)}"], story.rows(summary)
    if rows:
        lines += ["", *_table(story.header(summary), list(map(astuple, rows)))]
    return lines + _bullets(story.sentences(summary))


def markdown_of_error(message: str) -> str:
    return f"## The audit did not finish\n\n{escaped(message)}\n"


def _bullets(items: Sequence[str]) -> list[str]:
    more = [f"- and {len(items) - _MOST_LINES:,} more"] if len(items) > _MOST_LINES else []
    return ["", *(f"- {escaped(item)}" for item in items[:_MOST_LINES]), *more]


def junit(checks: Sequence[Check], error: str | None = None) -> str:
    """A test case for each check. A "failure" goes with exit code 1, and an "error" with 2 or 3."""
    cases = [
        (check.name, None if check.passed else "failure" if check.required else "skipped", check.message)
        for check in checks
    ]
    if error:
        cases.append(("audit", "error", error))
    marks = [mark for _, mark, _ in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {"name": "cstg", "tests": str(len(cases))} | {k: str(marks.count(v)) for k, v in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for name, mark, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname="cstg", name=name)
        if mark:
            ElementTree.SubElement(case, mark, message=printable(message))
        ElementTree.SubElement(case, "system-out").text = printable(message)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"

"""Phrases that the terminal, Markdown and MLflow share."""

from collections.abc import Mapping, Sequence
from typing import Any

from cstg.messages.findings import qualified_verdict
from cstg.messages.phrases import first_few, metric


def number(value: float | None, digits: int = 2) -> str:
    return "undefined" if value is None else f"{round(value, digits) + 0:.{digits}f}"


def span(ends: Sequence[float | None] | None) -> str:
    return "undefined" if not ends or None in ends else f"{number(ends[0])} to {number(ends[1])}"


def estimate(stability: Mapping[str, Any]) -> str:
    """Such as "0.82 (0.74 to 0.88)"."""
    if stability["estimate"] is None:
        return "undefined"
    return f"{number(stability['estimate'])} ({span(stability['interval'])})"


def score(prediction: Mapping[str, Any]) -> str:
    held_out, baseline = number(prediction["held_out"], 3), number(prediction["baseline"], 3)
    return f"{metric(prediction)} {held_out}, against {baseline} without the features"


def resamples(summary: Mapping[str, Any]) -> str:
    counts = summary["resamples"]
    return f"{counts['used']} used" + (f", {counts['failed']} failed" if counts["failed"] else "")


def listing(names: Sequence[str], limit: int = 12) -> str:
    return first_few(names, limit) if names else "none"


def stable_in(context: Mapping[str, Any]) -> str:
    return listing(context["selected"]) if context["reliable"] else "(too few rows to say)"


def stable_heading(summary: Mapping[str, Any]) -> str:
    return "Stable features" + ("" if qualified_verdict(summary) == "pass" else ", unconfirmed")


def warnings_of(summary: Mapping[str, Any]) -> list[str]:
    """The findings that deserve attention, unless the verdict's reasons have said the same."""
    serious = [finding["message"] for finding in summary["findings"] if finding["severity"] != "info"]
    return [message for message in serious if not any(message in reason for reason in summary["reasons"])]

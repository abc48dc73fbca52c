"""Coded remarks about an audit."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

Severity = Literal["info", "warning", "error"]

# These warnings only narrow what an audit covers. Any other, also a new one, puts its lists in doubt.
_NARROWING = {
    "constant_context",
    "context_levels_pooled",
    "context_vanished",
    "contexts_not_covered",
    "duplicate_names",
    "failed_fits",
    "few_rows_for_claims",
    "no_final_model",
    "small_context",
}


@dataclass(frozen=True)
class Finding:
    """One remark. Codes are stable, so programs may match on them. An "error" rules out a pass."""

    code: str
    severity: Severity
    message: str

    def as_dict(self) -> dict[str, str]:
        return asdict(self)


def doubts(summary: Mapping[str, Any]) -> list[dict[str, str]]:
    """The findings that make even a pass provisional."""
    return [one for one in summary["findings"] if one["severity"] != "info" and one["code"] not in _NARROWING]


def qualified_verdict(summary: Mapping[str, Any]) -> str:
    """The verdict as a reader is told it."""
    return "pass, with warnings" if summary["verdict"] == "pass" and doubts(summary) else summary["verdict"]

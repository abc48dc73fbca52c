"""Coded remarks about an audit."""

import operator
from dataclasses import dataclass, field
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
    "order_ignored",
    "small_context",
    "treatment_overlap",
}
# These put the resampled fits in doubt, and leave the discoveries standing.
ABOUT_THE_FITS = {"leaky_gates", "not_converged", "target_clipped", "threshold_moved", "undecided_gates"}


@dataclass(frozen=True)
class Finding:
    """One remark. Codes are stable, so programs may match on them. An "error" rules out a pass.

    `columns` are the features that it is about. Without any, it is about the whole table.
    """

    code: str
    severity: Severity
    message: str
    columns: tuple[str, ...] = field(default=(), metadata={"exclude_if": operator.not_})

    @property
    def casts_doubt(self) -> bool:
        """Whether it makes even a pass provisional."""
        return self.severity != "info" and self.code not in _NARROWING

    def as_dict(self) -> dict[str, Any]:
        values = {"code": self.code, "severity": self.severity, "message": self.message}
        return values | ({"columns": list(self.columns)} if self.columns else {})

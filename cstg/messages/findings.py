"""Coded remarks about an audit."""

import operator
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["info", "warning", "error"]

# As warnings, these say that the answer as a whole may be wrong. Any other bears on its `columns` at most.
LEAKS = {"target_leak", "target_proxy"}


@dataclass(frozen=True)
class Finding:
    """One remark. Codes are stable, so programs may match on them.

    `columns` are the features that it is about. Without any, it is about the whole table.
    """

    code: str
    severity: Severity
    message: str
    columns: tuple[str, ...] = field(default=(), metadata={"exclude_if": operator.not_})

    @property
    def rules_out_a_pass(self) -> bool:
        return self.severity == "error" or (self.severity == "warning" and self.code in LEAKS)

    def bears_on(self, features: Collection[str]) -> bool:
        """Whether it puts a claim on these `features` in doubt."""
        is_about_them = self.severity == "warning" and not set(self.columns).isdisjoint(features)
        return self.rules_out_a_pass or is_about_them

    def as_dict(self) -> dict[str, Any]:
        values = {"code": self.code, "severity": self.severity, "message": self.message}
        return values | ({"columns": list(self.columns)} if self.columns else {})

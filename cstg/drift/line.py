"""A line of audits: each is compared with the last that did not drift, and with the first.

A change in small steps never shows from one audit to the next, but it adds up against the first.
"""

from dataclasses import dataclass, fields
from typing import Self

from cstg.results.audit import Audit
from cstg.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LineEnd(Audit):
    """The last audit of a line, as a baseline. `start` is the first, and may be the same one."""

    start: Audit

    @classmethod
    def of(cls, last: Audit, start: Audit) -> Self:
        return cls(**{field.name: getattr(last, field.name) for field in fields(Audit)}, start=start)


def is_accepted(summary: Summary, new_normal: str | None) -> bool:
    """Whether the setting `new_normal` names this audit."""
    return new_normal is not None and summary.run.id.startswith(new_normal)


def starts_a_line(summary: Summary, new_normal: str | None) -> bool:
    """Whether the audit is accepted, or no earlier line leads up to it."""
    drift = summary.drift
    return drift is None or is_accepted(summary, new_normal) or (drift.drifted and not drift.line_start)

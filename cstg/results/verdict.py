"""The verdict of an audit, as its readers are told it."""

from collections.abc import Collection
from typing import Literal

from cstg.messages.findings import Finding
from cstg.record import Record

Verdict = Literal["pass", "fail", "inconclusive"]


class Checks(Record):
    stability: Verdict
    skill: Verdict


class Judged(Record):
    verdict: Verdict
    findings: list[Finding]

    @property
    def doubts(self) -> list[Finding]:
        """The findings that put the whole answer in doubt."""
        return [finding for finding in self.findings if finding.rules_out_a_pass]

    def is_in_doubt(self, features: Collection[str]) -> bool:
        """Whether a finding bears on a claim about these `features`."""
        return any(finding.bears_on(features) for finding in self.findings)

    def has_finding(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

"""The verdict of an audit, as its readers are told it."""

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
        """The findings that make even a pass provisional."""
        return [finding for finding in self.findings if finding.casts_doubt]

    @property
    def qualified_verdict(self) -> str:
        return "pass, with warnings" if self.verdict == "pass" and self.doubts else self.verdict

    def has_finding(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

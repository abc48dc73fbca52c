"""What an audit means to the program that asked for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cstg.config import AuditConfig
from cstg.messages.exit_codes import DID_NOT_PASS, PASSED

if TYPE_CHECKING:
    from cstg.results.summary import Summary


@dataclass(frozen=True)
class Check:
    """Only a check that was `required` can change the exit code."""

    name: str
    passed: bool
    required: bool
    message: str


def checks_of(summary: "Summary", config: AuditConfig) -> list[Check]:
    """The verdict, and the comparison if there was one. `config` says which were asked for."""
    verdict = " ".join([f"Verdict: {summary.verdict}.", *summary.reasons])
    checks = [Check("stability", summary.verdict == "pass", config.min_stability is not None, verdict)]
    if drift := summary.drift:
        checks.append(Check("drift", not drift.drifted, bool(config.baseline), " ".join(drift.sentences)))
    return checks


def exit_code(checks: Iterable[Check]) -> int:
    return DID_NOT_PASS if any(check.required and not check.passed for check in checks) else PASSED

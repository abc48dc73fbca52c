"""Checks and exit codes: what an audit means to the program that asked for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cstg.config import AuditConfig
from cstg.errors import CstgError, InputError
from cstg.messages.secrets import redact
from cstg.store.atomic import NO_ROOM

PASSED, DID_NOT_PASS, BAD_INPUT, BROKEN = 0, 1, 2, 3


@dataclass(frozen=True)
class Check:
    """Only a check that was `required` can change the exit code."""

    name: str
    passed: bool
    required: bool
    message: str


def checks_of(summary: Mapping[str, Any], config: AuditConfig) -> list[Check]:
    """The verdict, and the comparison if there was one. `config` says which were asked for."""
    verdict = " ".join([f"Verdict: {summary['verdict']}.", *summary["reasons"]])
    checks = [Check("stability", summary["verdict"] == "pass", config.min_stability is not None, verdict)]
    if drift := summary.get("drift"):
        checks.append(
            Check("drift", not drift["drifted"], bool(config.baseline), " ".join(drift["sentences"]))
        )
    return checks


def exit_code(checks: Iterable[Check]) -> int:
    return DID_NOT_PASS if any(check.required and not check.passed for check in checks) else PASSED


def explain(error: BaseException) -> tuple[int, str]:
    """The exit code for `error`, and a message without credentials."""
    if isinstance(error, CstgError):
        return BAD_INPUT if isinstance(error, InputError) else BROKEN, redact(str(error))
    if isinstance(error, MemoryError):
        return BROKEN, "Out of memory. Lower --memory-mb and run the same command, which resumes."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return BROKEN, f"The disk is full ({error.strerror}). Free some space and run the same command."
    return BROKEN, redact(f"Unexpected {type(error).__name__}: {error}")

"""Findings that stop an audit before training, because its answer would be wrong, and how a user overrules them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from cstg.config.codes import STOP_CODES
from cstg.errors import InputError
from cstg.messages.findings import Finding

_READINGS = (
    "repeated_subjects",
    "duplicate_rows",
    "serial_dependence",
    "possible_missing_code",
    "normalized",
)


def stop(code: str, message: str, columns: Iterable[str] = ()) -> Finding:
    """A finding that stops the audit. Its `message` names the cause, and the option that mends it."""
    assert code in STOP_CODES
    return Finding(code, "error", message, tuple(columns))


def is_stop(finding: Finding) -> bool:
    """Whether an audit cannot start. Any other error, such as a leak, lets it run and fail."""
    return finding.severity == "error" and finding.code in STOP_CODES


def with_way_out(finding: Finding) -> str:
    """The message of a stop, and what to give if it is mistaken."""
    return f"{finding.message} If you have looked and disagree, give --accept {finding.code}."


def refuse_stops(findings: Iterable[Finding]) -> None:
    """Raise one InputError for all the stops among `findings`."""
    if messages := [with_way_out(finding) for finding in findings if is_stop(finding)]:
        raise InputError("\n".join(messages))


def reading(code: str, problem: str, action: str, accept: Collection[str]) -> Finding:
    """Say what is done about rows that depend on each other, or that nothing is, if the user says to `accept` it."""
    if code in accept:
        return accepted(Finding(code, "warning", problem), accept)
    return Finding(code, "info", f"{problem} {action} If the rows are independent, give --accept {code}.")


def readings_taken(findings: Iterable[Finding]) -> list[str]:
    """The messages that a user should see at once, because they change how rows or values count."""
    return [one.message for one in findings if one.code in _READINGS and one.severity == "info"]


def settled(findings: list[Finding], accept: Collection[str]) -> tuple[Finding, ...]:
    """The findings of a table, gravest first, with those that the user says to `accept` as notes.

    Neighbouring rows are alike if they are one subject's or copies too. Where the user has accepted that, it is no
    second reason to stop.
    """
    if {"repeated_subjects", "duplicate_rows"}.intersection(accept, (one.code for one in findings)):
        findings = [one for one in findings if not (one.code == "serial_dependence" and is_stop(one))]
    findings = [accepted(finding, accept) for finding in findings]
    return tuple(sorted(findings, key=lambda one: ("error", "warning", "info").index(one.severity)))


def accepted(finding: Finding, codes: Collection[str]) -> Finding:
    """`finding` as a note, if its code is one of the accepted `codes`."""
    if finding.code not in codes or finding.severity == "info":
        return finding
    return replace(
        finding, severity="info", message=f"{finding.message} This was accepted (--accept {finding.code})."
    )

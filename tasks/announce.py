"""Tell Prefect what an audit found: artifacts for people, and events for automations."""

from collections.abc import Sequence
from dataclasses import asdict

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.events import emit_event

from cstg.messages.phrases import printable
from cstg.report.exports import markdown
from cstg.results.checks import Check
from cstg.results.summary import Summary
from cstg.tasks.base import say, task

SUMMARY_KEY, CHECKS_KEY = "cstg-summary", "cstg-checks"
_MOST_CHANGES = 50
_MOST_LINES, _LONGEST_LINE = 10, 1000


@task("announce")
def announce(summary: Summary, checks: Sequence[Check]) -> None:
    """Attach the summary and the checks to the flow run, and emit the audit's events."""
    attach(summary, checks)
    emit(summary)


def attach(summary: Summary, checks: Sequence[Check]) -> None:
    """`cstg trigger` reads these two back, so that a CI job needs no disk in common with the worker."""
    create_markdown_artifact(markdown(summary), key=SUMMARY_KEY)
    create_table_artifact([asdict(check) for check in checks], key=CHECKS_KEY)


def emit(summary: Summary) -> None:
    """Emit cstg.audit.pass, .fail or .inconclusive, and cstg.audit.drift if there is drift."""
    run, drift = summary.run, summary.drift
    changes = [change.as_dict() for change in drift.changes if change.significant] if drift else []
    alarms = [alarm.as_dict() for alarm in drift.alarms or []] if drift else []
    resource = {"prefect.resource.id": f"cstg.audit.{run.id}", "prefect.resource.name": run.name}
    payload = {
        "text": _text(summary),
        "verdict": summary.verdict,
        "reasons": summary.reasons,
        "discoveries": [list(discovery.features) for discovery in summary.discoveries or ()][:_MOST_CHANGES],
        "stability": summary.stability.estimate,
        "interval": summary.stability.interval,
        "drifted": drift.drifted if drift else None,
        "alarms": alarms[:_MOST_CHANGES],
        "changes": changes[:_MOST_CHANGES],
        "folder": run.folder,
    }
    events = [f"cstg.audit.{summary.verdict}"]
    if drift and drift.drifted:
        events.append("cstg.audit.drift")
    for event in events:
        # deployments/alerts.py waits for this label, so only one event of an audit has it.
        is_alert = event == events[-1] and event != "cstg.audit.pass"
        emit_event(event, resource=resource | {"cstg.alert": str(is_alert).lower()}, payload=payload)
    say(f"Emitted {' and '.join(events)}.")


def _text(summary: Summary) -> str:
    """The audit as a chat message: what changed, the verdict, and where to read on."""
    run, drift = summary.run, summary.drift
    lines = [run.name, *(drift.sentences if drift else [])[:_MOST_LINES]]
    lines.append(" ".join([f"Verdict: {summary.verdict}.", *summary.reasons]))
    lines.append(f"Results: {run.folder}")
    return "\n".join(printable(line[:_LONGEST_LINE]) for line in lines)

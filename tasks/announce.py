"""Tell Prefect what an audit found: artifacts for people, and events for automations."""

from collections.abc import Sequence
from dataclasses import asdict

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.events import emit_event

from cstg.report.exports import markdown
from cstg.results.checks import Check
from cstg.results.summary import Summary
from cstg.tasks.base import say, task

SUMMARY_KEY, CHECKS_KEY = "cstg-summary", "cstg-checks"
_MOST_CHANGES = 50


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
        emit_event(event, resource=resource, payload=payload)
    say(f"Emitted {' and '.join(events)}.")

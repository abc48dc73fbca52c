"""Tell Prefect what an audit found: artifacts for people, and events for automations."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.events import emit_event

from cstg.runner.exports import markdown
from cstg.runner.outcome import Check

SUMMARY_KEY, CHECKS_KEY = "cstg-summary", "cstg-checks"
_MOST_CHANGES = 50


def attach(summary: Mapping[str, Any], checks: Sequence[Check]) -> None:
    """`cstg trigger` reads these two back, so that a CI job needs no disk in common with the worker."""
    create_markdown_artifact(markdown(summary), key=SUMMARY_KEY)
    create_table_artifact([asdict(check) for check in checks], key=CHECKS_KEY)


def emit(summary: Mapping[str, Any]) -> None:
    """Emit cstg.audit.pass, .fail or .inconclusive, and cstg.audit.drift if the selection drifted."""
    run, drift = summary["run"], summary.get("drift", {})
    resource = {"prefect.resource.id": f"cstg.audit.{run['id']}", "prefect.resource.name": run["name"]}
    payload = {
        "verdict": summary["verdict"],
        "reasons": summary["reasons"],
        "stability": summary["stability"]["estimate"],
        "interval": summary["stability"]["interval"],
        "drifted": drift.get("drifted"),
        "changes": [change for change in drift.get("changes", []) if change["significant"]][:_MOST_CHANGES],
        "folder": run["folder"],
    }
    for name in [summary["verdict"], *(["drift"] if drift.get("drifted") else [])]:
        emit_event(f"cstg.audit.{name}", resource=resource, payload=payload)

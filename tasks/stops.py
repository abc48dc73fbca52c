"""Tell Prefect that a scheduled audit was stopped before it trained."""

from prefect.events import emit_event

from cstg.messages.phrases import printable

_LONGEST = 2000


def emit_stop(stop_id: str, name: str, reason: str, folder: str) -> None:
    """Emit cstg.audit.fail, so that whatever waits for a failed audit hears of this too. It has no verdict."""
    resource = {
        "prefect.resource.id": f"cstg.audit.{stop_id}",
        "prefect.resource.name": name,
        "cstg.alert": "true",
    }
    payload = {
        "text": "\n".join(printable(line[:_LONGEST]) for line in (name, reason, f"Series: {folder}")),
        "stopped": True,
        "reasons": [reason[:_LONGEST]],
        "folder": folder,
        **dict.fromkeys(["verdict", "stability", "interval", "drifted"]),
        **{key: [] for key in ("discoveries", "alarms", "changes")},
    }
    emit_event("cstg.audit.fail", resource=resource, payload=payload)

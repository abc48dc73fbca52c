"""Have Prefect call a webhook when an audit does not pass, has drifted, is stopped, or breaks.

    export PREFECT_API_URL=http://127.0.0.1:4200/api PREFECT_API_AUTH_STRING=admin:...
    WEBHOOK_URL=https://chat.example.com/hooks/... python alerts.py

The webhook gets {"text": "..."}. Running this again replaces the address and the two automations.
"""

import os
import sys
from uuid import UUID

from prefect import get_client
from prefect.automations import AutomationCore, CallWebhook, EventTrigger
from prefect.blocks.webhook import Webhook

# cstg marks one event of each audit that needs attention, so that one that fails and drifts sends one message.
NEEDS_ATTENTION = EventTrigger(
    expect={"cstg.audit.*"}, match={"cstg.alert": "true"}, for_each={"prefect.resource.id"}
)
BROKE = EventTrigger(
    expect={f"prefect.flow-run.{state}" for state in ("BadInput", "Failed", "Crashed")},
    # A scheduled audit that is stopped sends its own event, once for each delivery.
    match={"prefect.state-message": "!The audit was stopped.*"},
    match_related={"prefect.resource.role": "flow", "prefect.resource.name": ["cstg-audit", "cstg-watch"]},
    for_each={"prefect.resource.id"},
)
BROKE_TEXT = (
    'event.resource["prefect.resource.name"] ~ " ended as " ~ event.resource["prefect.state-name"] '
    '~ ". " ~ event.resource["prefect.state-message"]'
)


def automate(name: str, trigger: EventTrigger, text: str, webhook: UUID) -> None:
    """Create or replace an automation that sends the value of the Jinja expression `text`."""
    # The text has column names in it, and chat services would take <!channel> or <URL|words> for markup.
    payload = '{"text": {{ (' + text + ') | replace("<", "&lt;") | tojson }}}'
    automation = AutomationCore(
        name=name, trigger=trigger, actions=[CallWebhook(block_document_id=webhook, payload=payload)]
    )
    with get_client(sync_client=True) as client:
        for earlier in client.read_automations_by_name(name):
            client.delete_automation(earlier.id)
        client.create_automation(automation)
    print(f'Saved the automation "{name}".')


def main() -> None:
    url = os.environ.get("WEBHOOK_URL", "")
    if not url.startswith(("http://", "https://")) or not os.environ.get("PREFECT_API_URL"):
        sys.exit(
            "Set PREFECT_API_URL to the team's server, and WEBHOOK_URL to an http:// or https:// address."
        )
    block = Webhook(url=url, headers={"Content-Type": "application/json"})
    webhook = block.save("cstg-alerts", overwrite=True)
    automate("cstg: an audit needs attention", NEEDS_ATTENTION, "event.payload.text", webhook)
    automate("cstg: an audit broke", BROKE, BROKE_TEXT, webhook)


if __name__ == "__main__":
    main()

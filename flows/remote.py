"""Start a deployment's flow run, and read how a flow run ended."""

import json
import time
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Cancelling

from cstg.config.file import merged_settings
from cstg.errors import CstgError, InputError
from cstg.flows.states import exit_code_of
from cstg.messages import progress
from cstg.results.checks import Check
from cstg.tasks.announce import CHECKS_KEY, SUMMARY_KEY

# A server that restarts under a long audit should not fail the CI job.
_OUTAGE_SECONDS = 120


@dataclass(frozen=True)
class Ending:
    flow_run: str
    state: str
    message: str
    exit_code: int
    checks: list[Check]
    markdown: str | None


def trigger(deployment: str, parameters: dict[str, Any], timeout: float) -> Ending:
    """Run `deployment` and wait. A run that is no longer waited for is cancelled."""
    flow_run = _start(deployment, parameters)
    deadline = time.monotonic() + timeout
    heard, shown, state = time.monotonic(), None, None
    try:
        while time.monotonic() < deadline:
            try:
                with get_client(sync_client=True) as client:
                    state = client.read_flow_run(flow_run).state
                heard = time.monotonic()
            except (httpx.HTTPError, RuntimeError) as error:
                if time.monotonic() - heard > _OUTAGE_SECONDS:
                    raise CstgError(f"The Prefect server stopped answering: {error}") from error
            if state and state.is_final():
                return _read_ending(flow_run, state)
            if state and state.name != shown:
                progress.stage(f"Flow run {flow_run} is {(shown := state.name or '').lower()}")
            time.sleep(1)
    except KeyboardInterrupt:
        _cancel(flow_run)
        raise
    _cancel(flow_run)
    hint = "Is a worker running for its work pool?" if state and state.is_scheduled() else "Raise --timeout."
    raise CstgError(
        f"Flow run {flow_run} had not finished after {timeout:g} seconds, and was cancelled. {hint}"
    )


def ending(flow_run: UUID | None, state: State, checks: list[Check], markdown: str | None = None) -> Ending:
    code, message = exit_code_of(state, checks), state.message or "The flow run gave no result of an audit."
    return Ending(str(flow_run), state.name or "", message, code, checks, markdown)


def _read_ending(flow_run: UUID, state: State) -> Ending:
    with get_client(sync_client=True) as client:
        wanted = filters.ArtifactFilter(flow_run_id=filters.ArtifactFilterFlowRunId(any_=[flow_run]))
        found = sorted(client.read_artifacts(artifact_filter=wanted), key=lambda each: str(each.created))
    artifacts: dict[Any, Any] = {artifact.key: artifact.data for artifact in found}
    checks = [Check(**row) for row in json.loads(artifacts.get(CHECKS_KEY, "[]"))]
    return ending(flow_run, state, checks, artifacts.get(SUMMARY_KEY))


def _start(deployment: str, parameters: dict[str, Any]) -> UUID:
    if deployment.count("/") != 1:
        raise InputError(f'"{deployment}" is not a deployment. Give FLOW/DEPLOYMENT, such as cstg-audit/ci.')
    with get_client(sync_client=True) as client:
        try:
            found = client.read_deployment_by_name(deployment)
            # Prefect would replace the deployment's settings as a whole.
            settings = merged_settings(found.parameters.get("settings") or {}, parameters["settings"])
            return client.create_flow_run_from_deployment(
                found.id, parameters=parameters | {"settings": settings}
            ).id
        except ObjectNotFound:
            raise InputError(
                f'The server has no deployment "{deployment}". See `prefect deployment ls`.'
            ) from None
        except PrefectHTTPStatusError as error:
            kind = InputError if error.response.status_code in (409, 422) else CstgError
            raise kind(f"Prefect did not start {deployment}: {error.response.text[:500]}") from None


def _cancel(flow_run: UUID) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(flow_run, Cancelling(message="`cstg trigger` stopped waiting."))

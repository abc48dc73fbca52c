"""What the flows share: run an audit as tasks, publish it, and end in a state that tells what happened."""

import os
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from prefect import get_client, get_run_logger, runtime
from prefect.client.schemas import filters
from prefect.client.schemas.objects import State, StateType
from prefect.settings import get_current_settings
from prefect.states import Completed, Crashed, Failed

from cstg.config import AuditConfig
from cstg.errors import CstgError
from cstg.result import AuditResult
from cstg.runner.audit import Audit
from cstg.runner.identity import run_name
from cstg.runner.outcome import BAD_INPUT, Check, explain
from cstg.runner.progress import Progress
from cstg.runner.settings import configure
from cstg.store.home import home
from cstg.store.secrets import redact
from cstg.tasks import announce
from cstg.tasks.steps import RELAYED, TASKS, as_task

# The names of final states. Any other state that is not completed means that something broke.
STATE_NAMES = {"stability": "Unstable", "drift": "Drifted"}
BAD_INPUT_NAME = "BadInput"


class FlowProgress(Progress):
    """Writes to the flow run's log."""

    def stage(self, text: str) -> None:
        get_run_logger().info(redact(text))

    def fitted(self, done: int, total: int) -> None:
        self.stage(f"{done} of {total} fits are stored")

    def note(self, text: str) -> None:
        self.stage(text)

    def warn(self, text: str) -> None:
        get_run_logger().warning(redact(text))


def workers_report() -> bool:
    """Whether Dask workers can reach the Prefect server. One that cstg started listens on loopback only."""
    return not os.environ.get("CSTG_OWN_PREFECT")


def deployed(config: str | None, settings: dict[str, Any] | None) -> tuple[AuditConfig, Path]:
    """The settings of a deployed flow, and its home.

    A worker runs a flow in a temporary folder, so paths start at the settings file, or else at ~.
    """
    base = (Path(config).expanduser().parent if config else Path.home()).absolute()
    return configure(config, settings or {}, base), home(base)


def folder_tag(audit_id: str) -> str:
    return f"cstg-{audit_id[:12]}"


def run_as_tasks(running: Audit) -> AuditResult:
    """Run an audit whose folder this flow run has locked."""
    flow_run = runtime.flow_run.id
    with get_client(sync_client=True) as client:
        tags = sorted({*runtime.flow_run.tags, folder_tag(running.id)})
        client.update_flow_run(flow_run, name=run_name(running.config), tags=tags)
    _close_abandoned([folder_tag(audit_id) for audit_id in running.ids_here], flow_run)
    page = f"{(get_current_settings().ui_url or '').rstrip('/')}/runs/flow-run/{flow_run}"
    steps = RELAYED if running.config.dask and not workers_report() else TASKS
    return running.run(steps, {"id": flow_run, "url": redact(page)})


def _close_abandoned(tags: list[str], current: str) -> None:
    """Prefect shows a killed run as running for ever."""
    open_states = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    abandoned = filters.FlowRunFilter(
        id=filters.FlowRunFilterId(not_any_=[current]),
        tags=filters.FlowRunFilterTags(any_=tags),
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=open_states)),
    )
    open_tasks = filters.TaskRunFilter(
        state=filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=open_states))
    )
    message = "Its process died, and a later run took over its folder."
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(flow_run_filter=abandoned, task_run_filter=open_tasks):
            client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=abandoned):
            client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)


def log(result: AuditResult, place: Path, experiment: str, progress: Progress) -> Any:
    """Log to MLflow. If it is down, warn and return None: the audit is on disk."""
    from cstg.tasks.tracking.log import log_audit

    progress.stage("Logging to MLflow")
    try:
        return as_task("log-to-mlflow", lambda: log_audit(result, place, experiment))
    except CstgError as error:
        progress.warn(str(error))
        return None


def publish(result: AuditResult, checks: Sequence[Check]) -> None:
    def tell() -> None:
        announce.attach(result.summary, checks)
        announce.emit(result.summary)

    as_task("announce", tell)


def final_state(checks: Sequence[Check], folder: Path | None) -> State:
    """Failed only for a check that was asked for, as with exit code 1. The name says which."""
    missed = [check for check in checks if not check.passed]
    message = " ".join([*(check.message[:1000] for check in checks), f"Results: {folder}"])
    if required := [check for check in missed if check.required]:
        return Failed(name=STATE_NAMES[required[0].name], message=message)
    drifted = any(check.name == "drift" for check in missed)
    return Completed(name=STATE_NAMES["drift"] if drifted else "Completed", message=message)


def guarded(body: Callable[[], State]) -> State:
    """End the flow ourselves when `body` raises, because Prefect would log credentials with the error."""
    try:
        return body()
    except Exception as error:
        code, message = explain(error)
        if not isinstance(error, CstgError):
            get_run_logger().error(redact(traceback.format_exc()))
        return Failed(name=BAD_INPUT_NAME if code == BAD_INPUT else "Failed", message=message)

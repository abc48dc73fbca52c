"""What the flows share: their settings, their log, and an audit's steps as tasks."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from prefect import get_client, get_run_logger, runtime
from prefect.settings import get_current_settings

from cstg.config import AuditConfig
from cstg.errors import CstgError
from cstg.messages.secrets import link, redact
from cstg.results.audit import AuditResult
from cstg.runner.audit import Audit
from cstg.runner.cluster import Cluster
from cstg.runner.identity import run_name
from cstg.runner.progress import Progress
from cstg.runner.settings import configure
from cstg.store.home import home
from cstg.tasks.steps import RELAYED, TASKS, as_task

if TYPE_CHECKING:
    from cstg.tasks.tracking.log import Logged

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


class FlowProgress(Progress):
    """Writes to the flow run's log, and keeps the warnings for its final state."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def stage(self, text: str) -> None:
        get_run_logger().info(redact(text))

    def fitted(self, done: int, total: int) -> None:
        self.stage(f"{done} of {total} fits are stored")

    def note(self, text: str) -> None:
        self.stage(text)

    def warn(self, text: str) -> None:
        self.warnings.append(redact(text))
        get_run_logger().warning(redact(text))


def deployed(config: str | None, settings: dict[str, Any] | None) -> tuple[AuditConfig, Path]:
    """The settings of a deployed flow, and its home.

    A worker runs a flow in a temporary folder, so paths start at the settings file, or else at ~.
    """
    base = (Path(config).expanduser().parent if config else Path.home()).absolute()
    return configure(config, settings or {}, base), home(base)


def run_as_tasks(running: Audit) -> AuditResult:
    flow_run = runtime.flow_run.id
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run, name=run_name(running.config))
    page = f"{link(get_current_settings().ui_url or '').rstrip('/')}/runs/flow-run/{flow_run}"
    relayed = isinstance(running.place, Cluster) and not _can_report(running.place)
    return running.run(RELAYED if relayed else TASKS, {"id": flow_run, "url": page})


def _can_report(cluster: Cluster) -> bool:
    """Whether the workers can run Prefect tasks, for which they need the server.

    Prefect keeps a worker bound to the first server that it met, and ours is gone after each command.
    """
    if os.environ.get("CSTG_OWN_PREFECT"):
        return False
    return (
        urlsplit(get_current_settings().api.url or "").hostname not in _LOOPBACK or cluster.hosts <= _LOOPBACK
    )


def log(result: AuditResult, place: Path, experiment: str, progress: Progress) -> "Logged | None":
    """Log to MLflow. If it is down, warn and return None: the audit is on disk."""
    from cstg.tasks.tracking.log import log_audit

    progress.stage("Logging to MLflow")
    try:
        return as_task("log-to-mlflow", lambda: log_audit(result, place, experiment))
    except CstgError as error:
        progress.warn(str(error))
        return None

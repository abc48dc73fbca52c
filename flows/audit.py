"""One audit as a flow: from a deployment, or from the command line."""

from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from prefect import flow, tags
from prefect.client.schemas.objects import State
from prefect.context import TagsContext

from cstg.errors import CstgError
from cstg.flows import common, states
from cstg.flows.abandoned import busy_tag, in_charge
from cstg.results.audit import AuditResult
from cstg.runner.audit import Audit, opened
from cstg.runner.inputs import read_inputs
from cstg.runner.outcome import checks_of
from cstg.store.write import stored_settings
from cstg.tasks import announce
from cstg.tasks.steps import as_task

if TYPE_CHECKING:
    from cstg.tasks.tracking.log import Logged


@flow(name="cstg-audit", persist_result=False)
def audit(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a table. `config` is the path of a TOML file on the worker, and `settings` override it."""
    return states.guarded(partial(_body, config, settings))


class _Session:
    """An open audit and what became of it. Flow parameters are JSON, so this is passed aside."""

    def __init__(self, running: Audit, home: Path) -> None:
        self.running, self.home = running, home
        self.result: AuditResult | None = None
        self.logged: Logged | None = None
        self.error: Exception | None = None

    def carry_out(self, warnings: list[str]) -> State:
        running, config = self.running, self.running.config
        try:
            with in_charge(running.id, running.ids_here):
                self.result = result = common.run_as_tasks(running)
                checks = checks_of(result.summary, config)
                self.logged = common.log(result, self.home, config.experiment, running.progress)
                as_task("announce", lambda: announce.attach(result.summary, checks))
                announce.emit(result.summary)
        except Exception as error:
            self.error = error
            raise
        return states.audited(checks, result.folder, warnings)


_handed_over: ContextVar[_Session | None] = ContextVar("cstg-session", default=None)


def _body(file: str | None, settings: dict[str, Any] | None) -> State:
    if session := _handed_over.get():
        # Tasks would inherit the flow run's tag, and each would ask the server for its concurrency limit.
        with TagsContext():
            return session.carry_out([])
    config, home = common.deployed(file, settings)
    progress = common.FlowProgress()
    with opened(read_inputs(config), progress, home / "runs", prefect_tasks=True) as running:
        return _Session(running, home).carry_out(progress.warnings)


def run_flow(running: Audit, home: Path) -> "tuple[AuditResult, Logged | None]":
    """Carry an audit that this process has opened through the flow."""
    session = _Session(running, home)
    token = _handed_over.set(session)
    # Reference contexts and long lists of columns could pass Prefect's limit on the size of parameters.
    shown = {name: value for name, value in stored_settings(running.config).items() if len(str(value)) < 2000}
    try:
        with tags(busy_tag(running.id)):
            state = audit(settings=shown, return_state=True)
        if session.error:
            raise session.error
    except httpx.HTTPError as error:
        raise CstgError(
            f"The Prefect server failed during the audit ({error}). Finished work is stored, "
            "and the same command resumes, with or without --direct."
        ) from error
    finally:
        _handed_over.reset(token)
    if session.result is None:
        raise CstgError(f"The flow run ended as {state.name}: {state.message}")
    return session.result, session.logged

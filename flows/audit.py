"""One audit as a flow: from a deployment, or from the command line."""

from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import flow, tags
from prefect.client.schemas.objects import State
from prefect.context import TagsContext

from cstg.errors import CstgError
from cstg.flows import common
from cstg.result import AuditResult
from cstg.runner.audit import Audit, opened
from cstg.runner.inputs import read_inputs
from cstg.runner.outcome import checks_of
from cstg.store.write import stored_settings

if TYPE_CHECKING:
    from cstg.tasks.tracking.log import Logged


@flow(name="cstg-audit", persist_result=False)
def audit(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a table. `config` is the path of a TOML file on the worker, and `settings` override it."""
    return common.guarded(partial(_body, config, settings))


class _Session:
    """An open audit and what became of it. Flow parameters are JSON, so this is passed aside."""

    def __init__(self, running: Audit, home: Path) -> None:
        self.running, self.home = running, home
        self.result: AuditResult | None = None
        self.logged: Logged | None = None
        self.error: Exception | None = None

    def carry_out(self) -> State:
        config = self.running.config
        try:
            self.result = result = common.run_as_tasks(self.running)
            checks = checks_of(
                result.summary, stability=config.min_stability is not None, drift=bool(config.baseline)
            )
            self.logged = common.log(result, self.home, config.experiment, self.running.progress)
            common.publish(result, checks)
        except Exception as error:
            self.error = error
            raise
        return common.final_state(checks, result.folder)


_handed_over: ContextVar[_Session | None] = ContextVar("cstg-session", default=None)


def _body(file: str | None, settings: dict[str, Any] | None) -> State:
    if session := _handed_over.get():
        # Tasks would inherit the flow run's tag, and each would ask the server for its concurrency limit.
        with TagsContext():
            return session.carry_out()
    config, home = common.deployed(file, settings)
    with opened(
        read_inputs(config), common.FlowProgress(), home / "runs", common.workers_report()
    ) as running:
        return _Session(running, home).carry_out()


def run_flow(running: Audit, home: Path) -> "tuple[AuditResult, Logged | None]":
    """Carry an audit that this process has opened through the flow."""
    session = _Session(running, home)
    token = _handed_over.set(session)
    # Reference contexts and long lists of columns could pass Prefect's limit on the size of parameters.
    shown = {name: value for name, value in stored_settings(running.config).items() if len(str(value)) < 2000}
    try:
        with tags(common.folder_tag(running.id)):
            state = audit(settings=shown, return_state=True)
    finally:
        _handed_over.reset(token)
    if session.error:
        raise session.error
    if session.result is None:
        raise CstgError(f"The flow run ended as {state.name}: {state.message}")
    return session.result, session.logged

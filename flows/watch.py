"""The scheduled flow: audit the source if it has changed, and compare with the audits before."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed

from cstg.config import AuditConfig
from cstg.errors import CstgError, InputError, TransientError
from cstg.flows import states
from cstg.flows.audit import audit_and_store
from cstg.flows.claims import claimed
from cstg.flows.parameters import read_parameters
from cstg.messages import progress
from cstg.messages.secrets import redact
from cstg.pipeline.loading import Inputs
from cstg.pipeline.run import open_run
from cstg.pipeline.series import Series, series_folder
from cstg.pipeline.storing import draw_pages
from cstg.results.audit import Audit
from cstg.results.checks import checks_of, exit_code
from cstg.store.identity import digest, run_name
from cstg.store.read import read_run
from cstg.tasks import announce
from cstg.tasks import audit as tasks
from cstg.tasks.base import PrefectGoneError
from cstg.tasks.stops import emit_stop
from cstg.tasks.tracking.writing import RefusedError

# deployments/alerts.py knows by this beginning that a flow run has sent its own alert.
STOPPED = "The audit was stopped."


@flow(name="cstg-watch", persist_result=False, retries=0)
@states.ending_cleanly
def watch(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a source that has changed. `config` is the path of a TOML file, and `settings` override it."""
    options, home = read_parameters(config, settings)
    series, skipped = Series(series_folder(options, config, home)), None
    with series.held():
        inputs = _load(series, options, home)
        if isinstance(inputs, str):
            skipped = inputs
        else:
            with open_run(inputs) as run, claimed(run.id, run.folder, run_name(options)):
                audit_and_store(run)
        _publish(series, home, options)
        runs = series.runs()
    if not runs:
        return Completed(name=states.WAITING, message=skipped, data=[])
    summary = series.summary(runs[-1])
    # With these settings, drift within the series is news, and drift from a baseline that is set fails a check.
    checks = checks_of(summary, options)
    # A check that did not pass still stands when there is nothing new, for whoever wants an exit code.
    if skipped and not exit_code(checks):
        return Completed(name=states.SKIPPED, message=skipped, data=[])
    with suppress(PrefectGoneError):
        announce.attach(summary, checks)
    if skipped:
        return Completed(name=states.SKIPPED, message=skipped, data=checks)
    return states.audited(checks, runs[-1].address, data=checks)


def _load(series: Series, config: AuditConfig, home: Path) -> Inputs | str:
    """The inputs, or why there is nothing to audit. A delivery that is refused alerts once, as a failed audit does."""
    try:
        inputs = tasks.load_if_changed(series, config, home)
    except InputError as error:
        if isinstance(error, TransientError):
            raise
        reason = f"{STOPPED} {redact(str(error))}"
        stop_id = digest([series.place.address, series.delivery, reason])[:32]
        series.remember(stopped=reason)
        with claimed(stop_id) as is_heard:
            if is_heard and series.state().get("alerted") != stop_id:
                series.draw_history()
                emit_stop(stop_id, run_name(config), reason, series.place.address)
                series.remember(alerted=stop_id)
        _publish(series, home, config)
        raise InputError(reason) from error
    if series.state().get("stopped"):
        series.remember(stopped=None, alerted=None)
        series.draw_history()
    return inputs


def _publish(series: Series, home: Path, config: AuditConfig) -> None:
    """Announce and log each audit that is new, or for which a crash or an outage got in the way."""
    mlflow_is_up = True
    for place in series.runs():
        number, state = int(place.path.name), series.state()
        unannounced = number > state.get("announced", 0)
        unlogged = mlflow_is_up and (number > state.get("logged", 0) or number in state.get("refused", []))
        if not (unannounced or unlogged):
            continue
        try:
            audit = read_run(place)
        except InputError as error:
            if unannounced or isinstance(error, TransientError):
                raise
            progress.warn(f"{error} Then log it: cstg log {place.address}")
            continue
        with claimed(audit.summary.run.id) as is_heard:
            if unannounced:
                draw_pages(audit, None, place)
                series.draw_history()
            if unannounced and is_heard:
                announce.emit(audit.summary)
                series.remember(announced=number)
            if unlogged:
                mlflow_is_up = _log(series, number, audit, home, config)


def _log(series: Series, number: int, audit: Audit, home: Path, config: AuditConfig) -> bool:
    """Log an audit, and say whether MLflow is up. One that it refuses is put off, and holds up no other."""
    state = series.state()
    refused = set(state.get("refused", [])) - {number}
    try:
        tasks.log_to_mlflow(audit, home, config)
    except CstgError as error:
        progress.warn(str(error))
        if not isinstance(error, RefusedError):
            return False
        refused.add(number)
    series.remember(logged=max(number, state.get("logged", 0)), refused=sorted(refused))
    return True

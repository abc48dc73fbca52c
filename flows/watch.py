"""The scheduled flow: audit the source if it has changed, and compare with the audit before."""

from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed

from cstg.flows import common, states
from cstg.flows.abandoned import in_charge
from cstg.messages.secrets import redact
from cstg.runner.audit import opened
from cstg.runner.outcome import checks_of, exit_code
from cstg.runner.pages import draw_pages
from cstg.runner.progress import Progress
from cstg.runner.series import NothingNew, Series, series_folder
from cstg.store.atomic import locked
from cstg.store.read import read_run, read_summary
from cstg.tasks import announce


@flow(name="cstg-watch", persist_result=False)
def watch(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a source that has changed. `config` is the path of a TOML file, and `settings` override it."""
    return states.guarded(partial(_body, config, settings))


def _body(file: str | None, settings: dict[str, Any] | None) -> State:
    config, home = common.deployed(file, settings)
    series, progress = Series(series_folder(config, file, home)), common.FlowProgress()
    skipped = None
    with locked(series.lock, lambda: progress.note(f"Waiting for the audit in {series.path}.")):
        try:
            inputs = series.next_inputs(config, progress)
        except NothingNew as reason:
            skipped = redact(str(reason))
        else:
            with (
                opened(inputs, progress, prefect_tasks=True) as running,
                in_charge(running.id, running.ids_here),
            ):
                common.run_as_tasks(running)
        _publish(series, home, config.experiment, progress)
        runs = series.runs()
    if not runs:
        return Completed(name=states.WAITING, message=skipped)
    summary = read_summary(runs[-1])
    # With these settings, drift from the last audit is news, and drift from a named baseline fails a check.
    checks = checks_of(summary, config)
    # A check that did not pass still stands when there is nothing new, for whoever wants an exit code.
    if not skipped or exit_code(checks):
        announce.attach(summary, checks)
    if skipped:
        return Completed(name=states.SKIPPED, message=" ".join([skipped, *progress.warnings]))
    return states.audited(checks, runs[-1], progress.warnings)


def _publish(series: Series, home: Path, experiment: str, progress: Progress) -> None:
    """Announce and log each audit that is new, or for which a crash or an outage got in the way."""
    mlflow_is_up = True
    for folder in series.runs():
        number, state = int(folder.name), series.state()
        unannounced = number > state.get("announced", 0)
        unlogged = mlflow_is_up and number > state.get("logged", 0)
        if not (unannounced or unlogged):
            continue
        result = read_run(folder)
        with in_charge(result.summary["run"]["id"]):
            if unannounced:
                draw_pages(result, None, progress)
                series.draw_history(progress)
                announce.emit(result.summary)
                series.remember(announced=number)
            if unlogged and (mlflow_is_up := bool(common.log(result, home, experiment, progress))):
                series.remember(logged=number)

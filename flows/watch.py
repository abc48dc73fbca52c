"""The scheduled flow: audit the source if it has changed, and compare with the audit before."""

from functools import partial
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed

from cstg.flows import common
from cstg.runner.audit import opened
from cstg.runner.outcome import checks_of, exit_code
from cstg.runner.pages import draw_pages
from cstg.runner.series import NothingNew, Series, series_folder
from cstg.store.atomic import locked
from cstg.store.read import read_run, read_summary
from cstg.store.secrets import redact
from cstg.tasks import announce


@flow(name="cstg-watch", persist_result=False)
def watch(config: str | None = None, settings: dict[str, Any] | None = None) -> State:
    """Audit a source that has changed. `config` is the path of a TOML file, and `settings` override it."""
    return common.guarded(partial(_body, config, settings))


def _body(file: str | None, settings: dict[str, Any] | None) -> State:
    config, home = common.deployed(file, settings)
    series, progress = Series(series_folder(config, file, home)), common.FlowProgress()
    # Drift from the last audit is news. Only drift from a baseline that the user named is a failed check.
    check = partial(checks_of, stability=config.min_stability is not None, drift=bool(config.baseline))

    def catch_up() -> None:
        """Publish every audit that has not been, whether it is new or a crash or an outage got in the way."""
        for folder in series.runs():
            if int(folder.name) > series.state().get("announced", 0):
                result = read_run(folder)
                draw_pages(result, None, progress)
                series.draw_history(progress)
                announce.emit(result.summary)
                series.remember(announced=int(folder.name))
        for folder in series.runs():
            if int(folder.name) > series.state().get("logged", 0):
                if not common.log(read_run(folder), home, config.experiment, progress):
                    break
                series.remember(logged=int(folder.name))

    skipped = None
    with locked(series.lock, lambda: progress.note(f"Waiting for the audit in {series.path}.")):
        try:
            inputs = series.next_inputs(config, progress)
        except NothingNew as reason:
            skipped = redact(str(reason))
        else:
            with opened(inputs, progress, prefect_tasks=common.workers_report()) as running:
                common.run_as_tasks(running)
        catch_up()
        runs = series.runs()
    summary = read_summary(runs[-1]) if runs else None
    # A check that did not pass still stands when there is nothing new, for whoever wants an exit code.
    if summary and (not skipped or exit_code(check(summary))):
        announce.attach(summary, check(summary))
    if skipped or not summary:
        return Completed(name="Skipped", message=skipped)
    return common.final_state(check(summary), runs[-1])

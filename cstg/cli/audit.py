"""`cstg audit` and `cstg demo`."""

import glob
import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cstg.cli import ci, console, flags, summary
from cstg.cli.prefect_server import prefect_server
from cstg.config import AuditConfig
from cstg.config.file import anchored, configure
from cstg.errors import InputError
from cstg.messages import progress
from cstg.report import exports
from cstg.results.checks import checks_of, exit_code
from cstg.store.atomic import write_text
from cstg.store.home import home

if TYPE_CHECKING:
    from cstg.results.audit import Audit
    from cstg.tasks.tracking.log import Logged

_QUICK_TO_READ = 2**26  # bytes; less time than Prefect takes to load


def audit(options: Namespace) -> int:
    return _audit(options.config, flags.settings(options), options)


def demo(options: Namespace) -> int:
    from cstg.data import simulate

    frame, settings, truth = simulate.demo()
    table = home() / "demo.csv"
    settings = {**settings, **flags.settings(options), "data": [str(table)]}
    configure_table(None, settings)  # so that a bad flag leaves nothing behind
    write_text(table, frame.to_csv(index=False, lineterminator="\n"))
    return _audit(None, settings, options, truth)


def configure_table(file: str | None, settings: dict[str, Any]) -> AuditConfig:
    if not file and "target" not in settings:
        raise InputError("Name the column to predict with --target, or give a settings file with --config.")
    config = configure(file, settings)
    if not config.data:
        raise InputError('No table was given. Name a file after the command, or set "data" in the settings.')
    return config


def _audit(
    file: str | None, settings: dict[str, Any], options: Namespace, truth: dict[str, list[str]] | None = None
) -> int:
    config = configure_table(file, settings)
    with console.working() as pause:

        def show(result: "Audit") -> None:
            with pause():
                _show(result, config, options, truth)

        if options.direct:
            result, logged = _run_direct(config), None
            show(result)
        else:
            result, logged = _run_flow(file, settings, config, show)
    if logged and not options.json:
        console.show_pair("MLflow", logged.url or "cstg ui")
    return exit_code(checks_of(result.summary, config))


def _show(
    result: "Audit", config: AuditConfig, options: Namespace, truth: dict[str, list[str]] | None
) -> None:
    ci.write(options, checks_of(result.summary, config), exports.markdown(result.summary))
    if options.json:
        console.show_json(result.summary.as_dict())
    else:
        summary.show_audit(result.summary, truth)
        summary.show_places(result)


def _run_direct(config: AuditConfig) -> "Audit":
    progress.stage("Reading the table")
    from cstg.pipeline.direct import run_audit
    from cstg.pipeline.loading import load_inputs

    return run_audit(load_inputs(config, home=home()), home() / "runs")


def _run_flow(
    file: str | None, settings: dict[str, Any], config: AuditConfig, show: "Callable[[Audit], None]"
) -> "tuple[Audit, Logged | None]":
    """Run the flow in this process, with the parameters that a deployment would get.

    `show` gets the audit as soon as it is stored, so that a silent MLflow does not hold back the verdict.
    """
    progress.stage("Starting Prefect")
    with prefect_server(home()) as server:
        _refuse_bad_input(config)
        server.start()
        from cstg.cli.prefect_flow import after_task, run_flow
        from cstg.flows import audit as flow
        from cstg.flows.parameters import with_secrets_hidden
        from cstg.flows.states import data_of
        from cstg.tasks.audit import store

        path = file and str(Path(file).expanduser().absolute())
        parameters = path, with_secrets_hidden(anchored(settings, Path()))
        with after_task(store, show):
            return data_of(run_flow(server, flow.audit, *parameters))


def _refuse_bad_input(config: AuditConfig) -> None:
    """Read small local files while the server loads, so that a slip costs no wait and leaves no flow run."""
    from cstg.pipeline.loading import load_inputs
    from cstg.store.fetch import is_local

    if is_quick_to_read(config) and is_local(config.baseline or ""):
        load_inputs(config)


def is_quick_to_read(config: AuditConfig) -> bool:
    """Whether the table lies in small local files."""
    paths = [path for source in config.data for path in (source, *glob.glob(source)) if os.path.exists(path)]
    local = all(map(os.path.isfile, paths)) and not any("://" in source for source in config.data)
    return local and sum(map(os.path.getsize, set(paths))) <= _QUICK_TO_READ

"""`cstg audit` and `cstg demo`."""

from argparse import Namespace
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from cstg.cli import ci, console, flags, summary
from cstg.cli.prefect_server import prefect_server
from cstg.config import AuditConfig
from cstg.errors import InputError
from cstg.runner import exports
from cstg.runner.outcome import checks_of, exit_code
from cstg.runner.progress import Progress
from cstg.runner.settings import configure
from cstg.store.atomic import write_text
from cstg.store.home import home

if TYPE_CHECKING:
    from cstg.results.audit import AuditResult
    from cstg.tasks.tracking.log import Logged


def audit(options: Namespace) -> int:
    with ci.reporting_errors(options):
        return _audit(configure_table(options), options)


def demo(options: Namespace) -> int:
    from cstg.data import simulate

    with ci.reporting_errors(options):
        frame, settings, truth = simulate.demo()
        table = home() / "demo.csv"
        config = configure(None, {**settings, **flags.settings(options), "data": [table]})
        write_text(table, frame.to_csv(index=False, lineterminator="\n"))
        return _audit(config, options, truth)


def configure_table(options: Namespace) -> AuditConfig:
    settings = flags.settings(options)
    if not options.config and "target" not in settings:
        raise InputError("Name the column to predict with --target, or give a settings file with --config.")
    config = configure(options.config, settings)
    if not config.data:
        raise InputError('No table was given. Name a file after the command, or set "data" in the settings.')
    return config


def _audit(config: AuditConfig, options: Namespace, truth: dict[str, list[str]] | None = None) -> int:
    with console.working() as progress:
        result, logged = _run(config, options.direct, progress)
    checks = checks_of(result.summary, config)
    ci.write(options, checks, exports.markdown(result.summary))
    if options.json:
        console.show_json(result.summary)
    else:
        summary.show_audit(result.summary, truth)
        summary.show_places(result, logged)
    return exit_code(checks)


def _run(config: AuditConfig, direct: bool, progress: Progress) -> "tuple[AuditResult, Logged | None]":
    """Our Prefect server loads while the table is read, and starts while the model is tuned."""
    progress.stage("Reading the table")
    with nullcontext() if direct else prefect_server(home()) as server:
        from cstg.runner.audit import opened
        from cstg.runner.inputs import read_inputs

        inputs = read_inputs(config)
        if server and not server.own:
            server.start()
        with opened(
            inputs, progress, home() / "runs", prefect_tasks=bool(server and not server.own)
        ) as running:
            if not server:
                return running.run(), None
            if server.own:
                server.start()
                running.tune()
            progress.stage("Starting Prefect")
            from cstg.flows.audit import run_flow

            # MLflow is needed last, but now is when there is time to spare.
            import_module("cstg.tasks.tracking.log")
            server.wait()
            return run_flow(running, home())

"""`cstg validate`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cstg.cli import console, flags, summary
from cstg.cli.audit import is_quick_to_read
from cstg.cli.prefect_server import prefect_server
from cstg.config.file import anchored
from cstg.messages import progress
from cstg.pipeline import validation as steps
from cstg.report import validation_text as words
from cstg.results.checks import exit_code
from cstg.store.home import home
from cstg.store.pages import page_path
from cstg.store.read import read_run
from cstg.validation.records import Validation, ValidationSummary

if TYPE_CHECKING:
    from cstg.tasks.tracking.log import Logged

_MOST_FEATURES = 30


def validate(options: Namespace) -> int:
    settings = flags.settings(options)
    page_path(options.out, Path("validation.html"))  # refuses a bad --out before any work
    with console.working():
        progress.stage("Reading the cohort")
        audit = read_run(options.run)
        reading = steps.cohort_settings(audit, settings)
        if options.direct:
            result = steps.evaluate(audit, steps.read_cohort(audit, reading))
            result, logged = steps.store(result, options.out, home()), None
        else:
            if is_quick_to_read(reading):  # so that a slip costs no wait and leaves no flow run
                steps.read_cohort(audit, reading)
            run = options.run if audit.url else str(audit.folder)
            result, logged = _run_flow(run, anchored(settings, Path()), options.out)
    assert result.page is not None
    places = [("Page", summary.near(result.page))] + ([("MLflow", logged.url or "cstg ui")] if logged else [])
    if options.json:
        console.show_json(result.summary.as_dict())
        console.say(f"The page is {places[0][1]}")
    else:
        _show(result.summary)
        console.show_pairs(places)
    return exit_code([result.summary.check])


def _run_flow(run: str, settings: dict[str, Any], out: str | None) -> "tuple[Validation, Logged | None]":
    """Run the flow in this process, with the parameters that a deployment would get."""
    progress.stage("Starting Prefect")
    with prefect_server(home()) as server:
        server.start()
        from cstg.cli.prefect_flow import run_flow
        from cstg.flows import validate as flow
        from cstg.flows.parameters import with_secrets_hidden
        from cstg.flows.states import data_of

        run = with_secrets_hidden({"run": run})["run"]
        page = out and str(Path(out).expanduser().absolute())
        return data_of(run_flow(server, flow.validate, run, None, with_secrets_hidden(settings), page))


def _show(result: ValidationSummary) -> None:
    summary.show_verdict(result.verdict, result.reasons)
    console.show_pairs(words.pairs(result))
    if rows := words.feature_rows(result):
        console.show_table(words.FEATURE_HEADER, rows[:_MOST_FEATURES])
        more = f" --json lists the other {len(rows) - _MOST_FEATURES:,}." if rows[_MOST_FEATURES:] else ""
        console.show(words.effect_note(result) + more)
    if scored := [context for context in result.contexts if context.score is not None]:
        cells = [(one.label, f"{one.rows:,}", words.with_interval(one.score, one.interval)) for one in scored]
        console.show_table(["Context", "Rows", result.metric_name], cells)
    console.show_list("Warnings and notes", words.warnings(result), "bold yellow")

"""One task for each step of a validation. The work is in `cstg.pipeline.validation`."""

from pathlib import Path
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from cstg.messages import progress
from cstg.messages.phrases import count
from cstg.pipeline import validation
from cstg.results.audit import Audit
from cstg.store.read import read_run
from cstg.tasks.base import optional, say, task
from cstg.tasks.tracking.log import Logged
from cstg.tasks.tracking.validation import log_validation, markdown
from cstg.validation.cohort import Cohort
from cstg.validation.records import Validation, ValidationSummary


@task("load-panel", retries=2)
def load_panel(run: str, home: Path) -> Audit:
    """Open the audit whose panel is to be tested."""
    audit = read_run(run, home)
    say(f"Opened {audit.summary.run.name}, in {audit.address}.")
    return audit


@task("load-cohort", retries=2)
def load_cohort(audit: Audit, settings: dict[str, Any], base: Path) -> Cohort:
    """Read and check the cohort. A source that does not answer is tried again."""
    cohort = validation.read_cohort(audit, validation.cohort_settings(audit, settings, base))
    say(f"Read {count(len(cohort.sample.y), 'row')}, with {count(len(cohort.findings), 'finding')}.")
    return cohort


@task("evaluate")
def evaluate(audit: Audit, cohort: Cohort) -> Validation:
    """Score the panel, see which effects replicate, and give the verdict."""
    progress.stage("Scoring the panel")
    result = validation.evaluate(audit, cohort)
    say(result.summary.check.message)
    return result


@task("store")
def store(result: Validation, out: Path | str | None, home: Path) -> Validation:
    """Write the page and the summary."""
    stored = validation.store(result, out, home)
    say(f"The page is {stored.page}.")
    return stored


@task("log-to-mlflow", retries=1)
def log_to_mlflow(result: Validation, home: Path, experiment: str) -> Logged:
    """Log a stored validation beside its audit, unless it is there already."""
    progress.stage("Logging to MLflow")
    logged = log_validation(result, home, experiment)
    say(f"Logged as MLflow run {logged.run_id}.")
    return logged


log = optional(log_to_mlflow)  # if MLflow stays down, the validation is still on disk


@task("announce")
def announce(summary: ValidationSummary) -> None:
    """Attach the summary to the flow run, and emit cstg.validation.pass, .fail or .inconclusive."""
    create_markdown_artifact(markdown(summary), key="cstg-validation")
    audit, event = summary.audit, f"cstg.validation.{summary.verdict}"
    resource = {"prefect.resource.id": f"cstg.audit.{audit.id}", "prefect.resource.name": audit.name}
    payload = {
        "verdict": summary.verdict,
        "reasons": summary.reasons,
        "score": summary.score,
        "folder": audit.folder,
    }
    emit_event(event, resource=resource, payload=payload)
    say(f"Emitted {event}.")

"""Log a stored validation as one MLflow run, under its audit's run if that is there."""

from pathlib import Path

import mlflow

from cstg.report import validation_text
from cstg.report.exports import escaped
from cstg.report.text import file_name, short
from cstg.store.identity import digest
from cstg.store.tracking import server
from cstg.tasks.tracking import writing
from cstg.tasks.tracking.log import Logged
from cstg.validation.records import Validation, ValidationSummary

_VALIDATION_ID = "cstg.validation"


def log_validation(result: Validation, home: Path, experiment: str) -> Logged:
    """Log `result` unless it is there already. Any failure is a TransientError."""
    mark = digest(result.summary.as_dict())
    advice = "Its page is safe, and the same command logs it later."
    with writing.opened(home, experiment, "the validation", advice) as (client, found):
        place = found.experiment_id
        run_id = writing.earlier_run(client, place, _VALIDATION_ID, mark) or _new_run(
            client, place, result, mark
        )
    return Logged(run_id, server.run_page(client.tracking_uri, found, run_id))


def markdown(summary: ValidationSummary) -> str:
    return "\n\n".join(map(escaped, validation_text.lines(summary)))


def _new_run(client: mlflow.MlflowClient, experiment: str, result: Validation, mark: str) -> str:
    assert result.page is not None
    summary = result.summary
    tags = {
        _VALIDATION_ID: mark,
        "cstg.validates": summary.audit.id,
        "validation_verdict": summary.verdict,
        "verdict": summary.verdict,
        "mlflow.source.name": f"cstg: validation, {summary.verdict}",
        "score_metric": summary.metric,
        "mlflow.note.content": markdown(summary),
    }
    audit = f"{server.tag_filter(server.AUDIT_ID, summary.audit.id)} AND status = 'FINISHED'"
    if parents := client.search_runs([experiment], audit):
        tags["mlflow.parentRunId"] = parents[0].info.run_id
    cohort = short(file_name(summary.data[0]))
    name = f"validation on {cohort} of {summary.audit.name} #{summary.audit.id[:4]} · {summary.verdict}"
    run_id = writing.begin_run(client, experiment, name, tags).run_id
    parameters = {"data": ", ".join(summary.data), "rows": str(summary.rows), "target": summary.target}
    writing.log_values(client, run_id, _metrics(summary), parameters)
    client.log_artifact(run_id, str(result.page))
    client.log_dict(run_id, summary.as_dict(), "validation.json")
    client.set_terminated(run_id)
    return run_id


def _metrics(summary: ValidationSummary) -> dict[str, float]:
    """Undefined values are left out, because NaN matches no filter."""
    low, high = summary.interval or (None, None)
    slope = summary.calibration.slope if summary.calibration else None
    replicated = [feature.replicated for feature in summary.features]
    values = {
        "validation_score": summary.score,
        "validation_score_low": low,
        "validation_score_high": high,
        "validation_skill": summary.skill,
        "development_score": summary.development.held_out if summary.development else None,
        "calibration_slope": slope.estimate if slope else None,
        "features_replicated": replicated.count(True),
        "features_not_replicated": replicated.count(False),
        "validated": summary.verdict == "pass",
    }
    return {name: float(value) for name, value in values.items() if value is not None}

"""Log a stored validation as one MLflow run, under its audit's run if that is there."""

import time
import warnings
from pathlib import Path

import mlflow
from mlflow.entities import Metric, Param

from cstg.errors import TransientError
from cstg.messages.secrets import redact
from cstg.report import validation_text
from cstg.report.exports import escaped
from cstg.report.text import file_name, short
from cstg.results.validation import Validation, ValidationSummary
from cstg.store.identity import digest
from cstg.store.tracking import server
from cstg.tasks.tracking.log import Logged

_VALIDATION_ID = "cstg.validation"


def log_validation(result: Validation, home: Path, experiment: str) -> Logged:
    """Log `result` unless it is there already. Any failure is a TransientError."""
    uri, mark = server.tracking_uri(home), digest(result.summary.as_dict())
    try:
        # Some of MLflow's warnings override the filters, so they are caught instead.
        with warnings.catch_warnings(record=True):
            client = server.connect(uri)
            found = server.experiment(client, experiment, home)
            place = found.experiment_id
            run_id = _finished(client, place, _VALIDATION_ID, mark) or _new_run(client, place, result, mark)
    except Exception as error:
        raise TransientError(
            redact(f"MLflow at {uri} did not take the validation ({server.cause(error)}). ")
            + "Its page is safe on disk, and the same command logs it later."
        ) from None
    return Logged(run_id, server.page(uri, found, run_id) if server.is_remote(uri) else None)


def markdown(summary: ValidationSummary) -> str:
    return "\n\n".join(map(escaped, validation_text.lines(summary)))


def _finished(client: mlflow.MlflowClient, experiment: str, tag: str, hexadecimal: str) -> str | None:
    """The finished run whose `tag` is this number, which may come from a stored file and goes into a query."""
    value = f"{int(hexadecimal, 16):0{len(hexadecimal)}x}"
    runs = client.search_runs([experiment], f"tags.`{tag}` = '{value}' AND status = 'FINISHED'")
    return runs[0].info.run_id if runs else None


def _new_run(client: mlflow.MlflowClient, experiment: str, result: Validation, mark: str) -> str:
    assert result.page is not None
    summary, now = result.summary, int(time.time() * 1000)
    tags = {
        _VALIDATION_ID: mark,
        "cstg.validates": summary.audit.id,
        "validation_verdict": summary.verdict,
        "score_metric": summary.metric,
        "mlflow.note.content": markdown(summary)[:5000],
    }
    if parent := _finished(client, experiment, server.AUDIT_ID, summary.audit.id):
        tags["mlflow.parentRunId"] = parent
    name = (
        f"validation on {short(file_name(summary.data[0]))} of {summary.audit.name} #{summary.audit.id[:4]}"
    )
    run_id = client.create_run(experiment, now, tags, name).info.run_id
    parameters = {
        "data": ", ".join(summary.data)[:5000],
        "rows": str(summary.rows),
        "target": short(summary.target, 500),
    }
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, 0) for key, value in _metrics(summary).items()],
        params=[Param(key, value) for key, value in parameters.items()],
    )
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

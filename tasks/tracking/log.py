"""Log a stored audit as one MLflow run, with a run under it for each of its other selectors."""

import json
import shlex
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, LoggedModelStatus, RunInfo
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from cstg.config import RunSettings
from cstg.data import Schema
from cstg.messages import progress
from cstg.messages.secrets import redact
from cstg.results.audit import Audit
from cstg.signature.panel import PANEL
from cstg.store.identity import digest, table_name
from cstg.store.tracking import server
from cstg.store.write import HEAT_MAP, MATRIX, RUN_FILES, write_matrices
from cstg.tasks.tracking import fields, packaging, registry, writing


@dataclass(frozen=True)
class Logged:
    """`url` is the run's page, where there is a server to show it."""

    run_id: str
    url: str | None


def log_audit(result: Audit, home: Path, settings: RunSettings) -> Logged:
    """Log `result` unless it is there already, and register its model if that is asked for.

    Parameters
    ----------
    result : Audit
        A stored audit.
    home : Path
        Holds MLflow's database if no server is named.
    settings : RunSettings
        Its `experiment`, `register` and `alias` count, and not those that the audit was stored with.

    Returns
    -------
    Logged

    Raises
    ------
    TransientError
        It says how to log the audit later. A `RefusedError` if MLflow is up, and so may take other audits.
    """
    command = _log_command(result, settings)
    advice = f"The results are safe. To log them later: {command}"
    with writing.opened(home, settings.experiment, "the run", advice) as (client, experiment):
        place = experiment.experiment_id
        run_id = writing.earlier_run(client, place, server.AUDIT_ID, result.summary.run.id)
        run_id = run_id or _new_run(client, place, result)
        _log_other_selectors(client, place, run_id, result)
    # An audit without a signature leaves its final model as a version, which no alias will ever point to.
    model = "panel" if result.summary.signature and result.panel else "model" if result.model else None
    if settings.register and model:
        advice = f"The run is logged. To register it later: {command}"
        with writing.refusals(client.tracking_uri, "the model into its registry", advice):
            registry.register(client, run_id, model, settings.register, settings.alias)
    elif settings.register:
        progress.warn(f"Nothing was registered, because the run in {result.address} has no model.")
    return Logged(run_id, server.run_page(client.tracking_uri, experiment, run_id))


def _log_command(result: Audit, settings: RunSettings) -> str:
    """The command that does the same, with a flag for each setting that the audit was not stored with."""
    words = ["cstg", "log", str(result.address)]
    for name in ("experiment", "register", "alias"):
        if getattr(settings, name) not in (None, getattr(result.config, name)):
            words.append(f"--{name}={getattr(settings, name)}")
    return shlex.join(words)


def _new_run(client: mlflow.MlflowClient, experiment: str, result: Audit) -> str:
    assert result.folder is not None
    summary = result.summary
    started = _started(result)
    run = writing.begin_run(client, experiment, fields.run_name(result), fields.tags(result), started)
    writing.log_values(client, run.run_id, fields.metrics(summary), fields.parameters(result))
    client.log_inputs(run.run_id, [_dataset(result)])
    for file in RUN_FILES:
        if (result.folder / file).exists():
            client.log_artifact(run.run_id, str(result.folder / file))
    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        _log_heat_map(client, run.run_id, result, Path(scratch))
        if result.model:
            _log_model(client, run, Path(scratch, "model"), result.model.schema, result.model.to_files())
        if result.panel and result.panel.columns:
            # Without its other file, which only a validation needs.
            files = {PANEL: result.panel.to_files()[PANEL]}
            _log_model(client, run, Path(scratch, "panel"), result.panel.schema, files)
    client.set_terminated(run.run_id, end_time=started + int(summary.run.seconds * 1000))
    return run.run_id


def _log_other_selectors(client: mlflow.MlflowClient, experiment: str, parent: str, result: Audit) -> None:
    """Log those that are not under the run `parent` already."""
    summary, configs = result.summary, result.config.other_audits()
    for number, other in enumerate((summary.selectors or [])[1:], 1):
        mark = digest([parent, number])
        if writing.earlier_run(client, experiment, server.OTHER_SELECTOR_ID, mark):
            continue
        tags = fields.selector_tags(summary, other) | {
            server.OTHER_SELECTOR_ID: mark,
            "mlflow.parentRunId": parent,
        }
        name = f"{other.name} · {summary.run.name} #{summary.run.id[:4]}"
        run_id = writing.begin_run(client, experiment, name, tags, _started(result)).run_id
        parameters = fields.selector_parameters(summary, configs[other.name], other.tuning)
        writing.log_values(client, run_id, fields.selector_metrics(other), parameters)
        client.log_inputs(run_id, [_dataset(result)])
        with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
            write_matrices(Path(scratch, MATRIX), {"": result.others[other.name]}, result)
            client.log_artifacts(run_id, scratch)
        client.set_terminated(run_id, end_time=_started(result) + int(summary.run.seconds * 1000))


def _started(result: Audit) -> int:
    return round(datetime.fromisoformat(result.summary.run.started).timestamp() * 1000)


def _dataset(result: Audit) -> DatasetInput:
    """With our own digest, because MLflow's reads only the first 10,000 rows."""
    data, sources = result.summary.data, redact(result.config.data)
    is_url = bool(sources) and "://" in sources[0]
    dataset = Dataset(
        name=server.fitted(table_name(result.config), server.LONGEST_NAME),
        digest=data.digest[:16],
        source_type="http" if is_url else "local",
        # JSON spends up to 12 bytes on a character, and MLflow takes 65,535.
        source=json.dumps({"url" if is_url else "uri": server.fitted(", ".join(sources), 5000)}),
        profile=json.dumps({"num_rows": data.rows, "num_features": len(data.features)}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])


def _log_heat_map(client: mlflow.MlflowClient, run_id: str, result: Audit, scratch: Path) -> None:
    try:
        from cstg.report.figures import heatmap_png

        (scratch / HEAT_MAP).write_bytes(heatmap_png(result))
    except Exception as error:
        client.set_tag(run_id, "cstg.warning", f"{HEAT_MAP} could not be drawn: {error!r}"[:500])
    else:
        client.log_artifact(run_id, str(scratch / HEAT_MAP))


def _log_model(
    client: mlflow.MlflowClient, run: RunInfo, folder: Path, schema: Schema, files: dict[str, bytes]
) -> None:
    """What `mlflow.pyfunc.log_model` does, without its global state. The model has the name of `folder`."""
    try:
        logged = client.create_logged_model(run.experiment_id, folder.name, run.run_id)
    except MlflowException:
        # MLflow 2 and some hosted servers have no logged models, and keep a model among the run's files.
        packaging.save_model(folder, Model(artifact_path=folder.name, run_id=run.run_id), schema, files)
        client.log_artifacts(run.run_id, str(folder), folder.name)
        return
    status = LoggedModelStatus.FAILED
    try:
        header = Model(artifact_path=logged.artifact_location, run_id=run.run_id, model_id=logged.model_id)
        packaging.save_model(folder, header, schema, files)
        client.log_model_artifacts(logged.model_id, str(folder))
        client.log_outputs(run.run_id, [LoggedModelOutput(logged.model_id, step=0)])
        status = LoggedModelStatus.READY
    finally:
        client.finalize_logged_model(logged.model_id, status)

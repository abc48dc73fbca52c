"""Log a stored audit as one MLflow run."""

import json
import tempfile
import time
import warnings
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import distributions
from pathlib import Path

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Param, RunInfo
from mlflow.models import Model

import cstg
from cstg.errors import TransientError
from cstg.messages.secrets import link, redact
from cstg.results.audit import Audit
from cstg.store.identity import table_name
from cstg.store.tracking import server
from cstg.store.write import HEAT_MAP, RUN_FILES
from cstg.tasks.tracking import fields


@dataclass(frozen=True)
class Logged:
    """`url` is the run's page, where there is a server to show it."""

    run_id: str
    url: str | None


def log_audit(result: Audit, home: Path, experiment: str) -> Logged:
    """Log `result` unless it is there already. Any failure is an error that says how to log it later."""
    uri = server.tracking_uri(home)
    try:
        # Some of MLflow's warnings override the filters, so they are caught instead.
        with warnings.catch_warnings(record=True):
            client = server.connect(uri)
            found = server.experiment(client, experiment, home)
            place = found.experiment_id
            run_id = _earlier_run(client, place, result) or _new_run(client, place, result)
    except Exception as error:
        raise TransientError(
            redact(f"MLflow at {uri} did not take the run ({server.cause(error)}). ")
            + f"The results are safe on disk. To log them later: cstg log {result.folder}"
        ) from None
    return Logged(run_id, server.page(uri, found, run_id) if server.is_remote(uri) else None)


def _earlier_run(client: mlflow.MlflowClient, experiment: str, result: Audit) -> str | None:
    """A finished MLflow run of this audit. One that a crash left half logged is closed and put in the bin."""
    # The ID comes from a stored file and goes into a query.
    audit_id = f"{int(result.summary.run.id, 16):032x}"
    finished = None
    for run in client.search_runs([experiment], f"tags.`{server.AUDIT_ID}` = '{audit_id}'"):
        if run.info.status == "FINISHED":
            finished = run.info.run_id
        else:
            client.set_terminated(run.info.run_id, "KILLED")
            client.delete_run(run.info.run_id)
    return finished


def _new_run(client: mlflow.MlflowClient, experiment: str, result: Audit) -> str:
    assert result.folder is not None
    summary, now = result.summary, int(time.time() * 1000)
    started = int(datetime.fromisoformat(summary.run.started).timestamp() * 1000)
    run = client.create_run(experiment, started, fields.tags(result), fields.run_name(result)).info
    run_id = run.run_id
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, 0) for key, value in fields.metrics(summary).items()],
        params=[Param(key, value) for key, value in fields.parameters(result).items()],
    )
    client.log_inputs(run_id, [DatasetInput(_dataset(result), [InputTag("mlflow.data.context", "audit")])])
    for file in RUN_FILES:
        if (result.folder / file).exists():
            client.log_artifact(run_id, str(result.folder / file))
    with tempfile.TemporaryDirectory(prefix="cstg-") as scratch:
        _log_heat_map(client, run_id, result, Path(scratch))
        if result.model:
            _log_model(client, run, result.model.to_files(), Path(scratch))
    client.set_terminated(run_id, end_time=started + int(summary.run.seconds * 1000))
    return run_id


def _dataset(result: Audit) -> Dataset:
    """With our own digest, because MLflow's reads only the first 10,000 rows."""
    data, sources = result.summary.data, redact(result.config.data)
    return Dataset(
        name=table_name(result.config),
        digest=data.digest[:16],
        source_type="http" if sources and "://" in sources[0] else "local",
        source=json.dumps({"url" if sources and "://" in sources[0] else "uri": ", ".join(sources)}),
        profile=json.dumps({"num_rows": data.rows, "num_features": len(data.features)}),
    )


def _log_heat_map(client: mlflow.MlflowClient, run_id: str, result: Audit, scratch: Path) -> None:
    try:
        from cstg.report.figures import heatmap_png

        (scratch / HEAT_MAP).write_bytes(heatmap_png(result))
    except Exception as error:
        client.set_tag(run_id, "cstg.warning", f"{HEAT_MAP} could not be drawn: {error!r}"[:500])
    else:
        client.log_artifact(run_id, str(scratch / HEAT_MAP))


def _log_model(client: mlflow.MlflowClient, run: RunInfo, files: dict[str, bytes], scratch: Path) -> None:
    """What `mlflow.pyfunc.log_model` does, without its global state."""
    (scratch / "model").mkdir()
    for name, content in files.items():
        (scratch / "model" / name).write_bytes(content)
    model = client.create_logged_model(run.experiment_id, "model", run.run_id)
    mlflow.pyfunc.save_model(
        scratch / "saved",
        mlflow_model=Model(artifact_path=model.artifact_location, run_id=run.run_id, model_id=model.model_id),
        python_model=str(Path(__file__).with_name("model.py")),
        artifacts={"model": str(scratch / "model")},
        # Left to find them itself, MLflow loads the model in a second process.
        pip_requirements=[_requirement()],
    )
    client.log_model_artifacts(model.model_id, str(scratch / "saved"))
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])


def _requirement() -> str:
    """Where this cstg came from. A bare name would have pip fetch whatever an index calls so."""
    found = next(iter(distributions(name="cstg")), None)
    origin = json.loads(found and found.read_text("direct_url.json") or "{}")
    if version_control := origin.get("vcs_info"):
        return f"cstg @ {version_control['vcs']}+{link(origin['url'])}@{version_control['commit_id']}"
    return f"cstg @ {link(origin['url'])}" if origin else f"cstg=={cstg.__version__}"

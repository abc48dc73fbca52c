"""Register a logged audit's panel, and move an alias to it if the audit passed."""

import mlflow
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from cstg.messages import progress
from cstg.store.tracking import runs, server

_STARTED = "cstg.started"
_SHOWN = (server.AUDIT_ID, "verdict", "signature", "drifted", "data_digest")


def register(client: mlflow.MlflowClient, run_id: str, model: str, name: str, alias: str | None) -> None:
    """Make one of the run's models a version of `name`. Doing so again changes nothing.

    Parameters
    ----------
    client : MlflowClient
    run_id : str
        A finished run of an audit.
    model : {"panel", "model"}
    name : str
        The registered model, which is made if need be.
    alias : str, optional
        Goes to this version if the audit passed without drift, unless a later audit has it.
    """
    run = client.get_run(run_id)
    version = _earlier_version(client, run, name) or _new_version(client, run, model, name)
    outcome = _move_alias(client, run, version, alias) if alias else ""
    progress.note(f'The {model} is version {version.version} of "{name}" in MLflow. {outcome}'.strip())


def _earlier_version(client: mlflow.MlflowClient, run: Run, name: str) -> ModelVersion | None:
    """The version that this audit has already, be it from another experiment."""
    versions = client.search_model_versions(
        server.tag_filter(server.AUDIT_ID, run.data.tags[server.AUDIT_ID])
    )
    return next((version for version in versions if version.name == name), None)


def _new_version(client: mlflow.MlflowClient, run: Run, model: str, name: str) -> ModelVersion:
    logged = runs.logged_model(client, run, model)
    if logged is None and model not in [file.path for file in client.list_artifacts(run.info.run_id)]:
        raise LookupError(f"the model of the run {run.info.run_id} was deleted, so delete that run too")
    try:
        client.create_registered_model(name)
    except MlflowException:
        client.get_registered_model(name)  # it usually exists
    tags = {key: value for key, value in run.data.tags.items() if key in _SHOWN}
    return client.create_model_version(
        name,
        source=logged.artifact_location if logged else f"{run.info.artifact_uri}/{model}",
        run_id=run.info.run_id,
        tags=tags | {_STARTED: str(run.info.start_time)},
        description=run.info.run_name,
        model_id=logged.model_id if logged else None,
    )


def _move_alias(client: mlflow.MlflowClient, run: Run, version: ModelVersion, alias: str) -> str:
    """Give `version` the alias if it has earned it, and say in a sentence what became of the alias."""
    name, mark = version.name, f"cstg.alias.{alias}"
    if not runs.has_passed(run):
        cause = "drifted" if run.data.tags["verdict"] == "pass" else "did not pass"
        return f'The alias "{alias}" was not moved, because the audit {cause}.'
    holder = client.get_registered_model(name).aliases.get(alias)
    if str(holder) != str(version.version):
        # Whoever took the alias from this version by hand meant it.
        if mark in version.tags:
            return f'It has had the alias "{alias}" before, and does not take it back.'
        if holder and _started(client.get_model_version(name, holder)) > run.info.start_time:
            return f'The alias "{alias}" stays with version {holder}, which is newer.'
        client.set_registered_model_alias(name, alias, version.version)
    client.set_model_version_tag(name, version.version, mark, "given")
    return f'It has the alias "{alias}".'


def _started(version: ModelVersion) -> int:
    """When its audit started, in milliseconds. A version from elsewhere goes by when it was registered."""
    return int(version.tags.get(_STARTED, version.creation_timestamp))

"""Find and fetch the audits that MLflow holds, whichever release logged them. None of this needs Prefect."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from mlflow.entities import LoggedModel, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from cstg.config import AuditConfig
from cstg.errors import CstgError, InputError, UnreachableError
from cstg.io.text import fold
from cstg.messages.secrets import redact
from cstg.store.home import home
from cstg.store.tracking import server
from cstg.store.write import HEAT_MAP, MODEL_FILES, MODEL_IN_MLFLOW, RUN_FILES, SUMMARY

_UNKNOWN = "RESOURCE_DOES_NOT_EXIST"
_QUESTION = ("target", "treatment", "event", "entry", "exposure", "context", "adjust", "positive")
# No text of the user's goes into a filter. MLflow has no way to escape a quote in one.
_LOGGED_WHOLE = f"tags.`{server.AUDIT_ID}` != '' AND attributes.status = 'FINISHED'"


def download_run(run_id: str, tracking_uri: str, into: Path) -> Path:
    """Fetch a logged audit as a run folder, with its model and its panel.

    Parameters
    ----------
    run_id : str
        MLflow's ID of the run, without "runs:/".
    tracking_uri : str
        As `server.tracking_uri` gives it.
    into : Path
        Where the folder is made, under the name `run_id`.

    Returns
    -------
    Path
        The run folder. Its summary.json arrives last.

    Raises
    ------
    InputError
        If the run is unknown, deleted, half logged or no audit. An `UnreachableError` if MLflow does not answer.
    """
    with _asking(tracking_uri, f"the run {run_id}"):
        client, run = _logged_audit(run_id, tracking_uri)
        folder = into / run_id
        folder.mkdir(parents=True, exist_ok=True)
        artifacts = get_artifact_repository(run.info.artifact_uri, tracking_uri=tracking_uri)
        names = {file.path for file in artifacts.list_artifacts("")} & {*RUN_FILES, HEAT_MAP}
        if SUMMARY not in names:
            raise InputError(
                f"The files of the MLflow run {run_id} are not at {redact(run.info.artifact_uri)}. To share runs "
                "between machines, start the MLflow server with --artifacts-destination, and log them again."
            )
        # The first two releases kept the model's files only in the logged model.
        if names.isdisjoint(MODEL_FILES) and (model := logged_model(client, run, "model")):
            place = f"{model.artifact_location}/{MODEL_IN_MLFLOW}"
            for name in MODEL_FILES:
                get_artifact_repository(place, tracking_uri=tracking_uri).download_artifacts(
                    name, str(folder)
                )
        for name in sorted(names, key=lambda name: name == SUMMARY):
            artifacts.download_artifacts(name, str(folder))
    return folder


def latest_passing(config: AuditConfig, tracking_uri: str | None = None) -> str | None:
    """Find the experiment's newest passing audit of the same question.

    The question is the target, its task and positive class, the event, entry and exposure, the normalisation,
    the contexts and the covariates. The table and the settings of the fits may differ. An audit that drifted has
    not passed. The newest is the one that started last, whenever it was logged. The audit that `new_normal` names
    counts as a pass, and only those that were made with that setting can follow it.

    Parameters
    ----------
    config : AuditConfig
    tracking_uri : str, optional
        By default `server.tracking_uri` of the working directory's home.

    Returns
    -------
    str or None
        MLflow's ID of the run, or None if there is none yet.

    Raises
    ------
    InputError
        If `new_normal` names no audit of the question. An `UnreachableError` if MLflow does not answer.
    """
    uri = tracking_uri or server.tracking_uri(home())
    found = None
    if not server.is_unused(uri):
        with _asking(uri, "the latest passing audit"):
            found = next(_baselines(server.connect(uri), config), None)
    if found is None and config.new_normal:
        raise InputError(
            f'new_normal is "{config.new_normal}", but the experiment "{config.experiment}" has no audit of this '
            "question with that ID. Correct the setting, or log that audit first: cstg log FOLDER"
        )
    return found.info.run_id if found else None


def has_passed(run: Run) -> bool:
    """Whether a logged audit may be a baseline or get an alias: it passed, and it did not drift."""
    return run.data.tags.get("verdict") == "pass" and run.data.tags.get("drifted") != "true"


def logged_model(client: mlflow.MlflowClient, run: Run, name: str) -> LoggedModel | None:
    """The run's logged model of that name. None if it was deleted, or the server has no logged models."""
    for output in run.outputs.model_outputs if run.outputs else ():
        try:
            model = client.get_logged_model(output.model_id)
        except MlflowException as error:
            if error.error_code != _UNKNOWN:
                raise
        else:
            if model.name == name:
                return model
    return None


@contextmanager
def _asking(uri: str, wanted: str) -> Iterator[None]:
    """Turn whatever MLflow raises into an error that names the server and the cause."""
    try:
        yield
    except CstgError:
        raise
    except Exception as error:
        raise UnreachableError(
            redact(f"MLflow at {uri} did not give {wanted} ({server.cause(error)}). ")
            + "Check MLFLOW_TRACKING_URI, and that the server is running."
        ) from None


def _logged_audit(run_id: str, uri: str) -> tuple[mlflow.MlflowClient, Run]:
    """The run, unless it cannot serve as an audit."""
    unknown = InputError(
        redact(f"MLflow at {uri} has no run {run_id}. Check the ID and MLFLOW_TRACKING_URI.")
    )
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,255}", run_id, re.ASCII) or server.is_unused(uri):
        raise unknown
    client = server.connect(uri)
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        raise (unknown if error.error_code == _UNKNOWN else error) from None
    if run.info.lifecycle_stage != "active":
        raise InputError(f"The MLflow run {run_id} was deleted. Restore it in MLflow, or choose another.")
    if server.AUDIT_ID not in run.data.tags:
        raise InputError(
            f'The MLflow run {run_id} ("{run.info.run_name}") is not an audit. Choose one that is.'
        )
    if run.info.status != "FINISHED":
        folder = run.data.tags.get("cstg.folder")
        raise InputError(f"The MLflow run {run_id} is only half logged. To log it anew: cstg log {folder}")
    return client, run


def _baselines(client: mlflow.MlflowClient, config: AuditConfig) -> Iterator[Run]:
    """The audits of the same question that can serve as `latest`, best first."""
    _, experiment = server.find_experiment(client, config.experiment)
    if experiment is None:
        return
    for run in _audits(client, experiment.experiment_id, "tags.verdict = 'pass'", config):
        if has_passed(run) and config.new_normal in (None, run.data.params.get("new_normal")):
            yield run
    if config.new_normal:  # It has only hexadecimal digits.
        accepted = f"tags.`{server.AUDIT_ID}` LIKE '{config.new_normal}%'"
        yield from _audits(client, experiment.experiment_id, accepted, config)


def _audits(
    client: mlflow.MlflowClient, experiment: str, condition: str, config: AuditConfig
) -> Iterator[Run]:
    """The audits of the same question that meet an MLflow filter, newest first."""
    token, condition = None, f"{_LOGGED_WHOLE} AND {condition}"
    while True:
        page = client.search_runs(
            [experiment],
            condition,
            max_results=100,
            order_by=["attributes.start_time DESC"],
            page_token=token,
        )
        yield from (run for run in page if _same_question(run.data.params, config))
        if not (token := page.token):
            return


def _same_question(parameters: dict[str, str], config: AuditConfig) -> bool:
    """Whether a run's parameters ask what `config` does, whatever the order and the letter case of the names."""
    # Without the setting, the table decides among the tasks, and never for a count.
    tasks = [config.task] if config.task else ["regression", "binary", "multiclass", "survival"]
    if parameters.get("task") not in tasks:
        return False
    if parameters.get("normalize", "none") != (config.normalize or "none"):
        return False
    for role in _QUESTION:
        value = getattr(config, role) or []
        asked = value if isinstance(value, str) else ", ".join(value)
        if _names(server.fitted(asked, server.LONGEST_PARAMETER)) != _names(parameters.get(role, "")):
            return False
    return True


def _names(listed: str) -> set[str]:
    return set(map(fold, listed.split(", ")))

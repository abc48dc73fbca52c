"""Which MLflow store and experiment an audit goes to."""

import itertools
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mlflow
import sqlalchemy
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES

from cstg.store.atomic import create_database
from cstg.store.secrets import link, redact

_SQLITE = "sqlite:///"


def tracking_uri(home: Path) -> str:
    # A bare "%" or "?" in a path would be read as part of the URL's syntax.
    path = (home / "mlflow.db").as_posix().replace("%", "%25").replace("?", "%3F")
    return os.environ.get("MLFLOW_TRACKING_URI") or _SQLITE + path


def is_remote(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def connect(uri: str) -> mlflow.MlflowClient:
    if database := _sqlite_file(uri):
        create_database(
            database, lambda draft: mlflow.MlflowClient(_SQLITE + draft.as_posix()).search_experiments()
        )
    if _is_database(uri):
        # MLflow would try an unreachable or damaged database for minutes.
        sqlalchemy.inspect(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)).get_table_names()
    return mlflow.MlflowClient(uri)


def experiment_id(client: mlflow.MlflowClient, name: str, home: Path) -> str:
    """Find or make the experiment. A deleted one keeps its name taken, so the next is "name 2"."""
    uri, location = client.tracking_uri, None
    if _is_database(uri):
        # Left to itself, MLflow would put artifacts under the working directory of the first audit.
        database = _sqlite_file(uri)
        location = ((database.parent if database else home) / "mlartifacts").as_uri()
    names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    while True:
        name = next(names)
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            try:
                # Without this tag the UI opens on its page for language models.
                return client.create_experiment(
                    name, location, {"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException:
                # Another audit may have made it in the meantime.
                if (experiment := client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "active":
            return experiment.experiment_id


def page(address: str, experiment: str, run: str | None = None) -> str:
    runs = f"{link(address).rstrip('/')}/#/experiments/{experiment}/runs"
    return f"{runs}{f'/{run}' if run else ''}?workflowType=machine_learning"


def cause(error: Exception) -> str:
    """What went wrong, in a line."""
    line = redact(str(error)).strip().partition("\n")[0]
    return (
        "it does not answer" if "Max retries exceeded" in line or "timeout exception" in line else line[:300]
    )


def _is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.partition("+")[0] in DATABASE_ENGINES


def _sqlite_file(uri: str) -> Path | None:
    return (
        Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).absolute()
        if uri.startswith(_SQLITE)
        else None
    )

"""Which MLflow store and experiment an audit goes to."""

import itertools
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mlflow
import sqlalchemy
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES

from cstg.messages.phrases import short
from cstg.messages.secrets import link, redact
from cstg.store.atomic import create_database
from cstg.store.home import make_folder

OTHER_SELECTOR_ID = "cstg.other_selector"  # marks the run of one of `other_selectors`, which is no audit
AUDIT_ID = "cstg.id"  # the tag that marks a run as an audit
LONGEST_NAME, LONGEST_TAG, LONGEST_PARAMETER = 250, 5000, 6000
_SQLITE = "sqlite:///"

# MLflow's table starts with no metric in it, and with a green tick for every run that finished.
_VIEW_TAG = "mlflow.sharedViewState.cstg"
_WIDTHS = {
    "attributes.`Run Name`": 480,
    "tags.`verdict`": 110,
    "tags.`signature`": 240,
    "metrics.`score_panel`": 120,
    "metrics.`discoveries`": 110,
    "metrics.`overlap`": 100,
    "metrics.`stability`": 100,
    "tags.`drifted`": 90,
    "tags.`discovered`": 400,
}
_VIEW = {"selectedColumns": list(_WIDTHS), "columnOrder": list(_WIDTHS), "columnWidths": _WIDTHS}
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development", _VIEW_TAG: json.dumps(_VIEW)}


def tracking_uri(home: Path) -> str:
    # A bare "%" or "?" in a path would be read as part of the URL's syntax.
    path = (home / "mlflow.db").as_posix().replace("%", "%25").replace("?", "%3F")
    return os.environ.get("MLFLOW_TRACKING_URI") or _SQLITE + path


def is_remote(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def is_unused(uri: str) -> bool:
    """Whether `uri` names a SQLite file that nothing has been logged to, and that `connect` would make."""
    database = _sqlite_file(uri)
    return database is not None and not database.exists()


def connect(uri: str) -> mlflow.MlflowClient:
    if database := _sqlite_file(uri):
        create_database(
            database, lambda draft: mlflow.MlflowClient(_SQLITE + draft.as_posix()).search_experiments()
        )
    if _is_database(uri):
        # MLflow would try an unreachable or damaged database for minutes.
        sqlalchemy.inspect(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)).get_table_names()
    return mlflow.MlflowClient(uri)


def find_experiment(client: mlflow.MlflowClient, name: str) -> tuple[str, Experiment | None]:
    """The name in use, and its experiment if that exists. A deleted one keeps its name, so the next is "name 2"."""
    candidate, numbers = name, itertools.count(2)
    while (found := client.get_experiment_by_name(candidate)) and found.lifecycle_stage != "active":
        candidate = f"{name} {next(numbers)}"
    return candidate, found


def experiment(client: mlflow.MlflowClient, name: str, home: Path) -> Experiment:
    """Find or make the experiment."""
    uri, location = client.tracking_uri, None
    if _is_database(uri):
        # Left to itself, MLflow would put artifacts under the working directory of the first audit.
        database = _sqlite_file(uri)
        make_folder(beside := database.parent if database else home)
        location = (beside / "mlartifacts").as_uri()
    name, found = find_experiment(client, name)
    if found is None:
        try:
            return client.get_experiment(client.create_experiment(name, location, _EXPERIMENT_TAGS))
        except MlflowException:
            # Another audit may have made it in the meantime.
            if (found := client.get_experiment_by_name(name)) is None:
                raise
    view = json.dumps(_VIEW)
    if found.tags.get(_VIEW_TAG, view) != view:
        client.set_experiment_tag(found.experiment_id, _VIEW_TAG, view)  # that of another release
    return found


def page(address: str, experiment: Experiment, run: str | None = None) -> str:
    """The table of runs, or one run. Without the workflow type, the UI opens its pages for language models."""
    runs = f"{link(address).rstrip('/')}/#/experiments/{experiment.experiment_id}/runs"
    if run:
        return f"{runs}/{run}?workflowType=machine_learning"
    view = "&viewStateShareKey=cstg" if _VIEW_TAG in experiment.tags else ""
    return f"{runs}?workflowType=machine_learning{view}"


def run_page(uri: str, experiment: Experiment, run: str) -> str | None:
    """A run's page, if there is a server to show it."""
    return page(uri, experiment, run) if is_remote(uri) else None


def fitted(text: str, most: int) -> str:
    """`text` as MLflow's database can hold it: valid UTF-8 without NUL, and with a long one's middle left out."""
    return short(text.replace("\0", " ").encode(errors="backslashreplace").decode(), most)


def tag_filter(tag: str, hexadecimal: str) -> str:
    """A search for this value of `tag`. It may come from a stored file, so only a number gets into the query."""
    return f"tags.`{tag}` = '{int(hexadecimal, 16):0{len(hexadecimal)}x}'"


def cause(error: Exception) -> str:
    """What went wrong, in a line."""
    line = redact(str(error)).strip().partition("\n")[0]
    is_silent = any(words in line for words in ("Max retries exceeded", "timeout exception", "timed out"))
    return "it does not answer" if is_silent else line[:300]


def _is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.partition("+")[0] in DATABASE_ENGINES


def _sqlite_file(uri: str) -> Path | None:
    return (
        Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).absolute()
        if uri.startswith(_SQLITE)
        else None
    )

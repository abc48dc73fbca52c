"""What logging an audit and logging a validation have in common."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from mlflow.entities import Experiment, Metric, Param, RunInfo

from cstg.errors import TransientError
from cstg.messages.secrets import redact
from cstg.store.tracking import server


class RefusedError(TransientError):
    """MLflow is up, but did not take this run. It may well take the next."""


@contextmanager
def opened(home: Path, name: str, what: str, advice: str) -> Iterator[tuple[mlflow.MlflowClient, Experiment]]:
    """Yield a client and the experiment `name`. A failure says that MLflow did not take `what`, and `advice`."""
    uri = server.tracking_uri(home)
    with refusals(uri, what, advice, TransientError):
        client = server.connect(uri)
        experiment = server.experiment(client, name, home)
    with refusals(uri, what, advice):
        yield client, experiment


@contextmanager
def refusals(uri: str, what: str, advice: str, kind: type[TransientError] = RefusedError) -> Iterator[None]:
    """Turn any failure into an error of this `kind`, which names the server and the cause."""
    try:
        # Some of MLflow's warnings override the filters, so they are caught instead.
        with warnings.catch_warnings(record=True):
            yield
    except Exception as error:
        raise kind(
            redact(f"MLflow at {uri} did not take {what} ({server.cause(error)}). ") + advice
        ) from None


def earlier_run(client: mlflow.MlflowClient, experiment: str, tag: str, mark: str) -> str | None:
    """The finished run whose `tag` is `mark`. One that was left half logged is put in the bin."""
    finished = None
    for run in client.search_runs([experiment], server.tag_filter(tag, mark)):
        if run.info.status == "FINISHED":
            finished = run.info.run_id
        else:
            client.set_terminated(run.info.run_id, "KILLED")
            client.delete_run(run.info.run_id)
    return finished


def begin_run(
    client: mlflow.MlflowClient, experiment: str, name: str, tags: dict[str, str], started: int | None = None
) -> RunInfo:
    """Make a run that counts as failed until it is ended, so that no error, kill or outage leaves it running."""
    tags = {key: server.fitted(value, server.LONGEST_TAG) for key, value in tags.items()}
    run = client.create_run(experiment, started, tags, server.fitted(name, server.LONGEST_NAME)).info
    client.set_terminated(run.run_id, "FAILED")
    return run


def log_values(
    client: mlflow.MlflowClient, run_id: str, metrics: dict[str, float], parameters: dict[str, str]
) -> None:
    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, 0) for key, value in metrics.items()],
        params=[
            Param(key, server.fitted(value, server.LONGEST_PARAMETER)) for key, value in parameters.items()
        ],
    )

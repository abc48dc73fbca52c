"""Bring a finished run to this machine from wherever it is stored."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cstg.config import AuditConfig
from cstg.config.run import LOGGED
from cstg.errors import InputError, TransientError
from cstg.signature.panel import PANEL
from cstg.store.folder import checkpoint_files
from cstg.store.home import home as usual_home
from cstg.store.place import Place, place_of
from cstg.store.scratch import scratch_folder
from cstg.store.write import HEAT_MAP, RUN_FILES, SUMMARY

Stored = str | os.PathLike[str] | Place


def is_local(run: str | os.PathLike[str]) -> bool:
    """Whether `run` is a path, and neither a URL nor a run in MLflow."""
    return "://" not in str(run) and not str(run).startswith(LOGGED)


@contextmanager
def fetched(run: Stored, home: Path | None = None) -> Iterator[Place]:
    """Have the files of a run at hand. Errors in the block name the run, and not its temporary copy.

    Parameters
    ----------
    run : path, URL, "runs:/ID" or Place
    home : Path, optional
        Whose MLflow store has the run, unless MLFLOW_TRACKING_URI names another.

    Yields
    ------
    Place
    """
    if isinstance(run, Place):
        place = _downloaded(run)
    elif os.fspath(run).startswith(LOGGED):
        place = _from_mlflow(os.fspath(run), home)
    elif is_local(run):
        place = place_of(run)
    else:
        place = _downloaded(place_of(re.sub(rf"/({SUMMARY}|{PANEL})(?=$|\?|::)", "", os.fspath(run))))
    try:
        yield place
    except InputError as error:
        if place.url is None:
            raise
        raise InputError(str(error).replace(str(place.path), place.url)) from error


def latest_pass(config: AuditConfig, home: Path | None = None) -> str | None:
    """The experiment's newest passing audit of the same question, as "runs:/ID". None if it has none yet."""
    from cstg.store.tracking import runs, server  # MLflow is slow to load

    run_id = runs.latest_passing(config, server.tracking_uri(home or usual_home()))
    return run_id and LOGGED + run_id


def _downloaded(place: Place) -> Place:
    """`place` with the files of one whole run, or with whatever it has if it holds no audit."""
    if place.url is None:
        return place
    place.fetch([SUMMARY])
    summary = place.path / SUMMARY
    if not summary.exists() and checkpoint_files(place):
        raise InputError(f"The audit in {place.url} has not finished. Repeat its command, which resumes it.")
    first = summary.exists() and summary.read_bytes()
    summary.unlink(missing_ok=True)
    place.fetch([HEAT_MAP, *reversed(RUN_FILES)])  # the summary again, last
    if first != (summary.exists() and summary.read_bytes()):
        raise TransientError(f"The run in {place.url} was being replaced as it was read. Try again.")
    return place


def _from_mlflow(run: str, home: Path | None) -> Place:
    """A copy of the run that "runs:/ID" names, with or without the path of an artifact after it."""
    from cstg.store.tracking import runs, server  # MLflow is slow to load

    run_id = run.removeprefix(LOGGED).lstrip("/").partition("/")[0]
    folder = runs.download_run(run_id, server.tracking_uri(home or usual_home()), scratch_folder())
    return Place(folder, LOGGED + run_id)

"""The Python interface: audit a table, and open or compare finished audits."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cstg.drift import comparison
from cstg.errors import InputError
from cstg.results.audit import AuditResult
from cstg.results.model import FittedModel
from cstg.runner.audit import opened
from cstg.runner.inputs import read_inputs
from cstg.runner.progress import Progress
from cstg.runner.settings import configure
from cstg.store.read import read_model, read_run

PathLike = str | os.PathLike[str]


def audit(
    data: pd.DataFrame | PathLike | Sequence[PathLike] | None = None,
    *,
    config: PathLike | None = None,
    **settings: Any,
) -> AuditResult:
    """Audit a table in this process, with neither Prefect nor MLflow.

    `data` is a DataFrame, a path or URL, or several to join on `id`. The keywords are the settings of the
    TOML file, such as `target`, `context`, `resamples`, `seed`, `model` and `selector`, and win over the file
    named by `config`. Nothing is written unless `out` names a folder; there, the same call resumes an
    interrupted audit and returns a finished one. `baseline` is a run folder to compare with.
    """
    frame = data if isinstance(data, pd.DataFrame) else None
    if frame is not None:
        settings["data"] = []
    elif isinstance(data, str | os.PathLike | list | tuple):
        settings["data"] = data
    elif data is not None:
        raise InputError(f"The table must be a pandas DataFrame or a path, not a {type(data).__name__}.")
    with opened(read_inputs(configure(config, settings), frame), Progress()) as running:
        return running.run()


def load(run_folder: PathLike) -> AuditResult:
    """Open a finished audit. No code that its files name is imported or run."""
    return read_run(run_folder)


def load_model(run_folder: PathLike) -> FittedModel:
    """The audit's final model, fitted on all rows, which predicts from raw columns."""
    return read_model(run_folder)


def compare(before: AuditResult | PathLike, after: AuditResult | PathLike) -> comparison.Comparison:
    """Which features came and went between two audits or run folders, and whether that is drift."""
    first, second = (run if isinstance(run, AuditResult) else read_run(run) for run in (before, after))
    return comparison.compare(first, second)

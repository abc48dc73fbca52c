"""Audit a table, and open or compare finished audits."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cstg.api.panel import Panel, ValidationResult
from cstg.api.results import AuditResult, Comparison
from cstg.config.file import configure
from cstg.drift.comparison import compare_audits
from cstg.errors import InputError
from cstg.io.frames import is_sparse
from cstg.pipeline import validation
from cstg.pipeline.direct import run_audit
from cstg.pipeline.loading import load_inputs
from cstg.results.audit import Audit
from cstg.results.model import FittedModel
from cstg.store.home import home
from cstg.store.read import read_model, read_panel, read_run

PathLike = str | os.PathLike[str]


def audit(
    data: pd.DataFrame | PathLike | Sequence[PathLike] | None = None,
    *,
    config: PathLike | None = None,
    **settings: Any,
) -> AuditResult:
    """Audit a table in this process, with neither Prefect nor MLflow.

    Parameters
    ----------
    data : DataFrame, sparse matrix, path, URL or a list of them, optional
        The table. A matrix's columns go by number, from 1 or with -1 for the last.
        Several files are joined on the setting `id`. By default, the setting `data` of `config`.
    config : path, optional
        A TOML file of settings.
    **settings
        Settings by their TOML names, which win over the file: `target`, `context`, `resamples`, `seed`,
        `model`, `selector` and so on. Nothing is written unless `out` names a folder or a URL; there, the same call
        resumes an interrupted audit and returns a finished one. `baseline` is a run to compare with,
        as `cstg.load` takes it, or "latest": the newest pass in MLflow.

    Returns
    -------
    AuditResult

    Raises
    ------
    InputError
        If the table or a setting cannot be used. The message names the cause and the fix.

    Examples
    --------
    >>> result = cstg.audit("heart.csv", target="disease", context=["age", "sex"])
    >>> result.verdict
    'pass'
    """
    frame = None
    if isinstance(data, pd.DataFrame) or is_sparse(data):
        frame, settings["data"] = data, []
    elif isinstance(data, str | os.PathLike | list | tuple):
        settings["data"] = data
    elif data is not None:
        raise InputError(f"The table must be a pandas DataFrame or a path, not a {type(data).__name__}.")
    return AuditResult(run_audit(load_inputs(configure(config, settings), frame)))


def load(run_folder: PathLike) -> AuditResult:
    """Open a finished audit. No code that its files name is imported or run.

    Parameters
    ----------
    run_folder : path, URL or "runs:/ID"
        The folder that an audit wrote, in this release or an earlier one, or its run in MLflow.

    Returns
    -------
    AuditResult
    """
    return AuditResult(read_run(run_folder))


def load_model(run_folder: PathLike) -> FittedModel:
    """Open an audit's final c-STG, which was fitted on all rows.

    Parameters
    ----------
    run_folder : path, URL or "runs:/ID"
        A run, or any folder with model.json and model.safetensors.

    Returns
    -------
    FittedModel
        It predicts from raw columns.
    """
    return read_model(run_folder)


def load_panel(run: PathLike) -> Panel:
    """Open an audit's panel: the small frozen model of its signature.

    Parameters
    ----------
    run : path, URL or "runs:/ID"
        A run, or its panel.json.

    Returns
    -------
    Panel
        It predicts from its own `columns` alone.
    """
    return Panel(read_panel(run))


def compare(before: AuditResult | PathLike, after: AuditResult | PathLike) -> Comparison:
    """Say what changed between two audits, and whether that is drift.

    Parameters
    ----------
    before, after : AuditResult, path, URL or "runs:/ID"
        The earlier and the later audit. Columns and contexts are matched by name.

    Returns
    -------
    Comparison
    """
    return Comparison(compare_audits(_audit_of(before), _audit_of(after)))


def validate(
    run: AuditResult | PathLike,
    data: pd.DataFrame | PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    **settings: Any,
) -> ValidationResult:
    """Test an audit's frozen panel on a second cohort. Nothing is selected or fitted again.

    Parameters
    ----------
    run : AuditResult, path, URL or "runs:/ID"
        The audit.
    data : DataFrame, path, URL or a list of them
        The cohort. It needs only the panel's `columns` and the target.
    out : path, optional
        A folder or an .html file for the page. Without it, nothing is written.
    **settings
        `target`, `group`, `id`, `positive`, `missing` and the options for reading files, for a cohort that
        names or spells things differently.

    Returns
    -------
    ValidationResult

    Raises
    ------
    InputError
        If the cohort lacks a column, or its target cannot be coded as the audit's was.

    Examples
    --------
    >>> cstg.validate(result, "second_hospital.csv").verdict
    'pass'
    """
    audited, is_path = _audit_of(run), isinstance(data, str | os.PathLike | list | tuple)
    options = validation.cohort_settings(audited, settings | {"data": data if is_path else []})
    result = validation.evaluate(audited, validation.read_cohort(audited, options, None if is_path else data))
    return ValidationResult(validation.store(result, out, home()) if out else result)


def _audit_of(run: AuditResult | PathLike) -> Audit:
    return run._audit if isinstance(run, AuditResult) else read_run(run)

"""Open a finished run. Stored files are data: nothing that they name is imported or run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load

from cstg.config import AuditConfig
from cstg.errors import InputError
from cstg.results.audit import Audit
from cstg.results.model import FittedModel
from cstg.results.summary import FORMAT_VERSION, Summary
from cstg.selection.matrix import Matrix, Selection
from cstg.signature.panel import PANEL, PANEL_ROWS, FrozenPanel
from cstg.store.fetch import Stored, fetched
from cstg.store.gates import read_gates
from cstg.store.migrations.evidence import migrate_evidence, migrate_panel
from cstg.store.write import ARRAYS, GATES, HEAT_MAP, MODEL_FILES, MODEL_IN_MLFLOW, SUMMARY


def read_run(run: Stored, home: Path | None = None) -> Audit:
    """Open a run as `fetched` takes it, or raise an InputError that says what is wrong with it."""
    with fetched(run, home) as place:
        return replace(_read_folder(_locate(place.path)), url=place.url)


def read_model(run: Stored) -> FittedModel:
    """The final model, from a run or any folder that holds its two files."""
    with fetched(run) as place:
        return _read_model(place.path)


def read_panel(run: Stored) -> FrozenPanel:
    """The panel, from a run, from any folder that holds panel.json, or from such a file."""
    with fetched(run) as place:
        return _read_panel(place.path)


def read_summary(folder: Path) -> Summary:
    """Read and validate the summary.json in `folder`."""
    with _reading(folder / SUMMARY):
        summary = json.loads((folder / SUMMARY).read_bytes())
        version = summary["format_version"]
        newer = version > FORMAT_VERSION
    if newer:
        raise InputError(
            f"{folder} has format version {version}, and this release of cstg reads up to {FORMAT_VERSION}. "
            "Upgrade cstg to open it."
        )
    with _reading(folder / SUMMARY):
        return Summary.model_validate(summary)


def _read_folder(folder: Path) -> Audit:
    summary = read_summary(folder)
    contexts, features = [context.label for context in summary.contexts], summary.data.features
    with _reading(folder / SUMMARY):
        # Not from config.toml: people edit that to vary a run, and half of it is still valid TOML.
        config = AuditConfig.parse(summary.run.settings)
    with _reading(folder / ARRAYS):
        arrays = load((folder / ARRAYS).read_bytes())
        resamples, others = arrays.pop("resamples"), {}
        for name in (other.name for other in (summary.selectors or [])[1:]):
            Z = np.unpackbits(arrays.pop(f"Z.{name}"), axis=2, count=len(features)).astype(bool)
            others[name] = Matrix(arrays.pop(f"resamples.{name}"), Z)
    with _reading(folder / GATES):
        gates, weights, effects = read_gates(folder / GATES, resamples, contexts, features)
    model = _read_model(folder) if summary.run.model and not _left_in_mlflow(folder) else None
    evidence = {name.removeprefix("evidence."): array for name, array in arrays.items()}
    with _reading(folder / ARRAYS):
        selection = Selection(resamples, gates, weights, effects, migrate_evidence(evidence, summary, model))
    has_panel = (summary.panel and summary.panel.columns) or (folder / PANEL).exists()
    panel = _read_panel(folder) if has_panel else None
    return Audit(summary, config, selection, model, folder, panel, others=others)


def _read_model(given: Path) -> FittedModel:
    if (folder := _model_folder(given)) is None:
        folder = _locate(given)
        if not read_summary(folder).run.model:
            raise InputError(
                f"The run in {folder} has no final model: it audited another selector, or that fit failed."
            )
        if _left_in_mlflow(folder):
            raise InputError(
                f"MLflow keeps this run's model apart from the files in {folder}. Give runs:/ID instead."
            )
    files = {}
    for name in MODEL_FILES:
        with _reading(folder / name):
            files[name] = (folder / name).read_bytes()
    with _reading(folder / "model.*"):
        return FittedModel.from_files(files)


def _read_panel(path: Path) -> FrozenPanel:
    if path.name == SUMMARY or not (path.is_file() or (path / PANEL).exists()):
        path = _locate(path)
        summary = read_summary(path)
        if not (path / PANEL).exists() and not (summary.panel and summary.panel.columns):
            raise InputError(summary.why_no_panel)
    file = path if path.is_file() else path / PANEL
    with _reading(file):
        files = {PANEL: file.read_bytes()}
        if file.with_name(PANEL_ROWS).exists():
            files[PANEL_ROWS] = file.with_name(PANEL_ROWS).read_bytes()
        return migrate_panel(FrozenPanel.from_files(files))


def _model_folder(folder: Path) -> Path | None:
    """Where the model's files are: in `folder`, or in the download of an MLflow model that it is or holds."""
    for place in (folder, folder / MODEL_IN_MLFLOW, folder / "model" / MODEL_IN_MLFLOW):
        if any((place / name).exists() for name in MODEL_FILES):
            return place
    return None


def _left_in_mlflow(folder: Path) -> bool:
    """Whether these are a run's artifacts, among which the first two releases did not log the model."""
    return (folder / HEAT_MAP).exists() and _model_folder(folder) is None


def _locate(run: Path) -> Path:
    folder = run.absolute()
    if folder.name == SUMMARY and folder.is_file():
        return folder.parent
    if not folder.is_dir():
        raise InputError(f"{run} is not a run folder. Give the folder that an audit named under Results.")
    if (folder / SUMMARY).exists():
        return folder
    if any(folder.glob("checkpoints/cstg-*")):
        raise InputError(f"The audit in {run} has not finished. Repeat its command, which resumes it.")
    inner = sorted(folder.glob(f"*/{SUMMARY}"))
    hint = f" It holds {len(inner)}, such as {inner[-1].parent}." if inner else ""
    raise InputError(f"{run} is not a run folder: it has no {SUMMARY}.{hint}")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, SafetensorError, pa.ArrowException) as error:
        if isinstance(error, FileNotFoundError):
            problem = "is missing"
        elif isinstance(error, KeyError):
            problem = f"lacks {error}"
        elif isinstance(error, ValidationError):
            first = error.errors()[0]
            problem = f'has a bad "{".".join(map(str, first["loc"]))}" ({first["msg"]})'
        else:
            problem = f"cannot be read ({str(error).strip().rstrip('.')})"
        raise InputError(
            f"The run in {path.parent} is damaged: {path.name} {problem}. "
            "Restore it from a copy, or repeat the audit with --overwrite."
        ) from error

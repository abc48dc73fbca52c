"""The files of a finished run."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from safetensors.numpy import save

from cstg.config import AuditConfig
from cstg.messages.secrets import redact
from cstg.results import effects
from cstg.results.audit import Audit
from cstg.results.summary import Summary
from cstg.selection.matrix import Matrix
from cstg.signature.panel import PANEL, PANEL_ROWS
from cstg.store.atomic import replacing, write_bytes, write_json, write_text
from cstg.store.gates import write_gates

SUMMARY, CONFIG, GATES, ARRAYS = "summary.json", "config.toml", "gates.parquet", "evidence.safetensors"
MATRIX, FREQUENCIES, EFFECTS = "Z.csv", "frequencies.csv", "effects.csv"
OTHER_MATRICES = "Z-other-selectors.csv"
MODEL_FILES = ("model.json", "model.safetensors")
REPORT, COMPARISON = "report.html", "comparison.html"
OTHER_THRESHOLD = "report-threshold-{}.html"
_TABLES, _PAGES = (MATRIX, OTHER_MATRICES, FREQUENCIES, EFFECTS), (REPORT, COMPARISON)
RUN_FILES = (SUMMARY, CONFIG, GATES, ARRAYS, *_TABLES, *MODEL_FILES, PANEL, PANEL_ROWS, *_PAGES)
# Only in MLflow: a picture among a run's artifacts, and the folder of MODEL_FILES within a logged model.
HEAT_MAP, MODEL_IN_MLFLOW = "gates.png", "artifacts/model"

# A repeat of the run should neither land on the original nor need the cluster of that day.
_TRANSIENT = ("out", "overwrite", "dask", "settle_seconds", "newest")


def stored_settings(config: AuditConfig) -> dict[str, Any]:
    """The settings as they are written down: enough to repeat the run, and no credentials."""
    settings = {name: value for name, value in config.as_dict().items() if name not in _TRANSIENT}
    return dict(redact(settings))


def write_run(folder: Path, result: Audit) -> None:
    summary, selection = result.summary, result.selection
    contexts, features = result.contexts, result.features
    hint = "cstg audit --config config.toml" + ("" if result.config.data else " TABLE")
    write_text(folder / CONFIG, f"# To repeat: {hint}\n{tomli_w.dumps(stored_settings(result.config))}")
    with replacing(folder / GATES) as partial:
        write_gates(partial, selection, contexts, features, result.config.threshold)
    arrays = {"resamples": selection.resamples} | {f"evidence.{k}": v for k, v in selection.evidence.items()}
    for name, other in result.others.items():
        arrays |= {f"resamples.{name}": other.resamples, f"Z.{name}": np.packbits(other.Z, axis=2)}
    write_bytes(folder / ARRAYS, save({name: np.asarray(array, order="C") for name, array in arrays.items()}))
    write_matrices(folder / MATRIX, {"": Matrix(selection.resamples, result.Z)}, result)
    if result.others:
        write_matrices(folder / OTHER_MATRICES, result.others, result)
    _write_frequencies(folder / FREQUENCIES, summary)
    _write_for_spreadsheets(folder / EFFECTS, [effects.COLUMNS, *effects.effect_rows(summary.inference)])
    for name, content in result.model.to_files().items() if result.model else ():
        write_bytes(folder / name, content)
    for name, content in result.panel.to_files().items() if result.panel else ():
        write_bytes(folder / name, content)
    write_json(folder / SUMMARY, summary.as_dict())


def write_matrices(path: Path, matrices: Mapping[str, Matrix], result: Audit) -> None:
    """Write some selectors' Z, by their names, or one under the name "".

    With one context that one is a bare 0/1 matrix, as `cstg stability` and other tools take it.
    """
    contexts, features = result.contexts, result.features
    labels = 3 if any(matrices) else 2 if len(contexts) > 1 else 0
    cells = np.full(max(2 * len(features) - 1, 0), ord(","), np.uint8)
    with replacing(path) as partial, partial.open("wb") as stream:
        stream.write(_csv([["selector", "resample", "context"][3 - labels :] + list(map(_inert, features))]))
        for name, matrix in matrices.items():
            for resample, rows in zip(*matrix, strict=True):
                for label, row in zip(contexts, rows, strict=True):
                    cells[::2] = row + ord("0")
                    lead = [name, resample, _inert(label), ""][3 - labels :]
                    stream.write(
                        _csv([lead]).removesuffix(b"\r\n") * bool(labels) + cells.tobytes() + b"\r\n"
                    )


def _write_frequencies(path: Path, summary: Summary) -> None:
    rows: list[list[Any]] = [["context", "feature", "frequency", "stable"]]
    for context in summary.contexts:
        stable = set(context.selected)
        for name, share in context.frequency.items():
            rows.append([context.label, name, share, int(name in stable)])
    _write_for_spreadsheets(path, rows)


def _write_for_spreadsheets(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    cells = ([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    # Without the byte-order mark, Excel garbles names that are not ASCII.
    write_bytes(path, "\ufeff".encode() + _csv(cells))


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _inert(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe marks it as text."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

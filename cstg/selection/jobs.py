"""The units of work in an audit, and their results as plain arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.selection.problem import problem_of

FOLDS = 5
_ENOUGH_HELD_OUT = 2500  # rows, which give an AUC to about 0.01
# For each share of a fold's rows, its fits in an audit of 100 resamples or more. The smaller ones only draw a curve.
_FOLD_FITS = {1.0: 6, 0.5: 2, 0.25: 1}
_FEWEST_UNITS = 25


class Job(NamedTuple):
    """resample: one fit. repeat: that resample under another training seed. final: the fit on all rows.

    fold: one of the few fits that stand for the audit in a fold of the signature's cross-validation, or in a
    part of the fold's rows.
    null: a small audit of its own, on the true target for index 0 and on a shuffled one otherwise.
    """

    kind: str
    index: int  # type: ignore[assignment]


@dataclass(frozen=True)
class Fit:
    job: Job
    arrays: dict[str, np.ndarray]
    failure: str | None = None
    resumed: bool = False  # read from a checkpoint
    build: str = ""  # of the engine that trained it


@dataclass(frozen=True)
class ResamplePlan:
    """The `batches` of jobs that are still to train, and the fits that an interrupted run has `stored`."""

    batches: list[list[Job]]
    stored: list[Fit]


def fold_shares(config: AuditConfig, units: int) -> list[float]:
    """For each of a fold's jobs in turn, the share of the fold's rows that it draws on."""
    part = min(config.resamples / 100, 1)
    counts = {
        share: round(part * fits) * (share * units >= _FEWEST_UNITS) for share, fits in _FOLD_FITS.items()
    }
    counts[1.0] = math.ceil(part * _FOLD_FITS[1.0])
    return [share for share, count in counts.items() for _ in range(count)]


def folds_scored(rows: int) -> int:
    """A tall table needs only some of the folds."""
    return min(math.ceil(FOLDS * _ENOUGH_HELD_OUT / rows), FOLDS)


def all_jobs(config: AuditConfig, dataset: Dataset) -> list[Job]:
    """Every job that the settings ask for."""
    counts = {
        "resample": config.resamples,
        "repeat": config.seed_repeats,
        "fold": folds_scored(len(dataset.y)) * len(fold_shares(config, len(problem_of(dataset).units))),
        "null": config.permutations + 1 if config.permutations else 0,
        "final": int(config.has_final_model and bool(dataset.features)),
    }
    return [Job(kind, index) for kind, count in counts.items() for index in range(count)]


def pack_fits(fits: Sequence[Fit]) -> dict[str, np.ndarray]:
    packed = {}
    for fit in fits:
        texts = {"failure": fit.failure or "", "build": fit.build}
        encoded = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
        for name, array in (fit.arrays | encoded).items():
            packed[f"{fit.job.kind}/{fit.job.index}/{name}"] = np.ascontiguousarray(array)
    return packed


def unpack_fits(packed: Mapping[str, np.ndarray]) -> list[Fit]:
    by_job: dict[Job, dict[str, np.ndarray]] = {}
    for key, array in packed.items():
        kind, index, name = key.split("/")
        by_job.setdefault(Job(kind, int(index)), {})[name] = array
    fits = []
    for job, arrays in sorted(by_job.items()):
        failure, build = (bytes(arrays.pop(name, b"")).decode() for name in ("failure", "build"))
        fits.append(Fit(job, arrays, failure or None, resumed=True, build=build))
    return fits


def widened(fits: Sequence[Fit], name: str, contexts: int, features: int) -> np.ndarray:
    """(M, K, d) the array `name` of each fit, with 0 for the features that it screened out."""
    values = np.zeros((len(fits), contexts, features), np.float32)
    for row, fit in zip(values, fits, strict=True):
        row[:, fit.arrays["features"]] = fit.arrays[name]
    return values


def most_kept(fits: Sequence[Fit]) -> int:
    """The most features that the screen left to any of these successful fits."""
    return max(int(fit.arrays.get("kept", [len(fit.arrays["features"])])[0]) for fit in fits)

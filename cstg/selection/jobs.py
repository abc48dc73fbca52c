"""The units of work in an audit, and their results as plain arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cstg.config import AuditConfig
from cstg.data import Dataset

FOLDS = 5
_ENOUGH_HELD_OUT = 2500  # rows, which give an AUC to about 0.01
_RESAMPLES_PER_FOLD_FIT, _MOST_FOLD_FITS = 17, 6  # the folds add at most a third to a default audit's fits


class Job(NamedTuple):
    """resample: one fit. repeat: that resample under another training seed. final: the fit on all rows.

    fold: one of the few fits that stand for the audit in a fold of the signature's cross-validation.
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


def fits_per_fold(config: AuditConfig) -> int:
    return min(math.ceil(config.resamples / _RESAMPLES_PER_FOLD_FIT), _MOST_FOLD_FITS)


def folds_scored(rows: int) -> int:
    """A tall table needs only some of the folds."""
    return min(math.ceil(FOLDS * _ENOUGH_HELD_OUT / rows), FOLDS)


def all_jobs(config: AuditConfig, dataset: Dataset) -> list[Job]:
    """Every job that the settings ask for."""
    counts = {
        "resample": config.resamples,
        "repeat": config.seed_repeats,
        "fold": folds_scored(len(dataset.y)) * fits_per_fold(config),
        "null": config.permutations + 1 if config.permutations else 0,
        "final": int(config.selector is None and bool(dataset.features)),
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

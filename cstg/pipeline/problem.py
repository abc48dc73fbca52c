"""A dataset with what every fit needs from it, worked out once."""

import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cstg.data import Dataset
from cstg.data.resample import Units
from cstg.model.records import CLIP, Table
from cstg.pipeline.baseline import Baseline
from cstg.pipeline.scaling import robust_moments, thinned

_SCORED_ROWS = 20_000  # held-out scores of taller tables use this many rows


class Resample(NamedTuple):
    """`counts` (units,) says how often each unit is trained on; `held_out` rows are never trained on."""

    counts: np.ndarray
    held_out: np.ndarray
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    """Arrays as in Dataset. `classes` is 0 for regression; `clipped` counts wild targets that were pulled in."""

    table: Table
    z: np.ndarray
    feature_of: np.ndarray
    classes: int
    units: Units
    reference: np.ndarray
    assignment: np.ndarray
    weights: np.ndarray
    y_offset: float
    clipped: int

    @property
    def features(self) -> int:
        return int(self.feature_of[-1]) + 1

    @cached_property
    def scored(self) -> np.ndarray:
        return thinned(np.arange(len(self.z), dtype=np.int32), _SCORED_ROWS)

    @cached_property
    def context_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.assignment == k) for k in range(len(self.reference))]

    @property
    def blocks(self) -> np.ndarray:
        """(n,) rows that share a context: exactly where values repeat enough, else by reference context."""
        return self.table.context_of if 10 * len(self.table.contexts) <= len(self.z) else self.assignment

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline(self.table.contexts, self.table.context_of)

    def with_target(self, y: np.ndarray) -> "Problem":
        groups = self.units.of_row if len(self.units) < len(y) else None
        units = Units.of(y.astype(int) if self.classes else None, groups, len(y))
        return replace(self, table=replace(self.table, y=y), units=units)

    def resample(
        self, counts: np.ndarray, seed: tuple[int, ...], held_out: np.ndarray | None = None
    ) -> Resample:
        """`held_out` masks the units to score on: by default, all that `counts` leaves out."""
        mask = counts == 0 if held_out is None else held_out
        return Resample(counts, self.scored[mask[self.units.of_row[self.scored]]], seed)

    def distinct_rows(self, resample: Resample) -> np.ndarray:
        return np.flatnonzero(resample.counts[self.units.of_row])

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 1) values, or (rows, classes) indicators: what a prediction aims at."""
        y = self.table.y[rows, None].astype(float)
        return (y == np.arange(self.classes)).astype(float) if self.classes else y

    def losses(self, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Each row's squared error. For classes that is the Brier score, which no single row can dominate."""
        return np.square(prediction - self.targets(rows)).sum(1)

    def baseline(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The prediction for `rows` of a model that learns from the distinct rows `train` and sees no feature."""
        train = thinned(train)
        prediction = self._baseline.predict(train, self.targets(train), rows)
        if self.classes:
            prediction = prediction.clip(1e-6)
            prediction /= prediction.sum(1, keepdims=True)
        return prediction


_known: dict[int, Problem] = {}


def problem_of(dataset: Dataset) -> Problem:
    """Kept for as long as the dataset lives, since each batch of fits asks again."""
    if id(dataset) not in _known:
        _known[id(dataset)] = _build(dataset)
        weakref.finalize(dataset, _known.pop, id(dataset), None)
    return _known[id(dataset)]


def _build(dataset: Dataset) -> Problem:
    classes = 0 if dataset.task == "regression" else len(dataset.classes)
    y, offset = dataset.y, 0.0
    if not classes:
        # Taking out the level first keeps the digits of a target such as 1e9 + x in float32.
        (offset,), (variance,) = robust_moments(y[:, None])
        y = (y - offset).clip(-CLIP * variance**0.5, CLIP * variance**0.5)
    contexts = dataset.contexts
    return Problem(
        table=Table.of(dataset.x, dataset.z, y),
        z=dataset.z,
        feature_of=dataset.feature_of,
        classes=classes,
        units=Units.of(dataset.y if classes else None, dataset.groups, len(y)),
        reference=contexts.z,
        assignment=contexts.assignment,
        weights=np.asarray(contexts.weights, float),
        y_offset=float(offset),
        clipped=int(np.count_nonzero(y != dataset.y - offset)),
    )

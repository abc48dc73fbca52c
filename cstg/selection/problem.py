"""A dataset with what every fit needs from it, worked out once."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cstg.bayes.space import SearchSpace, search_space
from cstg.data import Dataset
from cstg.data.caching import once_for_each
from cstg.data.resample import Units, shuffled_within
from cstg.model.records import TrainingData
from cstg.outcomes import Outcome, outcome_of
from cstg.selection.adjustment import NullModel, Partialled, partial_out
from cstg.selection.baseline import Baseline
from cstg.selection.scaling import thinned
from cstg.stats.serial import Ordering, filtered_losses

_SCORED_ROWS = 20_000  # held-out scores of taller tables use this many rows


class Resample(NamedTuple):
    """`counts` (units,) says how often each unit is trained on; `held_out` rows are never trained on.

    `shuffled` is the problem that it is drawn from, if that has a shuffled target.
    """

    counts: np.ndarray
    held_out: np.ndarray
    seed: tuple[int, ...]
    shuffled: "Problem | None" = None


@dataclass(frozen=True)
class Problem:
    """Arrays as in Dataset. `clipped` counts wild targets that were pulled in.

    The table's x has the covariates `partialled` out, and its y is the `observed` one as the outcome trains on it.
    """

    table: TrainingData
    z: np.ndarray
    feature_of: np.ndarray
    outcome: Outcome
    units: Units
    reference: np.ndarray
    assignment: np.ndarray
    weights: np.ndarray
    y_offset: float
    clipped: int
    observed: np.ndarray
    partialled: Partialled
    space: Callable[[], SearchSpace]  # built when a shortlist first asks
    ordering: Ordering | None = None
    unclipped: np.ndarray | None = None  # (n,) the target less its offset, if any of it was pulled in
    source: np.ndarray | None = None  # (n,) in a shuffle, the row whose target each row has

    @property
    def classes(self) -> int:
        """How many classes the network predicts; 0 if it predicts an amount."""
        return len(self.outcome.classes)

    @property
    def raw_target(self) -> np.ndarray | None:
        """The target as it is scored, where `losses` are of a clipped or a filtered one."""
        return self.table.y if self.unclipped is None and self.ordering else self.unclipped

    @property
    def features(self) -> int:
        return int(self.feature_of.max(initial=-1)) + 1

    @cached_property
    def scored(self) -> np.ndarray:
        rows = np.arange(len(self.z), dtype=np.int32)
        if self.ordering is None:
            return thinned(rows, _SCORED_ROWS)
        # A row is scored together with those before it, so whole stretches are taken.
        every = -(-len(rows) // _SCORED_ROWS)
        return np.sort(self.ordering.order[rows // 64 % every == 0]).astype(np.int32)

    @cached_property
    def context_samples(self) -> list[np.ndarray]:
        """A few rows for each reference context. One that the user gave may have none near it; then any will do."""
        each = (np.flatnonzero(self.assignment == k) for k in range(len(self.reference)))
        return [thinned(rows if len(rows) else self.scored, 96) for rows in each]

    @cached_property
    def centres(self) -> np.ndarray:
        """(p,) roughly the columns' means, about which their sums of squares keep their precision."""
        sample = self.table.x[thinned(np.arange(len(self.z)), 64)]
        return np.nansum(sample, 0, dtype=float) / np.isfinite(sample).sum(0).clip(1)

    @property
    def blocks(self) -> np.ndarray:
        """(n,) rows that share a context: exactly where values repeat enough, else by reference context."""
        return self.table.context_of if 10 * len(self.table.contexts) <= len(self.z) else self.assignment

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline(self.table.contexts, self.table.context_of)

    @property
    def is_plain(self) -> bool:
        """Whether the target is one column and there are no covariates, so that no fit needs the null model."""
        return self.table.y.ndim == 1 and not self.partialled.covariates.shape[1]

    @cached_property
    def null_model(self) -> NullModel:
        return NullModel(self.outcome, self.table.y, self._baseline, self.partialled.covariates)

    def without_context(self) -> "Problem":
        """The problem in which the context is one more covariate, so that a fit selects the same everywhere."""
        return self._context_as_covariate if self.z.shape[1] else self

    @cached_property
    def _context_as_covariate(self) -> "Problem":
        z = self.z[:, :0]
        table = TrainingData.of(self.table.x, z, self.table.y)
        x = partial_out(table.x, self.z, Baseline(table.contexts, table.context_of)).x
        columns = self._baseline.columns(np.arange(len(z))).astype(np.float32)
        covariates = np.hstack([self.partialled.covariates, columns - columns.mean(0)])
        return replace(
            self,
            table=replace(table, x=x),
            z=z,
            reference=self.reference[:, :0],
            partialled=self.partialled._replace(x=x, covariates=covariates),
        )

    def shuffled(self, rng: np.random.Generator) -> "Problem":
        """The problem whose target has lost its link to the features, and takes its covariates with it."""
        if self.ordering and self.ordering.blocked:
            source = self.ordering.rotated(self.blocks, rng.uniform(0.1, 0.9))
        else:
            together = np.column_stack([self.table.y, self.partialled.covariates])
            _, first, codes = np.unique(together, axis=0, return_index=True, return_inverse=True)
            source = first[shuffled_within(codes.ravel(), self.blocks, self.units, rng)]
        y, partialled = (
            self.table.y[source],
            self.partialled._replace(covariates=self.partialled.covariates[source]),
        )
        groups = self.units.of_row if len(self.units) < len(y) else None
        units = Units.of(self.outcome.strata(y), groups, len(y))
        return replace(
            self,
            table=replace(self.table, y=y),
            units=units,
            partialled=partialled,
            unclipped=None,
            source=source,
        )

    def resample(
        self, counts: np.ndarray, seed: tuple[int, ...], held_out: np.ndarray | None = None
    ) -> Resample:
        """`held_out` masks the units to score on: by default, all that `counts` leaves out."""
        mask = counts == 0 if held_out is None else held_out
        return Resample(counts, self.scored[mask[self.units.of_row[self.scored]]], seed)

    def distinct_rows(self, resample: Resample) -> np.ndarray:
        return (resample.counts > 0).take(self.units.of_row).nonzero()[0]

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Those rows and columns of x. Unless it is far wider, whole rows are the quicker to copy."""
        x = self.table.x
        if x.shape[1] > 8 * len(columns):
            return x.take(rows.astype(np.int64)[:, None] * x.shape[1] + columns)
        return x.take(rows, axis=0).take(columns, axis=1)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 1) values, or (rows, classes) indicators: what a prediction aims at."""
        return self.outcome.targets(self.table.y[rows])

    def losses(self, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """(rows,) the losses by which skill is judged. In time, they are of what is new in each row."""
        if self.ordering is None:
            return self.outcome.losses(self.table.y[rows], prediction)
        return filtered_losses(self._whitening, rows, self.outcome.residuals(self.table.y[rows], prediction))

    @cached_property
    def _whitening(self) -> sparse.csr_array:
        assert self.ordering is not None
        rows = np.arange(len(self.z))
        return self.ordering.whitening(self.residuals(rows, rows).T)

    def baseline(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The prediction for `rows` of a model that learns from the distinct rows `train` and sees no feature."""
        if not self.is_plain:
            return self.outcome.inverse_link(self.null_model.predictor(train, rows))
        train = thinned(train)
        return self.outcome.baseline(self._baseline.predict(train, self.targets(train), rows))

    def residuals(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs) what that baseline leaves unexplained."""
        return self.outcome.residuals(self.table.y[rows], self.baseline(train, rows))


@once_for_each
def problem_of(dataset: Dataset) -> Problem:
    outcome = outcome_of(dataset.task, dataset.schema.target, dataset.classes).as_trained
    target, contexts = outcome.training_target(dataset.y), dataset.contexts
    table = TrainingData.of(dataset.x, dataset.z, target.y)
    partialled = partial_out(table.x, dataset.covariates, Baseline(table.contexts, table.context_of))
    return Problem(
        table=replace(table, x=partialled.x),
        z=dataset.z,
        feature_of=dataset.feature_of,
        outcome=outcome,
        units=Units.of(outcome.strata(dataset.y), dataset.groups, len(dataset.y)),
        reference=contexts.z,
        assignment=contexts.assignment,
        weights=np.asarray(contexts.weights, float),
        y_offset=target.offset,
        clipped=target.clipped,
        observed=dataset.y,
        ordering=dataset.ordering,
        partialled=partialled,
        space=partial(_space_of, weakref.ref(dataset)),
        unclipped=dataset.y - target.offset if target.clipped else None,
    )


def _space_of(alive: Callable[[], Dataset | None]) -> SearchSpace:
    dataset = alive()
    assert dataset is not None
    return search_space(dataset)

"""Regressions of one feature's design beside the rest of a model: on all rows, and on each context's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.data.references import default_level
from cstg.discovery.averaging import Mixture
from cstg.discovery.confirmation import shared
from cstg.discovery.designs import EffectContrast, EffectDesign
from cstg.discovery.model import TermRegression
from cstg.discovery.own_rows import bearing
from cstg.glm.contrasts import Contrast, OrdinaryFit
from cstg.glm.dependence import Serial, clusters_of
from cstg.glm.solver import Response, Whitened

_ROWS_PER_COLUMN = 4
_INFORMATION_PER_COLUMN = 2  # the sum of the rows' weights: four events where half the rows have one
_UNKNOWN = 0.99  # the share of a contrast's variance that is the ridge's, where the rows do not tell it
_UNKNOWN_LOCALLY = 0.5


@dataclass(frozen=True, eq=False)
class ContrastEstimate:
    """One of a design's contrasts, for one class. `estimate` is on the linear predictor, in the target's units."""

    contrast: EffectContrast
    output: int
    estimate: Contrast
    mixture: Mixture | None = None


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates designs beside the terms of `model`."""

    space: SearchSpace
    model: TermRegression

    @cached_property
    def reference_output(self) -> int:
        """The class that the others' odds are measured against."""
        classes, chosen = self.space.classes, self.space.dataset.schema.reference_class
        if not classes:
            return 0
        rows = dict(zip(self.space.dataset.classes, np.bincount(self.space.dataset.y).tolist(), strict=False))
        named = [name for name in classes if name in rows]
        return classes.index(chosen if chosen in classes else default_level(named, [rows[n] for n in named]))

    @cached_property
    def outputs(self) -> np.ndarray:
        classes = len(self.space.classes)
        return np.delete(np.arange(classes), self.reference_output) if classes else np.zeros(1, int)

    def on_every_output(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.tile(values, (len(self.outputs), 1)), np.repeat(self.outputs, len(values))

    def columns_of(self, design: EffectDesign) -> tuple[np.ndarray, np.ndarray]:
        """The design's values for each class, then its nuisance's, and the outputs on which they act."""
        own, nuisance = self.on_every_output(design.columns), self.on_every_output(design.nuisance)
        return np.vstack([own[0], nuisance[0]]), np.append(own[1], nuisance[1])

    def pooled(self, design: EffectDesign, left_out: np.ndarray) -> "DesignFit":
        """On all rows, beside the model's terms but those that the mask `left_out` marks."""
        rest = self.model.terms[~left_out]
        return self._fit(
            design, self.model.fitted, slice(None), self.space.dictionary.values(rest), rest["output"]
        )

    def by_context(self, design: EffectDesign, left_out: np.ndarray) -> Iterator[tuple[int, "DesignFit"]]:
        """On each context's rows alone, with every other coefficient free.

        Where the rows are too few for that, the rest of the pooled fit is one column, and only its size is free.
        """
        dictionary, terms = self.space.dictionary, self.model.terms
        rest = shared(terms[~left_out])[0]
        values, others = dictionary.values(rest), self.model.fitted.predictor.copy()
        own = self.model.coefficients[left_out, None] * dictionary.values(terms[left_out])
        np.subtract.at(others, terms["output"][left_out], own)
        width = (len(design.columns) + len(design.nuisance)) * len(self.outputs)
        for context, (rows, start, room) in self._contexts.items():
            if width + len(rest) + len(start.basis) <= room:
                yield context, self._fit(design, start, rows, values[:, rows], rest["output"])
            elif width + 2 * len(self.outputs) <= len(rows) / _ROWS_PER_COLUMN:
                bare = Whitened(Response.of(start.target.family, start.dependence), start.predictor)
                yield context, self._fit(design, bare, rows, others[:, rows], np.arange(len(others)))

    @cached_property
    def _contexts(self) -> dict[int, tuple[np.ndarray, Whitened, float]]:
        """For each context that can bear a claim: its rows, their target, and how many coefficients they can hold."""
        space, fitted, found = self.space, self.model.fitted, {}
        for context in np.flatnonzero(bearing(space)).tolist() if len(space.context.reference) > 1 else ():
            rows = np.flatnonzero(space.context.assignment == context)
            target = space.take(space.used[rows], np.arange(1)).target
            dependence = target.dependence.learn(fitted.linear.residuals[:, rows])
            if isinstance(dependence, Serial):  # A context's rows are no unbroken series.
                dependence = clusters_of(dependence.clusters.group_of)
            target = replace(target, dependence=dependence)
            start, room = target.start(), target.dependence.informative_rows(len(rows)) / _ROWS_PER_COLUMN
            if target.family.known_dispersion:
                start = Whitened(target, self.model.problem.predictor[:, rows])
                room = min(room, np.square(start.linear.root_weights).sum() / _INFORMATION_PER_COLUMN)
            found[context] = rows, start, room
        return found

    def _fit(
        self,
        design: EffectDesign,
        start: Whitened,
        rows: np.ndarray | slice,
        rest: np.ndarray,
        outputs: np.ndarray,
    ) -> "DesignFit":
        own, own_outputs = self.columns_of(design)
        regression = OrdinaryFit(start, np.vstack([own[:, rows], rest]), np.append(own_outputs, outputs))
        return DesignFit(regression, self.outputs, rows)


@dataclass(frozen=True, eq=False)
class DesignFit:
    """A regression on `rows` whose first coefficients are a design's, for each of `outputs` in turn."""

    regression: OrdinaryFit
    outputs: np.ndarray
    rows: np.ndarray | slice

    def cells(self, contrasts: list[EffectContrast], *, profiled: bool) -> list[ContrastEstimate]:
        """Those of `contrasts` that the rows can tell."""
        contrasts = [one for one in contrasts if one.weights.any() and one.is_borne_by(self.rows)]
        if not contrasts:
            return []
        weights = np.kron(np.eye(len(self.outputs)), [one.weights for one in contrasts])
        # Weights of the file's own size could underflow, so they are estimated at unit size.
        sizes = np.abs(weights).max(1)
        found = self.regression.contrasts(weights / sizes[:, None], profiled=profiled)
        unit = self.regression.problem.target.family.unit
        limit = _UNKNOWN if isinstance(self.rows, slice) else _UNKNOWN_LOCALLY
        keys = [(one, output) for output in self.outputs.tolist() for one in contrasts]
        return [
            ContrastEstimate(*key, one.scaled(size * unit))
            for key, one, size in zip(keys, found, sizes, strict=True)
            if one.assumed < limit
        ]

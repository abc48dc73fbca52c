"""A collapsed Gibbs sampler for a spike-and-slab regression, with many chains.

A model has S slots. Each in turn is emptied and drawn again from all terms at once, with the coefficients
integrated out, so that one move can add, drop or swap a term. Each slot has its own slab width, which makes
the slab Student's t, and the scale of that is learned. sampler.c takes the sweeps. sweeps.py is its twin
for a machine without a compiler, and the tests hold the two together.
"""

from ctypes import CDLL, c_int64
from dataclasses import dataclass

import numpy as np

from cstg import native
from cstg.bayes.moments import Moments
from cstg.bayes.prior import Prior
from cstg.bayes.sweeps import Chance, Slab, Sweeps, Trace

_SLAB = Slab(
    tail=4.0,
    widest=1e6,  # more would let rounding errors grow among terms that are nearly alike
    usual_width=50.0,
    doubt=0.05,
)
_SCALES = np.geomspace(2.5, 1000, 22)  # in standard errors; a narrower slab could not be told from the spike
_FIRST_RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Draws:
    """What B chains saw in R sweeps.

    slots: (B, R, S) term indices, T for none. inclusion: (B, T) each term's probability, averaged over the
    slots' full conditionals and so less noisy than its frequency. coefficients: (T,) the posterior means.
    fit: (B,) the mean log likelihood of each chain's models, up to a constant.
    """

    slots: np.ndarray
    inclusion: np.ndarray
    coefficients: np.ndarray
    fit: np.ndarray

    def then(self, later: "Draws") -> "Draws":
        """These draws followed by more from the same chains."""
        share = self.slots.shape[1] / (self.slots.shape[1] + later.slots.shape[1])
        return Draws(
            np.concatenate([self.slots, later.slots], axis=1),
            share * self.inclusion + (1 - share) * later.inclusion,
            share * self.coefficients + (1 - share) * later.coefficients,
            share * self.fit + (1 - share) * later.fit,
        )


class Chains:
    """B chains that start from the models `slots` (B, S).

    They draw the slab's scale once in `scale_every` sweeps, from `least_scale` standard errors up.
    """

    def __init__(
        self,
        moments: Moments,
        prior: Prior,
        slots: np.ndarray,
        rng: np.random.Generator,
        scale_every: int = 1,
        least_scale: float = 0.0,
    ) -> None:
        self._slots, self._ridges = slots.astype(np.int64, order="C"), np.full(slots.shape, _FIRST_RIDGE)
        self._moments, self._prior, self._rng, self._scale_every = moments, prior, rng, scale_every
        self._scales = _SCALES[least_scale <= _SCALES]

    def run(self, sweeps: int, burn_in: int = 0) -> Draws:
        """Visit every slot `burn_in` times, and then `sweeps` times that count."""
        moments, (chains, slots) = self._moments, self._slots.shape
        shape, terms = (chains, sweeps, slots), len(moments.products)
        trace = Trace(np.empty(shape, np.int64), np.empty(shape), np.zeros((chains, terms)))
        chance = self._chance(burn_in + sweeps)
        if library := native.library("bayes/sampler"):
            self._sweep_in_c(library, burn_in, chance, trace)
        else:
            twin = Sweeps(moments, self._prior, _SLAB, self._scales, self._slots, self._ridges)
            twin.take(burn_in, self._scale_every, chance, trace)
        seen, fitted, inclusion = trace
        fit = moments.log_likelihood(fitted, moments.products[seen]).sum(1) / sweeps
        coefficients = np.bincount(seen.ravel(), fitted.ravel(), terms) / (sweeps * chains)
        return Draws(seen, inclusion[:, :-1] / sweeps, coefficients[:-1], fit)

    def _chance(self, sweeps: int) -> Chance | None:
        rng, (chains, slots) = self._rng, self._slots.shape
        redraws = chains, -(-sweeps // self._scale_every)
        return Chance(
            points=rng.random((chains, sweeps, slots)),
            jitter=rng.standard_normal((*redraws, slots)),
            noise=rng.chisquare(self._moments.df or 1, redraws),
            gumbel=rng.gumbel(size=(*redraws, len(self._scales))),
            empty_widths=rng.chisquare(_SLAB.tail, (*redraws, slots)),
            filled_widths=rng.chisquare(_SLAB.tail + 1, (*redraws, slots)),
        )

    def _sweep_in_c(self, library: CDLL, burn_in: int, chance: Chance | None, trace: Trace) -> None:
        moments, prior = self._moments, self._prior
        sizes = *trace.seen.shape, len(moments.products), prior.features, len(self._scales)
        numbers = np.array([moments.total, moments.least_unexplained, moments.df or 0, *_SLAB])
        if not library.cstg_sweep(
            *map(c_int64, (*sizes, burn_in, self._scale_every)),
            *native.pointers(
                numbers, moments.gram, moments.products, self._scales, self._slots, self._ridges
            ),
            native.pointers(*prior.tables),
            None if chance is None else native.pointers(*chance),
            native.pointers(*trace),
        ):
            raise MemoryError("There is no memory for the search.")


class Climb(Chains):
    """A chain without chance, which always takes the best term and admits one only on good evidence."""

    def _chance(self, sweeps: int) -> None:
        return None

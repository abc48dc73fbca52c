"""A collapsed Gibbs sampler for a spike-and-slab regression, with many chains in step.

A model has S slots. Each in turn is emptied and drawn again from all terms at once, with the coefficients
integrated out, so that one move can add, drop or swap a term. Each slot has its own slab width, which makes
the slab Student's t, and the scale of that is learned. sampler.c takes the sweeps. `_sweep_in_numpy` is its twin
for a machine without a compiler, and the tests hold the two together.
"""

from ctypes import CDLL, c_double, c_int64
from dataclasses import dataclass

import numpy as np

from cstg import native
from cstg.bayes.moments import Moments
from cstg.bayes.prior import Prior

_TAIL = 4.0  # the slab's degrees of freedom
_SCALES = np.geomspace(2.5, 1000, 22)  # in standard errors; a narrower slab could not be told from the spike
_WIDEST = 1e6  # of a slab's variance; more would let rounding errors grow among terms that are nearly alike
_USUAL_WIDTH = 50
_DOUBT = 0.05  # the probability of leaving a slot empty at which a climb does so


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
        self.slots = slots.astype(np.int64, order="C")
        self._moments, self._prior, self._rng, self._scale_every = moments, prior, rng, scale_every
        self._empty = len(moments.products) - 1
        self._scales = _SCALES[least_scale <= _SCALES]
        self._chain = np.arange(len(slots))
        self._ridges = np.full(slots.shape, 1e-3)
        self._tables = np.array([*(table.ctypes.data for table in prior.tables), prior.features], np.int64)

    def run(self, sweeps: int) -> Draws:
        """Visit every slot `sweeps` times."""
        inclusion, parts = np.zeros((len(self.slots), self._empty + 1)), []
        library = native.library("bayes/sampler")
        for done in range(0, sweeps, self._scale_every):
            self._draw_scales()
            shape = len(self.slots), min(self._scale_every, sweeps - done), self.slots.shape[1]
            parts.append((np.empty(shape, np.int64), np.empty(shape)))
            if library:
                self._sweep_in_c(library, self._points(shape), *parts[-1], inclusion)
            else:
                self._sweep_in_numpy(self._points(shape), *parts[-1], inclusion)
        seen, fitted = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        fit = self._moments.log_likelihood(fitted, self._moments.products[seen]).mean(1)
        coefficients = np.bincount(seen.ravel(), fitted.ravel(), self._empty + 1) / (sweeps * len(seen))
        return Draws(seen, inclusion[:, :-1] / sweeps, coefficients[:-1], fit)

    def _points(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """(B, R, S) the uniform number that draws each slot's term in each sweep."""
        return self._rng.random(shape)

    def _sweep_in_c(
        self,
        library: CDLL,
        points: np.ndarray | None,
        seen: np.ndarray,
        fitted: np.ndarray,
        inclusion: np.ndarray,
    ) -> None:
        moments = self._moments
        given = [moments.gram, moments.products, self._tables, self._ridges, self._variance]
        if not library.cstg_sweep(
            *map(c_int64, (*seen.shape, len(moments.products))),
            *(np.ascontiguousarray(array).ctypes for array in given),
            None if points is None else points.ctypes,
            c_double(_DOUBT),
            *(array.ctypes for array in (self.slots, seen, fitted, inclusion)),
        ):
            raise MemoryError("There is no memory for the search.")

    def _sweep_in_numpy(
        self, points: np.ndarray | None, seen: np.ndarray, fitted: np.ndarray, inclusion: np.ndarray
    ) -> None:
        """Write each sweep's terms and coefficients (B, R, S), and add its probabilities to `inclusion` (B, T + 1)."""
        self._factorise()
        for sweep in range(seen.shape[1]):
            for slot in range(self.slots.shape[1]):
                self._vacate(slot)
                inclusion += self._fill(slot, None if points is None else points[:, sweep, slot])
            seen[:, sweep], fitted[:, sweep] = self.slots, self._coefficients

    def _precision(self) -> np.ndarray:
        gram = self._moments.gram[self.slots[:, :, None], self.slots[:, None]]
        return gram + self._ridges[:, None] * np.eye(self.slots.shape[1])

    def _draw_scales(self) -> None:
        """Draw the noise variance and the coefficients, and given those the slab's scale and widths."""
        moments, rng, precision = self._moments, self._rng, self._precision()
        products = moments.products[self.slots]
        jitter = np.linalg.cholesky(precision) @ rng.standard_normal((*self.slots.shape, 1))
        mean, noise = np.linalg.solve(precision, np.dstack([products, jitter])).transpose(2, 0, 1)
        self._variance = np.ones(len(mean))
        if moments.df is not None:
            self._variance = moments.unexplained(mean, products) / rng.chisquare(moments.df, len(mean))
        filled = self.slots != self._empty
        squares = np.square(mean / np.sqrt(self._variance)[:, None] + noise) * filled

        misfit = np.log1p(squares[:, None] / (_TAIL * self._scales[:, None] ** 2)).sum(2)
        log_odds = -(_TAIL + 1) / 2 * misfit - (filled.sum(1)[:, None] + 1) * np.log(self._scales)
        scale = self._scales[(log_odds + rng.gumbel(size=log_odds.shape)).argmax(1)]
        widths = (_TAIL * scale[:, None] ** 2 + squares) / rng.chisquare(_TAIL + filled)
        self._ridges = 1 / np.minimum(widths, _WIDEST)

    def _factorise(self) -> None:
        """Work out afresh what the moves update: each term's length and score beyond the model."""
        moments = self._moments
        self._rows = moments.gram[self.slots]
        self._inverse = np.linalg.inv(self._precision())
        self._coefficients = _times(moments.products[self.slots], self._inverse)
        self._lengths = moments.gram.diagonal() - np.einsum(
            "bst,bst->bt", self._inverse @ self._rows, self._rows
        )
        self._scores = moments.products - _times(self._coefficients, self._rows)

    def _vacate(self, slot: int) -> None:
        if (self.slots[:, slot] == self._empty).all():
            self._inverse[:, slot, slot] = 0
            return
        direction = self._inverse[:, slot].copy()
        self._update(
            direction, -_times(direction, self._rows), -direction[:, slot], self._coefficients[:, slot]
        )
        self._inverse[:, slot] = self._inverse[:, :, slot] = self._coefficients[:, slot] = 0
        self.slots[:, slot] = self._empty

    def _fill(self, slot: int, points: np.ndarray | None) -> np.ndarray:
        """Draw the slot's term, and return the probabilities (B, T + 1) with which it was drawn."""
        chain, ridge = self._chain, self._ridges[:, slot]
        precision = np.maximum(self._lengths, 0) + ridge[:, None]
        log_odds = np.square(self._scores) / precision
        log_odds *= 0.5 / self._variance[:, None]
        log_odds += self._prior.log_odds(self.slots)
        log_odds[chain[:, None], self.slots] = -np.inf
        # A set of terms can fill the slots in many orders, and the empty term's weight undoes that.
        log_odds[:, -1] = np.log((self.slots == self._empty).sum(1))
        log_odds -= log_odds.max(1, keepdims=True)
        odds = np.exp(log_odds.clip(-80, out=log_odds), out=log_odds) / np.sqrt(precision)
        odds[chain[:, None], self.slots] *= self.slots == self._empty
        odds /= odds.sum(1, keepdims=True)
        term = _best(odds) if points is None else _drawn(odds, points)

        row = self._moments.gram[term]
        direction = _times(row[chain[:, None], self.slots], self._inverse)
        overlap = row - _times(direction, self._rows)
        direction[:, slot] = -1
        self._update(
            direction, overlap, np.maximum(overlap[chain, term], 0) + ridge, self._scores[chain, term]
        )
        self.slots[:, slot], self._rows[:, slot] = term, row
        return odds

    def _update(
        self, direction: np.ndarray, overlap: np.ndarray, pivot: np.ndarray, score: np.ndarray
    ) -> None:
        """The rank-one change of a term that enters, or with a negative pivot of one that leaves."""
        step = (score / np.abs(pivot))[:, None]
        self._inverse += direction[:, :, None] * (direction / pivot[:, None])[:, None]
        self._coefficients -= direction * step
        self._scores -= overlap * step
        self._lengths -= np.square(overlap) / pivot[:, None]


class Climb(Chains):
    """A chain without chance, which always takes the best term and admits one only on good evidence."""

    def _draw_scales(self) -> None:
        moments = self._moments
        products = moments.products[self.slots]
        mean = np.linalg.solve(self._precision(), products[..., None])[..., 0]
        self._variance = np.ones(len(mean))
        if moments.df is not None:
            self._variance = moments.unexplained(mean, products) / moments.df
        self._ridges = 1 / np.clip(mean**2 / self._variance[:, None], _USUAL_WIDTH, _WIDEST)

    def _points(self, shape: tuple[int, ...]) -> None:
        return None


def _drawn(probabilities: np.ndarray, points: np.ndarray) -> np.ndarray:
    cumulative = probabilities.cumsum(1)
    return (cumulative > cumulative[:, -1:] * points[:, None]).argmax(1)


def _best(probabilities: np.ndarray) -> np.ndarray:
    empty = probabilities.shape[1] - 1
    best = probabilities[:, :-1].argmax(1) if empty else np.zeros(len(probabilities), int)
    return np.where(probabilities[:, -1] < _DOUBT, best, empty)


def _times(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """(B, a) and (B, a, b) -> (B, b)."""
    return (vectors[:, None] @ matrices)[:, 0]

"""The sampler's sweeps in NumPy, with all chains in step. sampler.c does the same, from the same records."""

from typing import NamedTuple

import numpy as np

from cstg.bayes.moments import Moments
from cstg.bayes.prior import Prior


class Slab(NamedTuple):
    """The prior of a coefficient. A width is its variance, in squared standard errors."""

    tail: float  # its degrees of freedom
    widest: float
    usual_width: float  # the least that a climb takes
    doubt: float  # the probability of leaving a slot empty at which a climb does so


class Chance(NamedTuple):
    """The random numbers of B chains with S slots, for R sweeps in which the scale is drawn D times from G values."""

    points: np.ndarray  # (B, R, S) uniform, for each slot's term
    jitter: np.ndarray  # (B, D, S) normal, for the coefficients
    noise: np.ndarray  # (B, D) chi-square, for the noise variance
    gumbel: np.ndarray  # (B, D, G) for the scale
    empty_widths: np.ndarray  # (B, D, S) chi-square, for a slot's width if it is empty
    filled_widths: np.ndarray  # and if it is not


class Trace(NamedTuple):
    """What the sweeps that count leave behind."""

    seen: np.ndarray  # (B, R, S) the terms after each
    fitted: np.ndarray  # (B, R, S) their coefficients
    inclusion: np.ndarray  # (B, T + 1) the sums of the probabilities with which the terms were drawn


class Sweeps:
    """Moves the models `slots` (B, S) and their `ridges`, which are one over the widths, in place."""

    def __init__(
        self,
        moments: Moments,
        prior: Prior,
        slab: Slab,
        scales: np.ndarray,
        slots: np.ndarray,
        ridges: np.ndarray,
    ) -> None:
        self._moments, self._prior, self._slab, self._scales = moments, prior, slab, scales
        self._slots, self._ridges = slots, ridges
        self._empty, self._chain = len(moments.products) - 1, np.arange(len(slots))

    def take(self, burn_in: int, scale_every: int, chance: Chance | None, trace: Trace) -> None:
        """Take `burn_in` sweeps, and then those that fill the `trace`. Without `chance`, climb."""
        for sweep in range(burn_in + trace.seen.shape[1]):
            if sweep % scale_every == 0:
                self._draw_scales(chance, sweep // scale_every)
                self._factorise()
            for slot in range(self._slots.shape[1]):
                self._vacate(slot)
                odds = self._fill(slot, None if chance is None else chance.points[:, sweep, slot])
                trace.inclusion[:] += odds * (sweep >= burn_in)
            if sweep >= burn_in:
                trace.seen[:, sweep - burn_in] = self._slots
                trace.fitted[:, sweep - burn_in] = self._coefficients

    def _precision(self) -> np.ndarray:
        gram = self._moments.gram[self._slots[:, :, None], self._slots[:, None]]
        return gram + self._ridges[:, None] * np.eye(self._slots.shape[1])

    def _draw_scales(self, chance: Chance | None, turn: int) -> None:
        """Draw the noise variance and the coefficients, and given those the slab's scale and widths."""
        moments, slab, scales, precision = self._moments, self._slab, self._scales, self._precision()
        products = moments.products[self._slots]
        mean = np.linalg.solve(precision, products[..., None])[..., 0]
        self._variance = np.ones(len(mean))
        if moments.df is not None:
            divisor = moments.df if chance is None else chance.noise[:, turn]
            self._variance = moments.unexplained(mean, products) / divisor
        mean /= np.sqrt(self._variance)[:, None]
        if chance is None:
            self._ridges[:] = 1 / np.clip(mean**2, slab.usual_width, slab.widest)
            return

        noise = np.linalg.solve(np.linalg.cholesky(precision).mT, chance.jitter[:, turn, :, None])[..., 0]
        filled = self._slots != self._empty
        squares = np.square(mean + noise) * filled
        misfit = np.log1p(squares[:, None] / (slab.tail * scales[:, None] ** 2)).sum(2)
        log_odds = -(slab.tail + 1) / 2 * misfit - (filled.sum(1)[:, None] + 1) * np.log(scales)
        scale = scales[(log_odds + chance.gumbel[:, turn]).argmax(1)]
        divisors = np.where(filled, chance.filled_widths[:, turn], chance.empty_widths[:, turn])
        self._ridges[:] = 1 / np.minimum((slab.tail * scale[:, None] ** 2 + squares) / divisors, slab.widest)

    def _factorise(self) -> None:
        """Work out afresh what the moves update: each term's length and score beyond the model."""
        moments = self._moments
        self._rows = moments.gram[self._slots]
        self._inverse = np.linalg.inv(self._precision())
        self._coefficients = _times(moments.products[self._slots], self._inverse)
        self._lengths = moments.gram.diagonal() - np.einsum(
            "bst,bst->bt", self._inverse @ self._rows, self._rows
        )
        self._scores = moments.products - _times(self._coefficients, self._rows)

    def _vacate(self, slot: int) -> None:
        if (self._slots[:, slot] == self._empty).all():
            self._inverse[:, slot, slot] = 0
            return
        direction = self._inverse[:, slot].copy()
        self._update(
            direction, -_times(direction, self._rows), -direction[:, slot], self._coefficients[:, slot]
        )
        self._inverse[:, slot] = self._inverse[:, :, slot] = self._coefficients[:, slot] = 0
        self._slots[:, slot] = self._empty

    def _fill(self, slot: int, points: np.ndarray | None) -> np.ndarray:
        """Draw the slot's term, and return the probabilities (B, T + 1) with which it was drawn."""
        chain, ridge = self._chain, self._ridges[:, slot]
        precision = np.maximum(self._lengths, 0) + ridge[:, None]
        log_odds = np.square(self._scores) / precision
        log_odds *= 0.5 / self._variance[:, None]
        log_odds += self._prior.log_odds(self._slots)
        log_odds[chain[:, None], self._slots] = -np.inf
        # A set of terms can fill the slots in many orders, and the empty term's weight undoes that.
        log_odds[:, -1] = np.log((self._slots == self._empty).sum(1))
        log_odds -= log_odds.max(1, keepdims=True)
        odds = np.exp(log_odds.clip(-80, out=log_odds), out=log_odds) / np.sqrt(precision)
        odds[chain[:, None], self._slots] *= self._slots == self._empty
        odds /= odds.sum(1, keepdims=True)
        term = _best(odds, self._slab.doubt) if points is None else _drawn(odds, points)

        row = self._moments.gram[term]
        direction = _times(row[chain[:, None], self._slots], self._inverse)
        overlap = row - _times(direction, self._rows)
        direction[:, slot] = -1
        self._update(
            direction, overlap, np.maximum(overlap[chain, term], 0) + ridge, self._scores[chain, term]
        )
        self._slots[:, slot], self._rows[:, slot] = term, row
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


def _drawn(probabilities: np.ndarray, points: np.ndarray) -> np.ndarray:
    cumulative = probabilities.cumsum(1)
    return (cumulative > cumulative[:, -1:] * points[:, None]).argmax(1)


def _best(probabilities: np.ndarray, doubt: float) -> np.ndarray:
    empty = probabilities.shape[1] - 1
    best = probabilities[:, :-1].argmax(1) if empty else np.zeros(len(probabilities), int)
    return np.where(probabilities[:, -1] < doubt, best, empty)


def _times(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """(B, a) and (B, a, b) -> (B, b)."""
    return (vectors[:, None] @ matrices)[:, 0]

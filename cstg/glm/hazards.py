"""Cox's partial likelihood, baseline hazards and Kaplan-Meier curves.

Throughout, `y` (n, 3) holds each row's time, whether it ended in the event, and its stratum. Strata are
numbered from 0, and each has a baseline hazard of its own. With late entry a fourth column has the time after which
the row is at risk. A `predictor` (n,) is a log hazard.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from cstg.stats.blurring import FEWEST_ROWS

TIME, EVENT, STRATUM, ENTRY = range(4)
_WIDEST_SPAN = 200.0  # of the log hazards, past which their exponentials would vanish
_LEVELLING_ROUNDS, _CLOSE_LEVELS = 6, 0.03


def entry_times(y: np.ndarray) -> np.ndarray:
    """(n,) the time after which each row is at risk."""
    return y[:, ENTRY] if y.shape[1] > ENTRY else np.full(len(y), -np.inf)


class Stratum(NamedTuple):
    """The risk sets of the m `rows` that share a baseline hazard, at their T distinct `times`."""

    code: int
    rows: np.ndarray
    times: np.ndarray
    first: np.ndarray  # (m,) each row is at risk from this index into `times`
    place: np.ndarray  # (m,) up to this one
    event: np.ndarray  # (m,) the row's weight if it ended in the event, and else 0
    events: np.ndarray  # (T,) counted without weights
    risk: np.ndarray  # (m,) the weight times exp(predictor - top)
    top: float
    increments: np.ndarray  # (T,) of the cumulative hazard of a row whose risk is 1
    expected: np.ndarray  # (m,) the events that each row's time at risk would bring
    loss: float

    def mean_at_risk(self, values: np.ndarray) -> np.ndarray:
        """(k, m) -> (k, T) the mean of the rows' `values` among those at risk at each time, weighted by risk."""
        sums = [_sum_at_risk(self.first, self.place, row * self.risk) for row in values]
        return np.reshape(sums, (len(values), -1)) / _risk_at_each_time(self.first, self.place, self.risk)

    def while_at_risk(self, steps: np.ndarray) -> np.ndarray:
        """(..., T) -> (..., m) the sum of `steps` over the times at which each row is at risk."""
        return _while_at_risk(self.first, self.place, steps)


def strata_of(y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | float = 1.0) -> Iterator[Stratum]:
    """The risk sets of each stratum that has rows. Tied events are shared out as Efron (1977) does."""
    weights, entry = np.broadcast_to(weights, len(y)), entry_times(y)
    for code in np.unique(y[:, STRATUM]):
        rows = np.flatnonzero(y[:, STRATUM] == code)
        died, top = y[rows, EVENT].astype(float), float(predictor[rows].max())
        log_risk = (predictor[rows] - top).clip(-_WIDEST_SPAN)
        event, risk = weights[rows] * died, weights[rows] * np.exp(log_risk)
        times, place = np.unique(y[rows, TIME], return_inverse=True)
        first = np.searchsorted(times, entry[rows], side="right")
        events = np.bincount(place, died).astype(int)

        # One entry for each event: its time, and the share of the events at that time that went before it.
        when = np.repeat(np.arange(len(times)), events)
        gone = (np.arange(len(when)) - (events.cumsum() - events)[when]) / events[when]
        left = _risk_at_each_time(first, place, risk)[when] - gone * np.bincount(place, risk * died)[when]
        weight = np.bincount(place, event)[when] / events[when]
        increments = np.bincount(when, weight / left, len(times))
        spared = np.bincount(when, weight * gone / left, len(times))
        expected = risk * (_while_at_risk(first, place, increments) - died * spared[place]).clip(0)
        loss = float(weight @ np.log(left) - event @ log_risk)
        yield Stratum(
            int(code), rows, times, first, place, event, events, risk, top, increments, expected, loss
        )


def _sum_at_risk(first: np.ndarray, place: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(T,) the sum of `values` (m,) over the rows that are at risk at each time."""
    leaving = np.bincount(place, values)
    return from_the_end(leaving - np.bincount(first, values, len(leaving) + 1)[1:])


def _risk_at_each_time(first: np.ndarray, place: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Rounding must not take the sum under that of the rows which leave at that time."""
    return np.maximum(_sum_at_risk(first, place, risk), np.bincount(place, risk))


def _while_at_risk(first: np.ndarray, place: np.ndarray, steps: np.ndarray) -> np.ndarray:
    cumulative = steps.cumsum(-1)
    return cumulative[..., place] - np.where(first > 0, cumulative[..., first - 1], 0)


def from_the_end(values: np.ndarray) -> np.ndarray:
    """The sum of each entry along the last axis and all later ones."""
    return values[..., ::-1].cumsum(-1)[..., ::-1]


def partial_likelihood(y: np.ndarray, predictor: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the log partial likelihood (Cox 1972), and each row's expected number of events (n,).

    The event less its expectation is the martingale residual, and minus the loss's derivative.
    """
    loss, expected = 0.0, np.zeros(len(y))
    for stratum in strata_of(y, predictor):
        loss += stratum.loss
        expected[stratum.rows] = stratum.expected
    return loss, expected


def score_residuals(
    y: np.ndarray, predictor: np.ndarray, columns: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """(k, n) each row's part of the partial likelihood's score for each of `columns` (k, n)."""
    residuals = np.zeros(columns.shape)
    for stratum in strata_of(y, predictor, weights):
        values = columns[:, stratum.rows]
        mean = stratum.mean_at_risk(values)
        hazard = stratum.while_at_risk(stratum.increments).clip(1e-300)
        mean_so_far = stratum.while_at_risk(mean * stratum.increments) / hazard
        residuals[:, stratum.rows] = stratum.event * (values - mean[:, stratum.place])
        residuals[:, stratum.rows] -= stratum.expected * (values - mean_so_far)
    return residuals


def unstratified(y: np.ndarray) -> np.ndarray:
    """`y` with all rows in one stratum."""
    return y * (np.arange(y.shape[1]) != STRATUM).astype(y.dtype)


def stratum_levels(y: np.ndarray, predictor: np.ndarray, strata: int) -> np.ndarray:
    """(strata,) what to add to a stratified model's `predictor`, so that it also ranks rows of different strata.

    These are the strata's log hazard ratios under one common baseline. The mean of the sum is 0.
    """
    code, pooled, levels = y[:, STRATUM].astype(int), unstratified(y), np.zeros(strata)
    observed = np.bincount(code, y[:, EVENT], strata)
    for _ in range(_LEVELLING_ROUNDS if strata > 1 else 0):
        expected = np.bincount(code, partial_likelihood(pooled, predictor + levels[code])[1], strata)
        change = np.log((observed + 0.5) / (expected + 0.5))
        levels += change
        if np.ptp(change) < _CLOSE_LEVELS:
            break
    return levels - (predictor + levels[code]).mean()


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cumulative hazard of a row whose predictor is 0, as steps (Breslow 1972). All arrays are (steps,).

    Each stratum's last step is at the end of its follow-up, which is the mean of its longest few times.
    """

    strata: np.ndarray
    times: np.ndarray
    cumulative: np.ndarray

    @classmethod
    def fit(
        cls, y: np.ndarray, predictor: np.ndarray, most_steps: int = 5000, fewest_events: int = FEWEST_ROWS
    ) -> "BaselineHazard":
        """Estimate it from the rows that gave `predictor`, with up to `most_steps` in each stratum.

        A step pools at least `fewest_events`, at their mean time, so that no row's own time is stored.
        """
        parts = []
        for stratum in strata_of(y, predictor):
            size = max(fewest_events, -(-stratum.events.sum() // most_steps))
            starts = _pools(stratum.events, size)
            events, times, increments = (
                np.add.reduceat(values, starts)
                for values in (stratum.events, stratum.events * stratum.times, stratum.increments)
            )
            end = np.sort(y[stratum.rows, TIME])[-fewest_events:].mean()
            times = np.where(events >= size, times / events.clip(1), end / 2)
            cumulative = increments.cumsum() * np.exp(-stratum.top)
            times, cumulative = np.append(times, end), np.append(cumulative, cumulative[-1])
            parts.append([np.full(len(times), stratum.code), times, cumulative])
        return cls(*np.hstack(parts))

    def survival(self, predictor: np.ndarray, strata: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(n, len(times)) the chance of no event up to each time. It is NaN past the stratum's follow-up."""
        chances = np.full((len(predictor), len(times)), np.nan)
        for code in np.unique(self.strata):
            steps, cumulative = self.times[self.strata == code], self.cumulative[self.strata == code]
            baseline = np.append(0, cumulative)[np.searchsorted(steps, times, side="right")]
            baseline[times > steps[-1]] = np.nan
            risk = np.exp(predictor[strata == code].clip(max=_WIDEST_SPAN))
            chances[strata == code] = np.exp(-np.outer(risk, baseline))
        return chances

    def expected_and_observed(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n,) each new row's expected and observed events, as far as this follow-up went (Crowson et al. 2016)."""
        expected, observed = np.zeros((2, len(y)))
        for code in np.unique(self.strata):
            steps, cumulative = (
                self.times[self.strata == code],
                np.append(0, self.cumulative[self.strata == code]),
            )
            rows = np.flatnonzero(y[:, STRATUM] == code)
            time, event = y[rows, TIME], y[rows, EVENT]
            before, after = (cumulative[np.searchsorted(steps, time, side)] for side in ("left", "right"))
            # An event at the time of a step has seen half of it, on average.
            baseline = after - event * (after - before) / 2
            baseline -= cumulative[np.searchsorted(steps, entry_times(y)[rows], "right")]
            expected[rows] = baseline * np.exp(predictor[rows].clip(max=_WIDEST_SPAN))
            observed[rows] = event * (time <= steps[-1])
        return expected, observed


def _pools(events: np.ndarray, size: int) -> list[int]:
    """The starts of runs of times that have at least `size` of the `events` (T,), if there are so many."""
    before, starts = np.append(0, events.cumsum()), [0]
    while True:
        start = int(np.searchsorted(before, before[starts[-1]] + size))
        if start >= len(events) or before[-1] - before[start] < size:
            return starts
        starts.append(start)


class KaplanMeier(NamedTuple):
    """A survival curve at some times, with the ends of its pointwise interval and the rows still followed."""

    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray
    at_risk: np.ndarray


def kaplan_meier(y: np.ndarray, times: np.ndarray, alpha: float = 0.05) -> KaplanMeier:
    """The product-limit estimate (Kaplan and Meier 1958) of all rows of `y` at `times`.

    The interval has level 1 - `alpha`, from Greenwood's variance on the log-log scale.
    """
    steps, place = np.unique(y[:, TIME], return_inverse=True)
    entry = np.sort(entry_times(y))
    events, not_left = np.bincount(place, y[:, EVENT]), from_the_end(np.bincount(place))
    at_risk = not_left - (len(y) - np.searchsorted(entry, steps))
    passed = np.searchsorted(steps, times, side="right")
    survival = np.append(1, np.cumprod(1 - events / at_risk))[passed]
    variance = np.append(0, np.cumsum(events / (at_risk * np.maximum(at_risk - events, 1))))[passed]
    hazard = -np.log(survival.clip(1e-300))
    power = np.exp(special.ndtri(1 - alpha / 2) * np.sqrt(variance) / hazard.clip(1e-300))
    followed = np.append(not_left, 0)[np.searchsorted(steps, times)] - (
        len(y) - np.searchsorted(entry, times, "right")
    )
    return KaplanMeier(survival, survival**power, survival ** (1 / power), followed)


def trend_deviates(
    y: np.ndarray, predictor: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Test whether the log hazard ratio of each of `columns` (m, n) changes with time.

    This is the score test on Schoenfeld residuals against the rank of the time (Grambsch and Therneau 1994).

    Returns
    -------
    For each column a normal deviate, and the change in its log hazard ratio from the first to the last event.
    """
    event_times = np.sort(y[y[:, EVENT] > 0, TIME])
    scores, information = np.zeros((2, len(columns))), np.zeros((3, len(columns)))
    for stratum in strata_of(y, predictor):
        values, died = columns[:, stratum.rows].astype(float), y[stratum.rows, EVENT] > 0
        when = stratum.place[died]
        mean = stratum.mean_at_risk(values)[:, when]
        variance = stratum.mean_at_risk(values**2)[:, when] - mean**2
        rank = np.searchsorted(event_times, stratum.times[when]) / len(event_times)
        powers = rank ** np.arange(3)[:, None]
        scores += powers[:2] @ (values[:, died] - mean).T
        information += powers @ variance.T
    mean_rank = information[1] / information[0].clip(1e-9)
    trend = scores[1] - mean_rank * scores[0]
    precision = (information[2] - mean_rank * information[1]).clip(1e-9)
    return trend / np.sqrt(precision), trend / precision

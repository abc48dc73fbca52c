"""The cumulative incidence of an event that other events can forestall (Aalen and Johansen 1978).

`y` is as in `cstg.glm.hazards`, and `competing` (n,) marks the rows that ended in another event. Without any, the
incidence is one minus the Kaplan-Meier estimate.
"""

import numpy as np
from scipy import special

from cstg.glm.hazards import EVENT, TIME, KaplanMeier, entry_times, from_the_end, kaplan_meier


class Incidence:
    """The Aalen-Johansen estimate from all rows of `y`."""

    def __init__(self, y: np.ndarray, competing: np.ndarray) -> None:
        self._times, self._last = np.unique(y[:, TIME], return_inverse=True)
        self._first = np.searchsorted(self._times, entry_times(y), side="right")
        self._event, self._ended = y[:, EVENT], y[:, EVENT] + competing
        steps = len(self._times)
        self._at_risk = from_the_end(
            np.bincount(self._last) - np.bincount(self._first, minlength=steps + 1)[1:]
        ).clip(1)
        self._hazard = np.bincount(self._last, self._event) / self._at_risk
        self._any_hazard = np.bincount(self._last, self._ended) / self._at_risk
        self._free_before = np.append(1, np.cumprod(1 - self._any_hazard)[:-1])
        self._incidence = np.cumsum(self._free_before * self._hazard)

    def at(self, time: float) -> tuple[float, np.ndarray]:
        """The share that has had the event by `time`, and its derivative (n,) by each row's weight.

        The sum of their squares is its variance, by the infinitesimal jackknife.
        """
        passed = self._times <= time
        incidence = float(self._incidence[passed].max(initial=0))
        # An event adds to the incidence, and an end of any kind takes from what is still to come.
        adds = passed * self._free_before / self._at_risk
        takes = passed * (incidence - self._incidence) / (1 - self._any_hazard).clip(1e-12) / self._at_risk
        expected = np.append(0, np.cumsum(adds * self._hazard - takes * self._any_hazard))
        observed = self._event * adds[self._last] - self._ended * takes[self._last]
        return incidence, observed - (expected[self._last + 1] - expected[self._first])


def event_free(y: np.ndarray, competing: np.ndarray | None, times: np.ndarray, alpha: float) -> KaplanMeier:
    """The share that has not had the event by each of `times`: by Kaplan-Meier, unless other events compete.

    The interval has level 1 - `alpha`, on the log-log scale.
    """
    curve = kaplan_meier(y, times, alpha)
    if competing is None:
        return curve
    estimates = map(Incidence(y, competing).at, times)
    incidence, error = np.transpose([(share, np.linalg.norm(slopes)) for share, slopes in estimates])
    free = (1 - incidence).clip(0)
    spread = error / special.entr(free).clip(1e-12)
    power = np.exp((special.ndtri(1 - alpha / 2) * spread).clip(max=50))
    return KaplanMeier(free, free**power, free ** (1 / power), curve.at_risk)

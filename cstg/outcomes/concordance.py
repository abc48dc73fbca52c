"""How well log hazards order survival times. `y` and `predictor` are as in `cstg.glm.hazards`.

A pair of rows is comparable if one had the event while the other was still followed without it.
"""

import numpy as np
from scipy.special import expit

from cstg.glm.hazards import ENTRY, EVENT, STRATUM, TIME, entry_times

_RIVALS = 64  # of the rows that outlast an event; more would hardly move its loss


def ranked(y: np.ndarray) -> np.ndarray:
    """`y` (n, 4) with its times and entries as ranks. Leaving or entering at the time of an event comes after it."""
    times = np.append(y[:, TIME], entry_times(y))
    is_event = np.append(y[:, EVENT] > 0, np.zeros(len(y), bool))
    ranks = np.unique(2 * np.unique(times, return_inverse=True)[1] + ~is_event, return_inverse=True)[1]
    return np.column_stack([ranks[: len(y)], y[:, EVENT], y[:, STRATUM], ranks[len(y) :]])


def concordant_pairs(y: np.ndarray, predictor: np.ndarray) -> tuple[float, float]:
    """The comparable pairs whose event has the higher `predictor`, a tie counting half, and all such pairs.

    Their ratio is the concordance index (Harrell et al. 1982). The strata play no part.
    """
    if y.shape[1] > ENTRY:
        # A row that has yet to enter outlasts an event just as one that is censored at its entry would.
        died = y[:, EVENT] > 0
        entries = np.column_stack([y[:, ENTRY], np.zeros((len(y), 2))])
        events, risks = y[died, :ENTRY], predictor[died]
        unseen = np.subtract(
            concordant_pairs(np.vstack([events, entries]), np.append(risks, predictor)),
            concordant_pairs(events, risks),
        )
        concordant, pairs = concordant_pairs(y[:, :ENTRY], predictor) - unseen
        return float(concordant), float(pairs)
    if not len(y):
        return 0.0, 0.0
    order, events, later = _in_order_of_time(y)
    rows, risk = len(y), np.unique(predictor[order], return_inverse=True)[1]

    def outlasting(codes: np.ndarray, wanted: np.ndarray, start: np.ndarray) -> int:
        """How many rows from each place `start` on have the code `wanted`, in all."""
        keys = np.sort(codes * rows + np.arange(rows))
        return int(
            (np.searchsorted(keys, (wanted + 1) * rows) - np.searchsorted(keys, wanted * rows + start)).sum()
        )

    concordant = outlasting(risk, risk[events], later) / 2
    # A lower rank agrees with a higher one down to some binary digit, which only the higher one has set.
    for digit in range(int(risk.max()).bit_length()):
        codes = risk >> digit
        is_set = codes[events] % 2 == 1
        concordant += outlasting(codes, codes[events][is_set] - 1, later[is_set])
    return concordant, float((rows - later).sum())


def pair_losses(y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """(n,) for each event, the Brier score of its coming first against each row of its stratum that outlasts it.

    Under proportional hazards that chance is expit of the difference in `predictor`, whatever the baseline
    and the censoring, so the score is proper. It is scaled so that a constant `predictor` loses 1 for an event.
    A censored row loses nothing.
    """
    losses = np.zeros(len(y))
    for code in np.unique(y[:, STRATUM]):
        rows = np.flatnonzero(y[:, STRATUM] == code)
        order, events, later = _in_order_of_time(y[rows])
        rows = rows[order]
        events, later = events[later < len(rows)], later[later < len(rows), None]
        shift = events[:, None] * 0.6180339887 % 1  # so that each event meets other rivals
        rivals = later + ((np.arange(_RIVALS) + shift) / _RIVALS * (len(rows) - later)).astype(int)
        risk = predictor[rows]
        entered = entry_times(y)[rows[rivals]] < y[rows[events], TIME, None]
        squares = 4 * np.square(expit(risk[rivals] - risk[events, None]))
        losses[rows[events]] = (squares * entered).sum(1) / entered.sum(1).clip(1)
    return losses


def _in_order_of_time(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of the rows, the places of the events in it, and the first place that outlasts each event."""
    ranks = 2 * np.unique(y[:, TIME], return_inverse=True)[1] + (y[:, EVENT] == 0)
    order = np.argsort(ranks, kind="stable")
    events = np.flatnonzero(y[order, EVENT])
    return order, events, np.searchsorted(ranks[order], ranks[order][events], side="right")

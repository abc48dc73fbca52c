"""Rows that follow from the rows before them, in a table for which no time was named."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cstg.data.association import forward_selection, plain_response, residuals, unit_columns
from cstg.data.cells import Cells, Numbers
from cstg.data.dataset import Dataset
from cstg.data.points import sample_rows
from cstg.data.spelling import words
from cstg.data.stops import reading, stop
from cstg.data.times import FEWEST_STEPS, read_steps
from cstg.errors import InputError
from cstg.io.text import vocabulary
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote

_TIME_WORDS = vocabulary("t time date timestamp second minute hour day week month quarter year period step")
_BESIDE_TIME = vocabulary("of the since start study calendar visit elapsed index number no nr s ms")
# Two series with autocorrelations a and b multiply the variance of their correlation by (1 + ab) / (1 - ab)
# (Bartlett 1935). At 0.2 that is 1.5.
_HARMFUL_PRODUCT = 0.2
_MOST_ROWS = 20_000


class SerialOrder(NamedTuple):
    """The target's lag-one `autocorrelation` in the order of `column`, or of the file if that is None.

    It is `certain` if that column is a date, and all there is to say about the order.
    """

    column: str | None
    autocorrelation: float
    certain: bool

    def finding(self, accept: Collection[str]) -> Finding:
        """Say that the column is taken as the time, or else stop."""
        order = "the file's order" if self.column is None else f"the order of {quote(self.column)}"
        problem = (
            f"In {order}, each row's target is much like the last one's (autocorrelation "
            f"{self.autocorrelation:.2f}), and so are some features."
        )
        if self.certain:
            return reading("serial_dependence", problem, "So that column is taken as --time.", accept)
        message = (
            f"{problem} Unrelated series then seem to predict each other, even on held-out rows. Give --time "
            f"{'COLUMN' if self.column is None else quote(self.column)}, and --group if the rows are of several "
            "subjects or series."
        )
        return stop("serial_dependence", message)


def serial_dependence(dataset: Dataset, dates: Mapping[str, Cells]) -> SerialOrder | None:
    """Look for an order in which both the target and some feature follow their own last value.

    Parameters
    ----------
    dataset
        A table without groups or a time column.
    dates
        Its date columns. The order of each is tried, then that of a feature named like a time, then the file's.
    """
    if len(dataset.y) < 50:
        return None
    response = plain_response(dataset.y, bool(dataset.classes))
    is_sorted = _is_sorted(response)
    for name, steps, certain in _times(dataset, dates):
        # Rows of one time follow the file, unless that would follow the target.
        ties = np.random.default_rng(0).permutation(len(steps)) if is_sorted else np.arange(len(steps))
        rows = np.lexsort((ties, steps))
        if found := _autocorrelation(dataset, response, rows, is_date=name in dates):
            return SerialOrder(name, found, certain)
        # Several series side by side: the first rows of all times, then the second rows, and so on.
        turn = np.arange(len(rows)) - np.searchsorted(steps[rows], steps[rows])
        if turn.any() and (
            found := _autocorrelation(dataset, response, rows[np.argsort(turn, kind="stable")])
        ):
            return SerialOrder(name, found, False)
    found = 0.0 if is_sorted else _autocorrelation(dataset, response, np.arange(len(response)))
    return SerialOrder(None, found, False) if found else None


def _times(dataset: Dataset, dates: Mapping[str, Cells]) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Columns that may be the time, finest first: each with its steps (n,), and whether it could be taken as it is."""
    numbers = [
        (encoder.name, Numbers(dataset.x[:, start]))
        for start, encoder in zip(dataset.starts, dataset.schema.feature_encoders, strict=False)
        if encoder.kind == "numeric" and _names_time(encoder.name)
    ]
    for candidates in (list(dates.items()), numbers):
        found = []
        for name, cells in candidates[:3]:
            with suppress(InputError):
                steps = read_steps(name, cells)
                if steps.max() + 1 >= FEWEST_STEPS:
                    found.append((name, steps, name in dates and not cells.absent.any()))
        yield from sorted(found, key=lambda one: -one[1].max())


def _names_time(name: str) -> bool:
    """Whether a name is that of a time, as "study_day" is and "hours_slept" is not."""
    own = set(words(name)) - _BESIDE_TIME
    return bool(own) and own <= _TIME_WORDS


def _is_sorted(columns: np.ndarray) -> np.ndarray:
    """Whether the rows are in the order of each of `columns`, perhaps within some groups: it moves one way."""
    changes = np.diff(columns, axis=0)
    ups, downs = (changes > 0).sum(0), (changes < 0).sum(0)
    return np.asarray(np.minimum(ups, downs) < np.maximum(4, (ups + downs) / 10))


def _autocorrelation(
    dataset: Dataset, response: np.ndarray, rows: np.ndarray, is_date: bool = False
) -> float:
    """The target's autocorrelation along `rows` if it does harm, and else 0.

    Sorting independent rows by a feature makes the target follow its last value only through that feature, and
    sorting by the target does the same to the features. So each is taken given the other. Unless the order
    `is_date`, both are also taken given the keys by which the rows are sorted and a smooth trend, and a feature that
    stays put for long runs does not count: it may be a later key.
    """
    rows = rows[:_MOST_ROWS]
    x = dataset.x[np.ix_(rows, sample_rows(dataset.x.shape[1], 200))]
    is_key = _is_sorted(x) & (not is_date)
    counts = is_date | (np.mean(np.diff(x[:, ~is_key], axis=0) != 0, axis=0) > 0.5)
    given = [x[:, is_key], dataset.z[rows], dataset.w[rows]]
    if not is_date:
        given.append(np.polynomial.legendre.legvander(np.linspace(-1, 1, len(rows)), 3)[:, 1:])
    known, y = unit_columns(np.hstack(given)), unit_columns(response[rows])
    x, y = residuals(unit_columns(x[:, ~is_key]), known), residuals(y, known)
    target = _lag_one(residuals(y, x[:, forward_selection(x, y, min(10, len(y) // 50))]))
    feature = _lag_one(residuals(x[:, counts], y[:, None])).max(initial=0)
    harmful = target * feature > _HARMFUL_PRODUCT and min(target, feature) > 3 / np.sqrt(len(y))
    return float(_lag_one(unit_columns(response[rows]))) if harmful else 0.0


def _lag_one(columns: np.ndarray) -> np.ndarray:
    """The autocorrelation of each of the centred `columns`, which were of length one. It is 0 if nothing is left."""
    return np.asarray((columns[1:] * columns[:-1]).sum(0) / (np.square(columns).sum(0) + 1e-6))

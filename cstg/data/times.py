"""The column that orders the rows, and the units that are then resampled."""

import warnings

import numpy as np
import pandas as pd

from cstg.data.cells import Cells, Numbers
from cstg.errors import InputError
from cstg.messages.phrases import count, listing, quote
from cstg.stats.serial import Ordering

_ENOUGH_SERIES = 20  # to resample them whole
_FEWEST_BLOCKS = 10
FEWEST_STEPS = 4


def read_steps(name: str, cells: Cells) -> np.ndarray:
    """Rank the values of a time column.

    Parameters
    ----------
    name, cells
        A column of numbers or dates.

    Returns
    -------
    Each row's step (n,), from 0. Equal times share a step.
    """
    if isinstance(cells, Numbers):
        return np.unique(cells.values, return_inverse=True)[1]
    texts = pd.Index(cells.names)
    readings = []
    for spelling in _date_formats(texts):
        dates = pd.to_datetime(texts, format=spelling, errors="coerce", utc=True)
        if dates.notna().all():
            readings.append(np.unique(dates.asi8, return_inverse=True)[1])
    if not readings:
        raise InputError(
            f"The time column {quote(name)} holds {listing(texts, 3)}, which are not numbers or dates of one "
            "spelling. Give numbers, or dates such as 2024-03-31."
        )
    if not all(np.array_equal(reading, readings[0]) for reading in readings):
        raise InputError(
            f"In the time column {quote(name)}, dates such as {quote(texts[0])} can have the day or the month "
            "first, and that changes the order of the rows. Write them as 2024-03-31."
        )
    return readings[0][cells.codes]


def _date_formats(texts: pd.Index) -> set[str]:
    """ISO 8601, or else pandas' guesses with the day first and with the month first."""
    if texts.str.match(r"\d{4}-\d\d").all():
        return {"ISO8601"}
    with warnings.catch_warnings(action="ignore"):
        guesses = {
            pd.tseries.api.guess_datetime_format(text, dayfirst=dayfirst)
            for text in texts[:: len(texts) // 8 + 1]
            for dayfirst in (False, True)
        }
    # pandas guesses no year of two digits.
    short_years = {f"{a}{mark}{b}{mark}%y" for mark in "/.-" for a, b in (("%d", "%m"), ("%m", "%d"))}
    return {guess for guess in guesses if guess and not guess.startswith(("%Y/%d", "%Y.%d"))} | short_years


def order_rows(name: str, steps: np.ndarray, groups: np.ndarray | None) -> tuple[Ordering, np.ndarray]:
    """Choose the independent units of ordered rows.

    Parameters
    ----------
    name, steps
        The time column, as `read_steps` gives it.
    groups
        Each row's series (n,), or None for one series.

    Returns
    -------
    The ordering, and each row's unit (n,). Many series are the units themselves. Otherwise the units are
    blocks of consecutive times, about as many as each has times, across all series.
    """
    if groups is not None and groups.max() + 1 >= _ENOUGH_SERIES:
        return Ordering(steps, groups, blocked=False), groups
    times = int(steps.max()) + 1
    if times < FEWEST_STEPS:
        raise InputError(
            f"The time column {quote(name)} has only {count(times, 'value')}, too few to resample in blocks. "
            "Give it as --context or --adjust, and each subject as --group."
        )
    blocks = min(times, max(_FEWEST_BLOCKS, round(times**0.5)))
    return Ordering(steps, np.zeros_like(steps) if groups is None else groups), steps * blocks // times

"""Targets that take several columns: a time with its event, and a count with its exposure."""

from collections.abc import Sequence

import numpy as np

from cstg.data.cells import Cells, Numbers
from cstg.data.schema import Encoder
from cstg.errors import InputError
from cstg.io.text import number_text
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, quote

_FEWEST_EVENTS = 3
_FEW_EVENTS = 30
_EVENTS_IN_A_STRATUM = 15
_MOST_STRATA = 12
_LARGEST_COUNT = 1e15
_WIDEST_EXPOSURES = 1e12


def _refuse(role: str, name: str, values: np.ndarray, wrong: np.ndarray, problem: str, fix: str) -> None:
    """Raise if any of the `values` is `wrong`."""
    if wrong.any():
        raise InputError(
            f"The {role} {quote(name)} is {problem} in {count(int(wrong.sum()), 'row')}, such as "
            f"{number_text(values[wrong][0])}. {fix}"
        )


def _values(cells: Cells) -> np.ndarray:
    """The numbers of a column that was read as numeric."""
    assert isinstance(cells, Numbers)
    return cells.values + 0.0


def read_times(name: str, cells: Cells) -> np.ndarray:
    """(n,) the times to the event or to the end of follow-up, none of them negative."""
    times = _values(cells)
    fix = "Correct them or, if that is a code for a missing value, give it as --missing."
    _refuse("time", name, times, times < 0, "negative", fix)
    if times.min() == times.max():
        raise InputError(
            f"The time {quote(name)} is {number_text(times[0])} in every row. Leave out --event, and give the "
            "event as the --target."
        )
    return times


def read_entries(name: str, cells: Cells, time: str, times: np.ndarray) -> np.ndarray:
    """(n,) the times after which rows are at risk, each before the row's own in `times`, the column `time`."""
    entries = _values(cells)
    fix = "Correct them or, if that is a code for a missing value, give it as --missing."
    _refuse("entry", name, entries, entries < 0, "negative", fix)
    fix = (
        "A row is at risk from its entry to its time, so both must be on one scale, such as ages or days since "
        "diagnosis. Correct or remove rows that were never at risk."
    )
    _refuse("entry", name, entries, entries >= times, f"not before the time {quote(time)}", fix)
    return entries


def read_counts(name: str, cells: Cells) -> np.ndarray:
    """(n,) whole numbers from 0 up."""
    counts = _values(cells)
    fix = "Correct them or, if that is a code for a missing value, give it as --missing."
    _refuse("count", name, counts, counts < 0, "negative", fix)
    fix = "For a rate, give the count itself with --exposure. For an amount, give --task regression."
    _refuse("count", name, counts, counts != np.rint(counts), "not a whole number", fix)
    _refuse("count", name, counts, counts > _LARGEST_COUNT, "too large", "Give --task regression.")
    if not counts.any():
        raise InputError(f"The count {quote(name)} is 0 in every row, so there is nothing to predict.")
    return counts


def read_exposure(name: str, cells: Cells) -> np.ndarray:
    """(n,) amounts above 0, of time or of anything else in which things are counted."""
    exposure = _values(cells)
    fix = "Give it as it is and not as a logarithm, and leave out rows that had none with --missing COLUMN=0."
    _refuse("exposure", name, exposure, exposure <= 0, "zero or negative", fix)
    wild = (exposure > _WIDEST_EXPOSURES) | (exposure < 1 / _WIDEST_EXPOSURES)
    _refuse("exposure", name, exposure, wild, "out of range", "Give it in other units.")
    return exposure


def check_rates(name: str, counts: np.ndarray, exposure: np.ndarray) -> tuple[Finding, ...]:
    """Refuse counts whose rate never varies, and warn if nearly all are 0."""
    if np.ptp(counts / exposure) == 0:
        rate = number_text(counts[0] / exposure[0])
        raise InputError(f"The rate of {quote(name)} is {rate} in every row, so there is nothing to predict.")
    counted = int(np.count_nonzero(counts))
    message = (
        f"{quote(name)} is above 0 in only {count(counted, 'row')}, too few to say much about a feature."
    )
    return (Finding("few_events", "warning", message),) if counted < min(_FEW_EVENTS, len(counts) / 2) else ()


def check_events(events: int, *, trusted: bool) -> list[Finding]:
    """Refuse too few events to resample, and warn of few."""
    if events < _FEWEST_EVENTS and not trusted:
        raise InputError(
            f"There {'is' if events == 1 else 'are'} only {count(events, 'event')}, and an audit needs at least "
            f"{_FEWEST_EVENTS}. Check --event and --positive."
        )
    message = (
        f"There are only {events} events, too few to say much about a feature. Censored rows add little."
    )
    return [Finding("few_events", "warning", message)] if events < _FEW_EVENTS else []


def choose_strata(
    contexts: Sequence[Encoder], z: np.ndarray, seen: np.ndarray
) -> tuple[tuple[int, ...], ...]:
    """The strata of a Design: those combinations of categorical contexts with enough events of their own.

    Parameters
    ----------
    contexts, z
        The contexts' encoders and their columns (n, q).
    seen
        (n,) which rows had the event.
    """
    is_level = np.array([one.kind == "categorical" for one in contexts for _ in range(one.width)], bool)
    if not is_level.any():
        return ()
    patterns, place = np.unique((z == 1) & is_level, axis=0, return_inverse=True)
    events = np.bincount(place.ravel(), seen)
    ranked = np.argsort(-events, kind="stable")[:_MOST_STRATA]
    own = ranked[events[ranked] >= _EVENTS_IN_A_STRATUM]
    # The first stratum holds the rest. If they are too few to stand alone, the smallest of the others joins them.
    if events.sum() - events[own].sum() < _EVENTS_IN_A_STRATUM:
        own = own[:-1]
    return tuple(tuple(np.flatnonzero(patterns[one]).tolist()) for one in np.sort(own))

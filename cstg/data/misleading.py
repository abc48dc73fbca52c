"""Tables that would get a confident wrong answer: follow-up data, series in time, and made-up rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from cstg.data.cells import Cells
from cstg.data.dataset import Dataset
from cstg.data.points import sample_rows
from cstg.data.spelling import words
from cstg.data.times import read_steps
from cstg.errors import InputError
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote

_EVENTS = {"died", "dead", "death", "deceased", "event", "cens", "censor", "censored", "censoring", "fustat"}
_STATES = {"status", "relapse", "recurrence", "progression", "failure", "failed", "churn", "churned", "alive"}
_FOLLOW_UP = {
    "time",
    "futime",
    "survtime",
    "survival",
    "follow",
    "followup",
    "os",
    "pfs",
    "dfs",
    "rfs",
    "tenure",
}
_PERIODS = {"t", "day", "days", "week", "weeks", "month", "months", "years", "duration"}
_OF_A_PERIOD = _PERIODS | _EVENTS | _STATES | {"to", "of", "in", "until", "last", "contact", "observed"}

_SERIAL = 0.5  # the lag-one autocorrelation, in the target and in a feature, at which the warning comes
# 1 + the cosine of the angle at a row. How straight a made-up row lies depends on how it was rounded.
_BENDS = (1e-9, 1e-7, 1e-5, 1e-4, 1e-3)
_NEARLY = 16  # times such a bend
_FEWEST_COLUMNS = 4


def survival_pair(dataset: Dataset) -> Iterator[Finding]:
    """Warn if the target and a feature are named like a follow-up time and its event flag."""
    if dataset.y.ndim > 1:
        return
    target, is_flag = dataset.schema.target, len(dataset.classes) == 2
    for name, start, end in zip(dataset.features, dataset.starts[:-1], dataset.starts[1:], strict=True):
        time, event = (name, target) if is_flag else (target, name)
        if end - start > 1 or not _named_like_a_pair(time, event, time_is_target=not is_flag):
            continue
        times, flags = (dataset.x[:, start], dataset.y) if is_flag else (dataset.y, dataset.x[:, start])
        times, flags = np.unique(times[~np.isnan(times)]), np.unique(flags[~np.isnan(flags)])
        if len(flags) == 2 and len(times) > 10 and times[0] >= 0:
            message = (
                f"{quote(time)} and {quote(event)} look like a survival pair: a follow-up time, and whether it "
                "ended in the event. Each then predicts the other, and censored times count as if they were "
                f"complete. Give --target {quote(time)} --event {quote(event)}."
            )
            yield Finding("survival_pair", "warning", message)
            return


def _named_like_a_pair(time: str, event: str, time_is_target: bool) -> bool:
    time_words, event_words = set(words(time)), set(words(event))
    is_time = bool(time_words & _FOLLOW_UP) or (bool(time_words & _PERIODS) and time_words <= _OF_A_PERIOD)
    if event_words & _EVENTS:
        # A target such as "y" says nothing against it.
        return is_time or (time_is_target and time_words <= {"y", "target", "outcome"})
    # "status" is an event beside "time", and "os_status" beside "os_months", but "smoking_status" is none.
    return is_time and bool(event_words & _STATES) and event_words <= _STATES | time_words | {"vital"}


def serial_dependence(dataset: Dataset, dates: Mapping[str, Cells]) -> Iterator[Finding]:
    """Warn if both the target and some feature follow their own last value.

    Parameters
    ----------
    dataset
        A table without groups or a time column.
    dates
        Its date columns. The order of each is tried, and then the file's own.
    """
    if len(dataset.y) < 50:
        return
    target = dataset.y.reshape(len(dataset.y), -1)[:, 0].astype(float)
    if dataset.classes:
        target = (target == np.bincount(dataset.y).argmax()).astype(float)
    orders: dict[str | None, np.ndarray] = {}
    for column, cells in list(dates.items())[:3]:
        with suppress(InputError):
            orders[column] = read_steps(column, cells)
    for name, steps in (orders | {None: np.arange(len(target))}).items():
        rows = np.argsort(steps, kind="stable")[:20_000]
        changes = np.sign(np.diff(target[rows]))
        # A table that was sorted by its target, or by a few classes, moves one way or hardly at all.
        if min(np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)) < max(8, 0.02 * len(rows)):
            continue
        features = dataset.x[np.ix_(rows, sample_rows(dataset.x.shape[1], 100))]
        own, *others = _autocorrelations(
            np.column_stack([target[rows], features]), dataset.contexts.assignment[rows]
        )
        if own > _SERIAL and max(others) > _SERIAL:
            order, option = (
                ("the file's order", "COLUMN")
                if name is None
                else (f"the order of {quote(name)}", quote(name))
            )
            message = (
                f"In {order}, each row's target is much like the last one's (autocorrelation {own:.2f}), and so "
                "are some features. Unrelated series then seem to predict each other, even on held-out rows. "
                f"Give --time {option}, or --group if neighbouring rows are of one subject."
            )
            yield Finding("serial_dependence", "warning", message)
            return


def _autocorrelations(columns: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """(columns,) at lag one, apart from each context's own level."""
    centred = np.zeros(columns.shape)
    for context in np.unique(contexts):
        own = columns[contexts == context]
        centred[contexts == context] = np.nan_to_num(
            own - np.nansum(own, 0) / (~np.isnan(own)).sum(0).clip(1)
        )
    return (centred[1:] * centred[:-1]).sum(0) / (np.square(centred).sum(0) + 1e-300)


def interpolated_rows(dataset: Dataset) -> Iterator[Finding]:
    """Warn if many rows lie on the straight line between two others, as SMOTE puts them."""
    points = _continuous_points(dataset)
    if points is None:
        return
    probes = points[sample_rows(len(points), 120)]
    distances = np.square(points).sum(1) - 2 * probes @ points.T
    # The more columns, the more made-up rows lie nearer to one of their kind than its two ends do.
    neighbours = min(8 * points.shape[1], len(points) - 1)
    nearest = np.argpartition(distances, neighbours, axis=1)[:, :neighbours]
    arms = points[nearest] - probes[:, None].astype(float)
    # Rounded values line up by chance where rows differ in only a few columns.
    arms *= np.count_nonzero(arms, axis=2, keepdims=True) >= _FEWEST_COLUMNS
    arms /= np.linalg.norm(arms, axis=2, keepdims=True) + 1e-12
    bends = [_small_bends(own) for own in arms]
    if share := max(_share_between(bends, limit, neighbours**2) for limit in _BENDS):
        message = (
            f"At least {share:.0%} of the rows lie on a straight line between two others, as rows do that "
            "oversampling (SMOTE) or interpolation made up. They give held-out rows away, so that even noise "
            "predicts well. Audit the original rows: a rare class needs no balancing."
        )
        yield Finding("interpolated_rows", "warning", message)


def _small_bends(arms: np.ndarray) -> np.ndarray:
    """How far pairs of one probe's unit `arms` are from opposite, for the pairs that come near enough to count."""
    cosines = arms @ arms.T
    return 1 + cosines[cosines < _NEARLY * max(_BENDS) - 1]


def _share_between(bends: list[np.ndarray], limit: float, pairs: int) -> float:
    """The share of the probes that lie between two neighbours within `limit`, or 0 if chance could explain it."""
    straight = np.array([np.count_nonzero(own < limit) for own in bends])
    between = straight > 0
    if between.sum() < 5:
        return 0.0
    # Rows that only happen to lie in few dimensions are far more often nearly straight, or else all straight.
    nearly = sum(np.count_nonzero(own < _NEARLY * limit) for own in bends)
    on_purpose = straight.sum() > 0.6 * nearly and straight.mean() < 0.1 * pairs
    return float(between.mean()) * on_purpose


def _continuous_points(dataset: Dataset) -> np.ndarray | None:
    """Complete rows of up to 30 standardised columns with many values, or None if there are too few of either."""
    x = dataset.x[np.ix_(sample_rows(len(dataset.x), 30_000), sample_rows(dataset.x.shape[1], 120))]
    sample = x[sample_rows(len(x), 1000)]
    distinct = np.array([len(np.unique(column)) for column in sample.T])
    continuous = (distinct >= max(20, 0.1 * len(sample))) & (np.isnan(sample).mean(0) < 0.02)
    x = x[:, np.flatnonzero(continuous)[:30]]
    x = x[~np.isnan(x).any(1)]
    if x.shape[1] < _FEWEST_COLUMNS or len(x) < 30:
        return None
    centred = x - x.mean(0, dtype=float)
    return (centred / (centred.std(0) + 1e-300)).astype(np.float32)

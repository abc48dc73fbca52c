"""Times to an event that would be analysed as something else: without their event, or without their start."""

from collections.abc import Iterator, Mapping

import numpy as np

from cstg.data.cells import Cells, Numbers
from cstg.data.dataset import Dataset
from cstg.data.points import sample_rows
from cstg.data.spelling import words
from cstg.data.stops import stop
from cstg.io.text import vocabulary
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote

_EVENTS = vocabulary("died dead death deceased event cens censor censored censoring cnsr fustat fstat")
_STATES = vocabulary(
    """status relapse relapsed recurrence recurred progression progressed failure failed churn churned alive
    survived mortality observed readmitted"""
)
_FOLLOW_UP = vocabulary(
    "time futime survtime lenfol tte survival surv follow followup fu os pfs dfs rfs tenure"
)
_PERIODS = vocabulary("t day days week weeks month months years duration stop exit")
_OF_A_PERIOD = _PERIODS | _EVENTS | _STATES | vocabulary("to of in until last contact")
_STARTS = vocabulary("start tstart begin entry enter entered enrol enroll enrolment enrollment baseline from")


def survival_pair(dataset: Dataset) -> Iterator[Finding]:
    """Stop if the target and a feature are a follow-up time and its event, either way round."""
    if dataset.y.ndim > 1:
        return
    target, is_event = dataset.schema.target, len(dataset.classes) in (2, 3)
    for name, start, end in zip(dataset.features, dataset.starts[:-1], dataset.starts[1:], strict=True):
        time, event = (name, target) if is_event else (target, name)
        named = _named_like_a_pair(time, event, time_is_target=not is_event)
        if end - start > (1 if is_event else 3) or not (named or _names_time(time)):
            continue
        values = dataset.x[:, start:end] @ np.arange(1, end - start + 1)
        present = ~np.isnan(values)
        times, states = (values[present], dataset.y[present])[:: 1 if is_event else -1]
        if len(np.unique(states)) not in (2, 3) or len(np.unique(times)) <= 10 or times.min() < 0:
            continue
        if named or _ends_in_one_state(times, states):
            message = (
                f"{quote(time)} and {quote(event)} look like a survival pair: a follow-up time, and whether it "
                "ended in the event. Each then predicts the other, and censored times count as if they were "
                f"complete. Give --target {quote(time)} --event {quote(event)}"
            )
            yield stop(
                "survival_pair", message + (f", or --drop {quote(time)}." if is_event else "."), [name]
            )
            return


def _names_time(name: str) -> bool:
    own = set(words(name))
    return bool(own & _FOLLOW_UP) or (bool(own & _PERIODS) and not own - _OF_A_PERIOD)


def _named_like_a_pair(time: str, event: str, time_is_target: bool) -> bool:
    time_words, event_words = set(words(time)), set(words(event))
    if event_words & _EVENTS:
        if _names_time(time):
            return event_words.isdisjoint({"name", "type", "kind"})
        # A target such as "y" says nothing against "died", but it takes more to suspect "life_event".
        is_plain = time_is_target and time_words <= {"y", "target", "outcome"}
        return is_plain and event_words <= _EVENTS | _STATES | _FOLLOW_UP
    # "status" is an event beside "time", and "os_status" beside "os_months", but "smoking_status" is none.
    if event_words & _STATES:
        return _names_time(time) and event_words <= _STATES | time_words | {"vital"}
    # So is "stroke" beside "time_to_stroke".
    return (
        bool(event_words) and {"to", *event_words} < time_words and bool(time_words & (_FOLLOW_UP | _PERIODS))
    )


def _ends_in_one_state(times: np.ndarray, states: np.ndarray) -> bool:
    """Whether times pile up at the end of a study, in a state that hardly any earlier row is in."""
    last = times == times.max()
    censored = states == np.median(states[last])
    return bool(last.sum() >= 10 and censored[last].mean() > 0.9 and censored[~last].mean() < 0.3)


def late_entry(dataset: Dataset, dropped: Mapping[str, Cells]) -> Iterator[Finding]:
    """Stop if the rows of a survival table are not all at risk from time 0, and no entry is given.

    Parameters
    ----------
    dataset
        The encoded table.
    dropped
        Covariates and dropped columns, which can hold the start too. A dropped one counts if its name says so.
    """
    if dataset.task != "survival" or dataset.schema.design.entry:
        return
    rows, time = sample_rows(len(dataset.y), 20_000), quote(dataset.schema.target)
    times = dataset.y[rows, 0]
    numbers = {name: cells.values[rows] for name, cells in dropped.items() if isinstance(cells, Numbers)}
    for start, encoder in zip(dataset.starts, dataset.schema.feature_encoders, strict=False):
        if encoder.kind == "numeric":
            numbers[encoder.name] = dataset.x[rows, start].astype(float) * encoder.scale + encoder.centre
    harm = "Time before a row's start would count as survived, which biases every hazard ratio."
    for name, values in numbers.items():
        named = not _STARTS.isdisjoint(words(name))
        if (named or name in dataset.schema.inputs) and _precedes(values, times, 3 if named else 20):
            message = (
                f"{quote(name)} lies before {time} in every row, though their ranges overlap, so it looks like "
                f"the time of a late entry, or the start of a start and stop row. {harm} Give --entry {quote(name)}. "
                "If it is the time of something that happened during follow-up, leave it out with --drop."
            )
            yield stop("late_entry", message, [name] if name in dataset.features else [])
            return
    if dataset.groups is not None and _events_come_last(dataset.y, dataset.groups):
        message = (
            f"Subjects have several rows, and an event only in the last, so each row seems to be an interval that "
            f"stops at {time}. {harm} Give the column in which each interval starts as --entry."
        )
        yield stop("late_entry", message)


def _precedes(values: np.ndarray, times: np.ndarray, fewest: int) -> bool:
    """Whether `values` are before their rows' `times`, where at least `fewest` would be later by chance.

    A row in twenty of those may be out of order, as a slip of the pen. Few may be equal, as a second time's are.
    """
    present = ~np.isnan(values)
    values, times = values[present], times[present]
    if (
        present.mean() < 0.5
        or values.min() < 0
        or np.mean(values >= times) > 0.1
        or len(np.unique(values)) < 3
    ):
        return False
    by_chance = np.searchsorted(np.sort(times), values, side="right").sum() / len(times)
    return bool(by_chance >= fewest and np.count_nonzero(values >= times) <= by_chance / 20)


def _events_come_last(y: np.ndarray, groups: np.ndarray) -> bool:
    """Whether, in groups of several rows, the event is always at the latest time. In clusters it tends to be early."""
    latest = np.zeros(groups.max() + 1)
    np.maximum.at(latest, groups, y[:, 0])
    is_last = y[:, 0] == latest[groups]
    events = (y[:, 1] == 1) & (np.bincount(groups, ~is_last) > 0)[groups]
    return bool(events.sum() >= 10 and is_last[events].mean() > 0.95)

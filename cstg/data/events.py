"""Which rows of a survival table ended in the event. Where that is not plain, the user is asked."""

from typing import NamedTuple

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS, level_key, words
from cstg.data.target import CODED, meaning, polarity, read_target
from cstg.errors import InputError
from cstg.io.text import vocabulary
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, first_few, quote

# Under such a name, 1 or "yes" is likely to mean that there was no event.
_REVERSED_NAMES = vocabulary("censored cnsr alive living survived survivor free")
_DOUBTFUL_NAMES = vocabulary("cens censor censoring")
_CENSORING = vocabulary(
    "alive living censored censor cens lost ltfu withdrew withdrawn withdrawal dropout moved emigrated completed"
)
_DEATHS, _NEGATIONS = vocabulary("dead death died deceased"), vocabulary("no not non without")
_USUAL_CODES = (["0", "1"], ["1", "2"])


class Events(NamedTuple):
    """`seen` (n,) marks the rows with the event, whose `values` are named. `finding` says how they were read.

    `competing` (n,) marks the rows that ended in another event, one of `competing_values`. It is None without any.
    """

    seen: np.ndarray
    values: tuple[str, ...]
    finding: Finding
    competing: np.ndarray | None
    competing_values: tuple[str, ...]


def read_events(name: str, cells: Cells, times: np.ndarray, settings: TableSettings) -> Events:
    """Read the event column.

    Parameters
    ----------
    name, cells
        The column, with no missing value.
    times
        (n,) the rows' times.
    settings
        `positive` names the values that mean the event. Without it, those are 1 of 0/1, 2 of 1/2, or a word
        such as "dead".

    Raises
    ------
    InputError
        If no row has the event, or it is not plain which rows do.
    """
    levels = cells.as_levels()
    if settings.positive and len(levels.keys) > 1:
        seen = read_target(name, cells, settings.model_copy(update={"task": "binary"})).y == 1
    else:
        seen = _by_convention(name, levels, settings.positive)[levels.codes]
    if not seen.any():
        raise InputError(
            f"No row has the event: {quote(name)} is {quote(levels.names[0])} in all of them. Check --event, "
            "or name the value that means the event with --positive."
        )
    is_event = np.bincount(levels.codes, seen) > 0
    message = f"In {quote(name)}, the event is {_tally(levels, is_event)}"
    competes = ~is_event & ~_censored(levels, ~is_event, times)
    censored = ~is_event & ~competes
    message += f", and {_tally(levels, censored)} is censored." if censored.any() else ". No row is censored."
    if competes.any():
        message += (
            f" {_tally(levels, competes)} is taken for a competing event, so curves show the cumulative incidence, "
            'and hazard ratios are cause-specific. If it only means that follow-up ended, spell it "censored".'
        )
    in_doubt = not settings.positive and _named(name, levels, _DOUBTFUL_NAMES)
    if in_doubt:
        message += " Its name may mean the opposite."
    if not settings.positive:
        message += " If that is wrong, name the event with --positive."
    finding = Finding("event_coding", "warning" if in_doubt else "info", message)
    names = np.array(levels.names, object)
    competing = competes[levels.codes] if competes.any() else None
    return Events(seen, tuple(names[is_event]), finding, competing, tuple(names[competes]))


def _censored(levels: Levels, others: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(levels,) which of the levels that are not the event mean that follow-up just ended.

    A lone one does, unless it is a death. Of several, it is those that say so, or else the one with the longest times.
    """
    spoken = [set(words(name)) for name in levels.names]
    is_death = np.array([not said.isdisjoint(_DEATHS) and said.isdisjoint(_NEGATIONS) for said in spoken])
    possible = others & ~is_death
    says_so = [
        meaning(key) < 0 or polarity(name.casefold()) < 0 or not said.isdisjoint(_CENSORING)
        for key, name, said in zip(levels.keys, levels.names, spoken, strict=True)
    ]
    if (possible & says_so).any() or not possible.any():
        return possible & says_so
    longest = max(np.flatnonzero(possible), key=lambda level: np.median(times[levels.codes == level]))
    return np.arange(len(others)) == longest


def _by_convention(name: str, levels: Levels, positive: list[str]) -> np.ndarray:
    """(levels,) which of at most two levels is the event."""
    if positive:
        return np.array(
            [not {levels.names[0].casefold(), levels.keys[0]}.isdisjoint(map(str.casefold, positive))]
        )
    if len(levels.keys) > 2:
        raise _ask(name, levels, "has more than two states, and any of them could be the event")
    if _named(name, levels, _REVERSED_NAMES):
        raise _ask(name, levels, "may mark the rows without the event, to judge by its name")
    if levels.ticks:
        return np.array([False, True])
    coded = [CODED.fullmatch(key) for key in levels.keys]
    codes = [match[1] if match else key for match, key in zip(coded, levels.keys, strict=True)]
    meanings = [polarity(match[2] if match else key) for match, key in zip(coded, levels.keys, strict=True)]
    if levels.labels and any(said := [polarity(level_key(label)) for label in levels.names]):
        if codes in _USUAL_CODES and said[0] > said[1]:
            raise _ask(
                name, levels, f"has labels by which the event is {codes[0]}, and not {codes[1]} as is usual"
            )
        meanings = said
    if len(codes) == 1 and (meanings[0] or codes[0] in ("0", "1")):
        return np.array([meanings[0] > 0 if meanings[0] else codes[0] == "1"])
    if meanings[0] != meanings[-1]:
        return np.array(meanings) == max(meanings)
    if codes in _USUAL_CODES:
        return np.array([False, True])
    raise _ask(name, levels, "does not say which of its values is the event")


def _named(name: str, levels: Levels, names: frozenset[str]) -> bool:
    """Whether the column has one of `names`, and values such as 0/1 or yes/no that mean nothing without it."""
    is_flag = levels.numbered or levels.ticks or all(key in TRUE_WORDS | FALSE_WORDS for key in levels.keys)
    return is_flag and not names.isdisjoint(words(name)) and "status" not in words(name)


def _ask(name: str, levels: Levels, problem: str) -> InputError:
    """The error that asks which values are the event."""
    return InputError(
        f"The event column {quote(name)} {problem}: {_tally(levels, np.ones(len(levels.keys), bool), ', ')}. Name "
        "each value that means the event with --positive. The others then count as censored, or as competing events."
    )


def _tally(levels: Levels, chosen: np.ndarray, between: str = " or ") -> str:
    """Such as '"dead" (120 rows)'."""
    tallies = [
        f"{quote(levels.names[level])} ({count(int(levels.counts[level]), 'row')})"
        for level in np.flatnonzero(chosen)
    ]
    return first_few(tallies, 8, between=between)

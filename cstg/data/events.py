"""Which rows of a survival table ended in the event. Where that is not plain, the user is asked."""

from typing import NamedTuple

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Levels
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS, level_key, words
from cstg.data.target import CODED, polarity, read_target
from cstg.errors import InputError
from cstg.io.text import vocabulary
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, first_few, quote

# Under such a name, 1 or "yes" is likely to mean that there was no event.
_REVERSED_NAMES = vocabulary("censored cnsr alive living survived survivor free")
_DOUBTFUL_NAMES = vocabulary("cens censor censoring")
_USUAL_CODES = (["0", "1"], ["1", "2"])


class Events(NamedTuple):
    """`seen` (n,) marks the rows with the event, whose `values` are named. `finding` says how they were read."""

    seen: np.ndarray
    values: tuple[str, ...]
    finding: Finding


def read_events(name: str, cells: Cells, settings: TableSettings) -> Events:
    """Read the event column.

    Parameters
    ----------
    name, cells
        The column, with no missing value.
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
    message += (
        f", and {_tally(levels, ~is_event)} is censored." if not seen.all() else ". No row is censored."
    )
    in_doubt = not settings.positive and _named(name, levels, _DOUBTFUL_NAMES)
    if in_doubt:
        message += " Its name may mean the opposite."
    if not settings.positive:
        message += " If that is wrong, name the event with --positive."
    finding = Finding("event_coding", "warning" if in_doubt else "info", message)
    return Events(seen, tuple(np.array(levels.names, object)[is_event]), finding)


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
        "each value that means the event with --positive. All others then count as censored."
    )


def _tally(levels: Levels, chosen: np.ndarray, between: str = " or ") -> str:
    """Such as '"dead" (120 rows)'."""
    tallies = [
        f"{quote(levels.names[level])} ({count(int(levels.counts[level]), 'row')})"
        for level in np.flatnonzero(chosen)
    ]
    return first_few(tallies, 8, between=between)

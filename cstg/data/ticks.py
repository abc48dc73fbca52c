"""Columns that hold a tick or nothing. Their blanks mean no, and are not missing."""

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS, level_key
from cstg.io.text import fold, vocabulary

UNTICKED = "(blank)"
_MARKS = vocabulary("x × ✓ ✔ ✔️ ✅ ☑ ☒ ✗ ✘ √ ● • ○ * + 1 yes true checked selected ticked")
_FEWEST_TICKS = 5


def as_ticks(name: str, cells: Cells, marks_only: bool = False) -> Levels | None:
    """Read a column as ticked or not.

    Parameters
    ----------
    name, cells
        The column, with all its rows.
    marks_only
        Accept only marks such as x, ✓, yes and 1. Otherwise any one value will do, since surveys write the
        option that was ticked, if a quarter of the rows are blank or the column is named for it.

    Returns
    -------
    The two levels, or None if it is no such column.
    """
    if cells.missing in (0, len(cells.absent)):
        return None
    if isinstance(cells, Numbers) and (cells.stray_rows or cells.infinite or np.ptp(cells.present) > 0):
        return None
    levels = cells.as_levels()
    key, is_one = levels.keys[0], len(levels.keys) == 1
    is_mark = _MARKS.issuperset(levels.keys) or (is_one and key in TRUE_WORDS)
    is_option = (
        is_one and not marks_only and levels.counts[0] >= _FEWEST_TICKS and key not in FALSE_WORDS | {"0"}
    )
    if not (is_mark or (is_option and (cells.absent.mean() >= 0.25 or fold(name).endswith(f": {key}")))):
        return None
    return _levels(~cells.absent, levels.names[int(levels.counts.argmax())])


def new_ticks(tick: str, labels: Levels) -> Levels:
    """New rows of a column that had `tick` or nothing. Other marks, and yes and no, count. Other words are missing."""
    meanings = dict.fromkeys([*FALSE_WORDS, "0", "unchecked"], 0) | dict.fromkeys(_MARKS | TRUE_WORDS, 1)
    codes = np.nan_to_num(labels.map(meanings | {level_key(tick): 1}), nan=-1)
    return _levels(np.where(labels.absent, 0, codes), tick)


def _levels(codes: np.ndarray, tick: str) -> Levels:
    """The two levels, with 1 for a tick."""
    return Levels(codes.astype(np.int32), [UNTICKED, tick], ["", level_key(tick)], ticks=True)

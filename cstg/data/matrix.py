"""A selection matrix that some other program wrote."""

import os

import numpy as np

from cstg.config.table import FileSettings
from cstg.data.cells import Cells, Levels, Rules, read_cells
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS
from cstg.errors import InputError
from cstg.io import read_table
from cstg.io.table import as_text
from cstg.messages.phrases import quote

_TRUTH = dict.fromkeys(TRUE_WORDS, 1) | dict.fromkeys(FALSE_WORDS, 0)


def read_matrix(
    path: str | os.PathLike[str], settings: FileSettings | None = None
) -> tuple[np.ndarray, list[str]]:
    """Read which features were selected in which resamples.

    Parameters
    ----------
    path
        A table of 0/1 or true/false. A column of row labels is left out.
    settings
        The file's dialect, where it is not to be guessed.

    Returns
    -------
    The (M, d) boolean matrix, and the d feature names.
    """
    table = read_table((settings or FileSettings()).model_copy(update={"data": [os.fspath(path)]}))
    if table.names[:2] == ["resample", "context"]:
        raise InputError(
            f"{table.label} has a row for each resample and context, as an audit writes it. `cstg report RUN` "
            "shows that audit's stability. Here, give the rows of one context without those two columns."
        )
    selected = {}
    for name, column in zip(table.names, table.columns, strict=True):
        cells = read_cells(name, column, Rules(decimal=table.decimal))
        values = cells.map(_TRUTH) if isinstance(cells, Levels) else cells.values
        wrong = np.flatnonzero((values != 0) & (values != 1)).tolist()
        unnamed = table.has_header and name in table.unnamed
        if (unnamed or (wrong and name == table.names[0])) and _labels_rows(cells, unnamed):
            continue
        if wrong:
            cell = as_text(column)[wrong[0]].as_py()
            raise InputError(
                f"In {table.label}, column {quote(name)} has {quote(cell) if cell else 'no value'} in data "
                f"row {wrong[0] + 1}. A selection matrix holds only 0 and 1, with a row for each resample."
            )
        selected[name] = values == 1
    if not selected:
        raise InputError(f"{table.label} has no column of 0 and 1. Give a column for each feature.")
    return np.column_stack(list(selected.values())), list(selected)


def _labels_rows(cells: Cells, unnamed: bool) -> bool:
    """Whether a column gives each row a name or a number of its own."""
    if len(cells.as_levels().keys) < len(cells.absent):
        return False
    return isinstance(cells, Levels) or (cells.whole and (unnamed or bool((np.diff(cells.values) > 0).all())))

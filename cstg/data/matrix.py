"""A selection matrix that some other program wrote."""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd

from cstg.config.reading import FileSettings
from cstg.data.cells import Cells, Levels, Rules, read_cells
from cstg.data.spelling import FALSE_WORDS, TRUE_WORDS
from cstg.errors import InputError
from cstg.io import read_table
from cstg.io.table import as_text
from cstg.messages.phrases import quote

_TRUTH = dict.fromkeys(TRUE_WORDS, 1) | dict.fromkeys(FALSE_WORDS, 0)


class MatrixFile(NamedTuple):
    """`Z` is (M, d) bool, or (M, K, d) if there are `contexts`."""

    Z: np.ndarray
    features: list[str]
    contexts: list[str]


def read_matrix(path: str | os.PathLike[str], settings: FileSettings | None = None) -> MatrixFile:
    """Read which features were selected in which resamples.

    Parameters
    ----------
    path
        A table of 0/1 or true/false. A column of row labels is left out. With the first columns
        `resample` and `context`, as an audit writes it, the matrix has several contexts.
    settings
        The file's dialect, where it is not to be guessed.

    Returns
    -------
    MatrixFile
    """
    table = read_table((settings or FileSettings()).model_copy(update={"data": [os.fspath(path)]}))
    by_context = table.names[:2] == ["resample", "context"]
    first = 2 if by_context else 0
    selected = {}
    for name, column in zip(table.names[first:], table.columns[first:], strict=True):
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
    matrix = np.column_stack(list(selected.values()))
    if not by_context:
        return MatrixFile(matrix, list(selected), [])
    resample_of, resamples = pd.factorize(as_text(table.columns[0]).to_pandas(), use_na_sentinel=False)
    context_of, contexts = pd.factorize(as_text(table.columns[1]).to_pandas(), use_na_sentinel=False)
    cell_of = resample_of * len(contexts) + context_of
    if not np.array_equal(np.sort(cell_of), np.arange(len(resamples) * len(contexts))):
        raise InputError(
            f"{table.label} must have one row for each of its {len(resamples):,} resamples in each of its "
            f"{len(contexts):,} contexts, and some are missing or repeated. Use the Z.csv that the audit wrote."
        )
    Z = matrix[np.argsort(cell_of)].reshape(len(resamples), len(contexts), -1)
    return MatrixFile(Z, list(selected), list(map(str, contexts)))


def _labels_rows(cells: Cells, unnamed: bool) -> bool:
    """Whether a column gives each row a name or a number of its own."""
    if len(cells.as_levels().keys) < len(cells.absent):
        return False
    return isinstance(cells, Levels) or (cells.whole and (unnamed or bool((np.diff(cells.values) > 0).all())))

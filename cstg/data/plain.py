"""A quick screen for plain measurements, in which reading one by one would find nothing to mend or to remark on.

Among thousands of short columns, that reading takes as long as the search. A test holds the two to one dataset.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from cstg.data.cells import SAMPLED_FROM
from cstg.data.nonfeatures import name_may_give_role
from cstg.data.outliers import may_stand_apart
from cstg.data.roles import Roles

_AT_ONCE = 256  # columns


def plain_columns(roles: Roles, indices: Sequence[int], rows: np.ndarray | None) -> dict[int, np.ndarray]:
    """Those of the table's columns at `indices` that are plain, each encoded (1, n) for the `rows` in use."""
    table = roles.table
    if table.rows >= SAMPLED_FROM or roles.shared.missing:
        return {}
    floats = [
        index
        for index in indices
        if pa.types.is_floating(table.columns[index].type) and roles.rules(index) is roles.shared
    ]
    found = {}
    for start in range(0, len(floats), _AT_ONCE):
        some = floats[start : start + _AT_ONCE]
        cells = np.array([table.columns[index].to_numpy(zero_copy_only=False) for index in some])
        places = np.flatnonzero(np.isfinite(cells).all(1))
        cells = cells[places].astype(float, copy=False)
        used = cells if rows is None else cells[:, rows]
        is_plain = _are_plain(np.sort(used))
        encoded = used[is_plain, None].astype(np.float32, order="C") + np.float32(0)
        for place, high, values in zip(places[is_plain], cells.max(1)[is_plain], encoded, strict=True):
            if not name_may_give_role(table.names[some[place]], high):
                found[some[place]] = values
    return found


def _are_plain(ordered: np.ndarray) -> np.ndarray:
    """(k,) whether sorted columns (k, n) are fractions that need no other scale, and of which none stands apart."""
    tail = ordered.shape[1] // 20
    with np.errstate(over="ignore"):
        size, width = np.abs(ordered[:, [0, -1]]).max(1), ordered[:, -1 - tail] - ordered[:, tail]
        suits_float32 = (size < 1e9) & (width > 1e-9) & (width > 1e-4 * size)
        return suits_float32 & (ordered != np.rint(ordered)).any(1) & ~may_stand_apart(ordered, width)

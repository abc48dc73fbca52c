"""Keep any stored sum from being one over a few rows.

The product of a flag and another column sums that column over the rows that have the flag, and so does the
difference of two such sums. Rare values are therefore recoded before anything is summed. Cross-products of more
terms than there are rows would give the rows away too, so the terms are limited.
"""

from collections.abc import Sequence

import numpy as np

from cstg.stats.blurring import FEWEST_ROWS

_FEW_VALUES = 5  # a cubic and a flag for blanks can pick out any one of so many


def most_terms(subjects: np.ndarray | int) -> np.ndarray:
    """How many terms can have their cross-products summed over so many subjects.

    A row's leverage is less if it is among those summed, by about m^1.5 / (1.4 n) of its own SD for m normal
    terms and n rows. This keeps that under one.
    """
    return np.floor(np.power(subjects, 2 / 3) + 1e-9).astype(int)


def terms_by_context(sizes: np.ndarray, rest: int, terms: int) -> np.ndarray:
    """(K,) how many of the first `terms` have sums in each context, of `sizes` subjects. `rest` are in none.

    The whole less the contexts that have a term is a sum over the other rows, and those must be enough as well.
    """
    places = np.arange(terms)
    has = most_terms(sizes)[:, None] > places
    others = rest + sizes @ ~has
    exposed = np.flatnonzero((others > 0) & (most_terms(others) <= places))
    has[np.where(has, sizes[:, None], np.inf).argmin(0)[exposed], exposed] = False
    return np.cumprod(has, axis=1).sum(1)


def merge_rare_values(block: np.ndarray, parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows at a rare value of one feature a common value.

    Parameters
    ----------
    block : ndarray of shape (n, width)
        The feature's encoded columns, in which NaN is missing.
    parts : list of ndarray
        Rows that are also summed apart. Together they are all rows.

    Returns
    -------
    The block for sums over all rows, and that for the sums over each part. The first keeps a value that is rare
    in several parts, if those rows are enough together, since they are what the whole less the parts shows.
    """
    width = block.shape[1]
    codes = np.nan_to_num(block @ np.arange(1.0, width + 1), nan=np.inf)
    donor = np.arange(len(block))
    for rows in parts:
        values, first, place, counts = np.unique(codes[rows], True, True, True)
        if len(rows) and (width > 1 or len(values) <= _FEW_VALUES):
            rare = counts[place] < FEWEST_ROWS
            donor[rows[rare]] = rows[first[_substitutes(values, counts, width == 1)[place[rare]]]]
    changed = np.flatnonzero(codes[donor] != codes)
    _, place, counts = np.unique(codes[changed], return_inverse=True, return_counts=True)
    whole, few = block.copy(), changed[counts[place] < FEWEST_ROWS]
    whole[few] = block[donor[few]]
    return whole, block[donor]


def _substitutes(values: np.ndarray, counts: np.ndarray, are_numbers: bool) -> np.ndarray:
    """For each of the distinct `values`, the place of the nearest common number, or else of the commonest."""
    commonest = np.full(len(values), counts.argmax())
    common = np.flatnonzero((counts >= FEWEST_ROWS) & np.isfinite(values))
    if not (are_numbers and len(common)):
        return commonest
    return np.where(
        np.isfinite(values), common[np.abs(values[:, None] - values[common]).argmin(1)], commonest
    )


def rare_pairs(values: np.ndarray) -> np.ndarray:
    """(m, m) bool: the pairs of columns of `values` (n, m) whose product would single out a few rows."""
    ordered = np.sort(values, axis=0)
    has_few = np.count_nonzero(np.diff(ordered, axis=0), axis=0) < _FEW_VALUES
    unusual = (values != ordered[len(values) // 2]).astype(np.float32)
    both, each = unusual.T @ unusual, unusual.sum(0)
    cells = np.array([both, each - both, each[:, None] - both, len(values) - each - each[:, None] + both])
    # A product with a column that is mostly one value is also a sum over the other rows alone.
    sparse = has_few | (each < len(values) / 2)
    return ((cells > 0) & (cells < FEWEST_ROWS)).any(0) & sparse & sparse[:, None]

"""Count the rows that two tables share, from hashes that can only tell for many rows together.

No row has a hash of its own. Each stored hash is of a shingle: k rows that follow one another, either in the
file or in one of many pseudo-random orders. In a random order, a shingle of one table is also one of another
with a chance of about J^k, where J is the Jaccard index of their rows, as in MinHash with bands. Shingles in
the order of the file find a shared stretch, however small a part of the tables it is.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import optimize

from cstg.data.dataset import Dataset
from cstg.data.row_hashes import RowHashes, mixed

Fingerprint = Mapping[str, np.ndarray]

SIZES = 5, 8, 16  # rows in a shingle. Those in the order of the file have the last.
_FEWEST_SUBJECTS = 5  # in a shingle
_ORDERS, _MOST_SHINGLES = 64, 2**14  # of each size
_GUESSING_BITS = 60  # the least work for the holder of one row to guess the rest of a shingle
# A stored hash is 6 bits for the order, 8 of a quick hash by which shingles are thinned, and 50 of BLAKE2.
_ORDER_SHIFT, _QUICK_SHIFT = np.uint64(58), np.uint64(50)
_IN_FILE, _IN_RANDOM_ORDER = "file_order", "random_order_{}"


def fingerprint(hashes: RowHashes, subjects: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The arrays to store. `subjects` (n,) has a code for each row's subject, if subjects have several."""
    rows = len(hashes.values)
    lone_share = _lone_share(hashes.values, subjects)
    # Whoever knows one row of a shingle has to try about 2^(entropy - log2 n) rows for each neighbour in a
    # random order. Many twins show that the entropy is less than the columns suggest.
    spare = hashes.entropy - np.log2(rows) if lone_share >= 0.9 else 0
    # The second size is for a table whose entropy falls on the other side of a limit.
    sizes = [size for size in SIZES if (size - 1) * spare >= _GUESSING_BITS][:2]
    arrays = order_free_fingerprint(hashes.values, sizes, subjects)
    if lone_share >= 0.5 and (SIZES[-1] - 1) * hashes.entropy >= _GUESSING_BITS:
        arrays[_IN_FILE] = _shingles(hashes.values, subjects, SIZES[-1], 0)
    return arrays


def fingerprint_like(hashes: RowHashes, stored: Fingerprint) -> dict[str, np.ndarray]:
    """A fingerprint with the kinds of shingle that `stored` has. It is only to be compared, and not stored."""
    sizes = [size for size in SIZES if _IN_RANDOM_ORDER.format(size) in stored][:1]
    in_file = _shingles(hashes.values, None, SIZES[-1], 0)
    return order_free_fingerprint(hashes.values, sizes) | {_IN_FILE: in_file}


def subjects_of(dataset: Dataset) -> np.ndarray | None:
    """(n,) each row's subject, unless rows stand alone or are grouped by time."""
    return None if dataset.ordering and dataset.ordering.blocked else dataset.groups


def order_free_fingerprint(
    hashes: np.ndarray, sizes: Sequence[int], subjects: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The part of a fingerprint that does not depend on the order of the rows `hashes` (n,)."""
    distinct, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    gaps_and_counts = np.roll(distinct, -1) - distinct + mixed(counts.astype(np.uint64))
    arrays = {
        "rows": np.array([len(hashes), len(distinct)]),
        "whole": _one_way(np.sort(gaps_and_counts)[None]),
    }
    multipliers = mixed(np.arange(1, _ORDERS + 1, dtype=np.uint64)) | np.uint64(1)
    for size in (size for size in sizes if len(distinct) > size):
        shingles: list[np.ndarray] = []
        while len(shingles) < _ORDERS and sum(map(len, shingles)) < _MOST_SHINGLES:
            # The order is a circle, so adding the same to all hashes only turns it.
            order = np.argsort(distinct * multipliers[len(shingles)])
            order = np.append(order, order[: size - 1])
            own_subjects = None if subjects is None else subjects[first[order]]
            shingles.append(_shingles(distinct[order], own_subjects, size, len(shingles)))
        arrays[_IN_RANDOM_ORDER.format(size)] = np.concatenate(shingles)[:_MOST_SHINGLES]
    return arrays


def shared_rows(earlier: Fingerprint, later: Fingerprint) -> int | None:
    """Estimate how many rows of the later table are in the earlier one.

    Returns
    -------
    int or None
        0 unless all rows of some shingle are shared. None if the rows are too alike to tell.
    """
    if not (earlier and later):
        return None
    if earlier["whole"] == later["whole"]:
        return int(later["rows"][0])
    stretch = _shared_stretch(earlier, later)
    sizes = [size for size in SIZES if all(_IN_RANDOM_ORDER.format(size) in one for one in (earlier, later))]
    return _shared_in_any_order(earlier, later, sizes[0], stretch or 0) if sizes else stretch


def _shared_in_any_order(earlier: Fingerprint, later: Fingerprint, size: int, stretch: int) -> int:
    """The number of shared rows at which the matching shingles are expected. It is at least `stretch`."""
    name = _IN_RANDOM_ORDER.format(size)
    found, tried, _ = _matches(earlier[name], later[name])
    if not found:
        return stretch
    rows, distinct = np.transpose([earlier["rows"], later["rows"]])

    def chance(shared_rows: float) -> float:
        """That a shingle of the earlier table is one of the later."""
        shared, before = shared_rows * distinct.min() / rows.min(), np.arange(size)
        union = distinct.sum() - shared
        return min(union / distinct[0] * np.prod((shared - before).clip(0) / (union - before)), 1)

    # One table within the other, or one shared stretch, gives an exact count if the matches agree with it.
    matches = min(found, tried * chance(rows.min()))
    for exact in (int(rows.min()), stretch):
        # Two shingles that lie `lags` apart have rows in common, and so match together.
        share, lags = chance(exact), np.abs(np.arange(1 - size, size))
        error = np.sqrt(tried * (share ** (1 + lags / size) - share**2).sum())
        if abs(matches - tried * share) <= 3.5 * error:
            return exact
    return max(
        round(optimize.brentq(lambda shared: tried * chance(shared) - matches, 0, rows.min())), stretch
    )


def _shared_stretch(earlier: Fingerprint, later: Fingerprint) -> int | None:
    """The shared rows, if they are one stretch of both files. Each further stretch is undercounted."""
    if not (len(earlier.get(_IN_FILE, ())) and _IN_FILE in later):
        return None
    matches, *tried = _matches(earlier[_IN_FILE], later[_IN_FILE])
    if not matches:
        return 0
    rows, own = min(zip((int(earlier["rows"][0]), int(later["rows"][0])), tried, strict=True))
    return round(matches / own * (rows - SIZES[-1] + 1)) + SIZES[-1] - 1


def _matches(earlier: np.ndarray, later: np.ndarray) -> tuple[int, int, int]:
    """How many shingles both have, and how many each has, in the range of hashes that both kept."""
    limit = min(one[-1] if len(one) == _MOST_SHINGLES else ~np.uint64(0) for one in (earlier, later))
    earlier, later = earlier[earlier <= limit], later[later <= limit]
    return len(np.intersect1d(earlier, later, assume_unique=True)), len(earlier), len(later)


def _shingles(hashes: np.ndarray, subjects: np.ndarray | None, size: int, order: int) -> np.ndarray:
    """The lowest hashes, sorted, of all shingles of `size` rows that follow one another in `hashes`.

    They are of the differences between the rows' hashes, in which a constant column has no part.
    """
    if len(hashes) < size:
        return np.zeros(0, np.uint64)
    windows, gaps = np.lib.stride_tricks.sliding_window_view, np.diff(hashes)
    quick = windows(mixed(gaps), size - 1).sum(1) >> np.uint64(56)
    kept = np.arange(len(quick))
    if subjects is not None:
        changes = np.count_nonzero(np.diff(np.sort(windows(subjects, size))), axis=1)
        kept = kept[changes + 1 >= _FEWEST_SUBJECTS]
    if len(kept) > _MOST_SHINGLES:
        kept = kept[quick[kept] <= np.partition(quick[kept], _MOST_SHINGLES)[_MOST_SHINGLES]]
    slow = _one_way(windows(gaps, size - 1)[kept]) >> (np.uint64(64) - _QUICK_SHIFT)
    return np.unique(np.uint64(order) << _ORDER_SHIFT | quick[kept] << _QUICK_SHIFT | slow)[:_MOST_SHINGLES]


def _one_way(values: np.ndarray) -> np.ndarray:
    """(n, k) uint64 -> (n,) uint64, from which nothing can be worked back."""
    rows = np.ascontiguousarray(values, "<u8")
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows), "<u8")


def _lone_share(hashes: np.ndarray, subjects: np.ndarray | None) -> float:
    """The share of the rows without a twin in another subject: the chance that a fresh row is new (Good 1953)."""
    _, first, kind, counts = np.unique(hashes, True, True, True)
    if subjects is None:
        return float(np.mean(counts[kind] == 1))
    return float(np.mean(np.bincount(kind, subjects != subjects[first[kind]])[kind] == 0))

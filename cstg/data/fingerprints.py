"""A hash for each row, by which two tables can tell how many rows they share without holding any."""

import hashlib
from collections.abc import Collection

import numpy as np

from cstg.data.schema import Schema

_CELLS = 2**18  # hashed at a time
_MISSING = np.uint32(0x7FC00000)


def row_fingerprints(
    schema: Schema, x: np.ndarray, y: np.ndarray, features: Collection[str] | None = None
) -> np.ndarray:
    """Hash each row's features and target. The order of the columns, and levels that a row lacks, have no say.

    Parameters
    ----------
    schema
        The one that encoded the rows.
    x, y
        (n, p) and (n,), as a Dataset has them. Of a target with several columns the first is used.
    features
        The only features to use. By default all are.

    Returns
    -------
    (n,) uint64.
    """
    encoders = schema.feature_encoders
    widths = [encoder.width for encoder in encoders]
    centre = np.repeat([encoder.centre for encoder in encoders], widths)
    scale = np.repeat([encoder.scale for encoder in encoders], widths)
    keys = _keys([column for encoder in encoders for column in encoder.columns])
    if features is not None:
        keys[np.repeat([encoder.name not in features for encoder in encoders], widths)] = 0
    rescaled = np.flatnonzero((centre != 0) | (scale != 1))

    sums = _target_keys(schema, y)
    step = max(1, _CELLS // max(len(keys), 1))
    for start in range(0, len(y), step):
        block = x[start : start + step]
        bits = _bits(block)
        bits[:, rescaled] = _bits(block[:, rescaled] * scale[rescaled] + centre[rescaled])
        sums[start : start + step] += bits @ keys
    return _mixed(sums)


def shared_rows(earlier: np.ndarray, later: np.ndarray) -> int:
    """Count the rows of one table that were in another, beyond those that two samples share by chance.

    A fresh row differs from all earlier ones about as often as an earlier row is the only one of its kind
    (Good 1953). Where most rows have a twin, that says too little, and the answer is 0.

    Parameters
    ----------
    earlier, later
        The fingerprints of the two tables.

    Returns
    -------
    The number of rows in common.
    """
    if not len(earlier) or not len(later):
        return 0
    kinds, counts = np.unique(earlier, return_counts=True)
    lone_share = np.count_nonzero(counts == 1) / len(earlier)
    if lone_share < 0.5:
        return 0
    unseen = np.count_nonzero(~np.isin(later, kinds))
    shared = len(later) - unseen / lone_share
    chance_error = len(later) * np.sqrt((1 - lone_share) * (1 / len(later) + 2 / len(earlier))) / lone_share
    return min(round(shared), len(earlier)) if shared > 3 * chance_error else 0


def _target_keys(schema: Schema, y: np.ndarray) -> np.ndarray:
    """(n,) what the target adds to each row's hash."""
    if schema.classes:
        return _keys(schema.classes)[y]
    return _bits(y.reshape(len(y), -1)[:, :1]) @ _keys(["the target"])


def _keys(names: Collection[str]) -> np.ndarray:
    """An odd 64-bit number for each name."""
    digests = b"".join(hashlib.sha256(name.encode(errors="replace")).digest()[:8] for name in names)
    return np.frombuffer(digests, "<u8") | np.uint64(1)


def _bits(values: np.ndarray) -> np.ndarray:
    """The float32 form of each value as a uint64, which is 0 for zero."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)
    return np.where(np.isnan(single), _MISSING, single.view(np.uint32)).astype(np.uint64)


def _mixed(sums: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, after which the smallest fingerprints are a random sample of the rows."""
    sums = (sums ^ (sums >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    sums = (sums ^ (sums >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return sums ^ (sums >> np.uint64(31))

"""The one hash of a row. It is of the values as the file had them, whatever their encoding."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from cstg.data.cells import Levels
from cstg.data.points import sample_rows
from cstg.data.schema import OTHER, Encoder

_CELLS = 2**18  # hashed at a time
_MISSING = np.uint32(0x7FC00000)
_ROWS, _COLUMNS = 2000, 500  # from which the entropy is estimated


class RowHashes(NamedTuple):
    """`values` (n,) uint64, and the `entropy` of a row in bits, if the columns were independent."""

    values: np.ndarray
    entropy: float


def hash_rows(
    encoders: Sequence[Encoder],
    x: np.ndarray,
    y: np.ndarray,
    classes: Sequence[str],
    pooled: Mapping[str, Levels] | None = None,
) -> RowHashes:
    """Hash each row's cells and target.

    A hash is a sum of one term for each cell. So the order of the columns has no say, and a constant column
    adds the same to all hashes. They are for `fingerprint`, and are never stored.

    Parameters
    ----------
    encoders, x
        The columns, and their (n, p) encoded values.
    y, classes
        As in a Dataset. Of a target with several columns the first is used.
    pooled
        The cells of any column whose encoding does not tell its rarer levels apart.
    """
    starts = np.cumsum([0, *(encoder.width for encoder in encoders)])
    target = _keys(classes)[y] if classes else _bits(y.reshape(len(y), -1)[:, 0]) * _keys(["the target"])
    numbers = [j for j, encoder in enumerate(encoders) if encoder.kind == "numeric"]
    hashes = target + _number_terms([encoders[j] for j in numbers], x, starts[numbers])
    for encoder, start in zip(encoders, starts, strict=False):
        if encoder.kind != "numeric":
            cells = (pooled or {}).get(encoder.name)
            hashes += _level_terms(encoder, x[:, start : start + encoder.width], cells)
    rows, bounds = sample_rows(len(y), _ROWS), islice(pairwise(starts), _COLUMNS)
    entropy = sum(collision_entropy(x[rows, start:end]) for start, end in bounds)
    return RowHashes(hashes, entropy + collision_entropy(y.reshape(len(y), -1)[rows, :1]))


def collision_entropy(block: np.ndarray) -> float:
    """Of one feature's encoded columns (n, width), in bits, were there one tie more than there is."""
    counts, rows = np.unique(block @ np.arange(1.0, block.shape[1] + 1), return_counts=True)[1], len(block)
    return float(-np.log2((counts @ (counts - 1) + 2) / (rows * (rows - 1) + 2)))


def mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64. The rows with the lowest mixed hashes are a random sample."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def _number_terms(encoders: Sequence[Encoder], x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(n,) the sum of the terms of the numeric `columns` of x."""
    centre, scale = np.array([(one.centre, one.scale) for one in encoders]).reshape(-1, 2).T
    keys, rescaled = _keys(one.name for one in encoders), np.flatnonzero((centre != 0) | (scale != 1))
    sums, step = np.zeros(len(x), np.uint64), max(1, _CELLS // max(len(keys), 1))
    for start in range(0, len(x), step):
        block = x[start : start + step].take(columns, axis=1)
        bits = _bits(block)
        bits[:, rescaled] = _bits(block[:, rescaled] * scale[rescaled] + centre[rescaled])
        sums[start : start + step] = bits @ keys
    return sums


def _level_terms(encoder: Encoder, block: np.ndarray, cells: Levels | None) -> np.ndarray:
    """(n,) the terms of a category, from its `cells` if there are any, and else from its encoded `block`."""
    if cells is not None:
        names, codes = cells.names, cells.codes
    else:
        names = [*(encoder.implied or [OTHER])[:1], *encoder.levels, OTHER]
        codes = np.nan_to_num(block @ np.arange(1.0, encoder.width + 1), nan=-1).astype(int)
    columns, values = zip(*_as_numbers(encoder, names), (encoder.name, np.nan), strict=True)
    return (_keys(columns) * _bits(np.array(values)))[codes]


def _as_numbers(encoder: Encoder, levels: Iterable[str]) -> Iterator[tuple[str, float]]:
    """Each level as a column's name and a value. One that is a number counts as it would in a numeric column."""
    for key in map(encoder.key, levels):
        try:
            yield encoder.name, float(key)
        except ValueError:
            yield f"{encoder.name}={key}", 1.0


def _keys(names: Iterable[str]) -> np.ndarray:
    """An odd 64-bit number for each name."""
    digests = b"".join(hashlib.sha256(name.encode(errors="replace")).digest()[:8] for name in names)
    return np.frombuffer(digests, "<u8") | np.uint64(1)


def _bits(values: np.ndarray) -> np.ndarray:
    """The float32 form of each value as a uint64, which is 0 for zero."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)
    return np.where(np.isnan(single), _MISSING, single.view(np.uint32)).astype(np.uint64)

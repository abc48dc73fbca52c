"""Know the audited rows again in another table, even one that has only the panel's columns."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from cstg.data.points import sample_rows
from cstg.signature.fitting import LabelledRows
from cstg.signature.panel import RowKey

_WITNESSES = 12
_CANDIDATES = 200
_STEPS_PER_SD = 40
_SURPRISE = 1e-4  # more matches than luck gives this often are shared rows
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def witnesses_of(sample: LabelledRows, features: Sequence[str]) -> list[str]:
    """A few columns outside the panel's `features` that tell rows apart best."""
    others = [name for name in sample.rows.schema.features if name not in features][:_CANDIDATES]
    rows = sample.rows.narrowed(set(others)).take(sample_rows(len(sample.y), 1000))
    return sorted(others, key=lambda name: _collision(rows.numbers(name)))[:_WITNESSES]


def row_keys(sample: LabelledRows, columns: Sequence[str], witnesses: Sequence[str]) -> list[RowKey]:
    """One key of the panel's exact values, and a wider, coarser one that outlasts some rounding."""
    wide = [*columns, *witnesses]
    steps = []
    for values in _values(sample, wide):
        seen = values[~np.isnan(values)]
        steps.append(float(seen.std()) / _STEPS_PER_SD if len(seen) else 0.0)
    exact = (0.0,) * (len(steps) - len(witnesses))
    keys = (
        RowKey(columns=tuple(columns), steps=exact, chance=1),
        RowKey(columns=tuple(wide), steps=tuple(steps), chance=1),
    )
    return [key.replace(chance=_chance(sample, key)) for key in keys]


def hashes(sample: LabelledRows, key: RowKey) -> np.ndarray:
    """(n,) uint64, equal for rows that agree in the key's columns and in the target."""
    mixed = np.zeros(len(sample.y), np.uint64)
    for values in _rounded(sample, key):
        mixed = (mixed ^ values.view(np.uint32)) * _MIXER
        mixed ^= mixed >> np.uint64(29)
    return mixed


def shared(sample: LabelledRows, key: RowKey, audited: np.ndarray) -> np.ndarray:
    """The rows of `sample` that match the sorted hashes `audited`, or none if luck explains their number."""
    mine = hashes(sample, key)
    matches = np.flatnonzero(np.isin(mine, audited))
    if not len(matches):
        return matches
    # Copies of one row match together, so they count once, unless that would hide a table of few kinds of row.
    kinds = len(np.unique(mine[matches])) if key.chance < 0.5 else len(matches)
    surprising = bdtrc(kinds - 1, len(mine), key.chance) < _SURPRISE
    return matches if surprising or np.array_equal(np.sort(mine), audited) else matches[:0]


def _values(sample: LabelledRows, columns: Sequence[str]) -> list[np.ndarray]:
    """Each column's values, and then the target's."""
    target = np.reshape(sample.y, (len(sample.y), -1)).astype(float)
    return [*map(sample.rows.numbers, columns), *target.T]


def _rounded(sample: LabelledRows, key: RowKey) -> list[np.ndarray]:
    rounded = []
    for values, step in zip(_values(sample, key.columns), key.steps, strict=True):
        with np.errstate(over="ignore"):
            short = (np.rint(values / step) if step else values).astype(np.float32)
        rounded.append(np.where(np.isnan(short), np.float32(np.inf), short + 0))
    return rounded


def _collision(values: np.ndarray) -> float:
    """The chance that two different rows have the same value, were there one tie more."""
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float((counts @ (counts - 1) + 2) / (len(values) * (len(values) - 1) + 2))


def _chance(sample: LabelledRows, key: RowKey) -> float:
    """How often, at most, a fresh row equals some row of `sample`.

    That is about the share of rows with a twin in another unit (Good 1953). Where there is none, it comes
    from the ties within each column.
    """
    place = np.unique(hashes(sample, key), return_inverse=True)[1]
    width = sample.units.max() + 1
    units_per_hash = np.bincount(np.unique(place * width + sample.units) // width)
    twins, rows = np.count_nonzero(units_per_hash[place] > 1), len(place)
    independent = rows * np.prod([_collision(values) for values in _rounded(sample, key)])
    observed = (twins + 3 * np.sqrt(2 * twins * (1 - twins / rows))) / rows
    # Related columns tie together more often than each alone would suggest.
    return float(min(max(observed, min(30 * independent, 3 / rows)), 1))

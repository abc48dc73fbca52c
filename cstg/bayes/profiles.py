"""The context: its own effect, which is in every model, and the profiles along which an effect may vary."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from cstg.glm.splines import quantile_splines
from cstg.stats.blurring import blurred_quantiles

COVERED = 0.25  # of a profile's full height
_LEAST_SHARE = 0.15
_FEWEST_ROWS = 8
_MOST_SUBSET_LEVELS = 6
_MOST_BASELINE = 160
_ROWS_PER_BASELINE_COLUMN = 25


@dataclass(frozen=True, eq=False)
class Context:
    """z (n, q) encodes the rows' contexts, and `reference` (K, q) those at which claims are made.

    `blocks` has the columns of z for each context column: one if it is a number, else one for each level.
    `assignment` (n,) is each row's nearest reference context.
    """

    z: np.ndarray
    blocks: tuple[tuple[int, ...], ...]
    reference: np.ndarray
    assignment: np.ndarray


@dataclass(frozen=True)
class Ramp:
    """Straight lines through (`knots`, `heights`), as a function of the sum of some columns of z."""

    columns: tuple[int, ...]
    knots: tuple[float, ...] = (0.0, 1.0)
    heights: tuple[float, ...] = (0.0, 1.0)

    def at(self, z: np.ndarray) -> np.ndarray:
        return np.interp(z[:, self.columns].sum(1), self.knots, self.heights)


@dataclass(frozen=True, eq=False)
class Profiles:
    """P profiles from 0 to 1, each a product of `ramps`. The first is 1 everywhere.

    values: (P, n). at_reference: (P, K). weights: (P,) prior shares; those after the first sum to 1.
    coarse: a few that between them meet most of the ways in which an effect can vary, and the first.
    assignment: (n,) each row's nearest reference context.
    """

    ramps: list[tuple[Ramp, ...]]
    values: np.ndarray
    at_reference: np.ndarray
    weights: np.ndarray
    coarse: list[int]
    assignment: np.ndarray

    @cached_property
    def reach(self) -> np.ndarray:
        """(P,) the length of a term with this profile, against that of one which all rows share."""
        return np.sqrt(np.square(self.values).mean(1).clip(_LEAST_SHARE))

    @cached_property
    def coarse_rows(self) -> list[np.ndarray]:
        """For each coarse profile, the rows in which it is not 0."""
        return [self.values[index].nonzero()[0] for index in self.coarse]

    @property
    def covers(self) -> np.ndarray:
        """(P, K) whether a term with this profile acts in each reference context."""
        return self.at_reference >= COVERED


def profiles_of(context: Context) -> Profiles:
    """Sets of levels, slopes and bumps along each column, and the cells that two columns form."""
    z = context.z
    families: list[list[tuple[Ramp, ...]]] = []
    parts = []
    for block in context.blocks:
        if len(block) > 1:
            families += [[(ramp,) for ramp in family] for family in _level_sets(block)]
            parts.append([Ramp((column,)) for column in block])
        else:
            families += [[(ramp,) for ramp in family] for family in _ramps(block, z[:, block[0]])]
            parts.append(_parts(block, z[:, block[0]]))
    cells: list[tuple[Ramp, ...]] = [
        (one, other) for first, second in combinations(parts, 2) for one in first for other in second
    ]
    families.append(cells[:: len(cells) // 100 + 1])
    coarse = {(ramp,) for part in parts for ramp in part[: max(2, 6 // len(parts))]}

    shares: dict[tuple[Ramp, ...], float] = {}
    for family in families:
        for ramps in family:
            shares[ramps] = shares.get(ramps, 0) + 1 / len(family)
    kept: list[tuple[Ramp, ...]] = [()]
    for ramps in shares:
        height = _product(ramps, z)
        reaches = _product(ramps, context.reference).max() >= COVERED
        if reaches and _FEWEST_ROWS <= height.sum() <= len(z) - _FEWEST_ROWS:
            kept.append(ramps)
    weights = np.array([1.0] + [shares[ramps] for ramps in kept[1:]])
    weights[1:] /= weights[1:].sum()
    values = np.array([_product(ramps, z) for ramps in kept], np.float32)
    at_reference = np.array([_product(ramps, context.reference) for ramps in kept])
    chosen = [index for index, ramps in enumerate(kept) if not ramps or ramps in coarse]
    return Profiles(kept, values, at_reference, weights, chosen, context.assignment)


def _product(ramps: tuple[Ramp, ...], z: np.ndarray) -> np.ndarray:
    height = np.ones(len(z))
    for ramp in ramps:
        height *= ramp.at(z)
    return height


def _level_sets(block: tuple[int, ...]) -> list[list[Ramp]]:
    """Single levels, and larger sets: all of them, or of many levels the runs and all levels but one."""
    size = len(block)
    if size <= _MOST_SUBSET_LEVELS:
        sets = [levels for count in range(2, size) for levels in combinations(block, count)]
    else:
        sets = [block[:cut] for cut in range(2, size)] + [block[cut:] for cut in range(1, size - 1)]
        sets += list(combinations(block, size - 1))
    return [[Ramp((column,)) for column in block], [Ramp(levels) for levels in sets]]


def _ramp(block: tuple[int, ...], values: np.ndarray, quantiles: list[float], heights: list[int]) -> Ramp:
    """A ramp with its knots at quantiles of `values`. Tied knots are moved just apart."""
    knots = blurred_quantiles(values, np.clip(quantiles, 0.01, 0.99)) + 1e-4 * np.arange(len(quantiles))
    return Ramp(block, tuple(knots.tolist()), tuple(map(float, heights)))


def _ramps(block: tuple[int, ...], values: np.ndarray) -> list[list[Ramp]]:
    """Slopes that are steep or gentle, rising or falling, and bumps."""
    steep = [(start, start + 0.1) for start in np.linspace(0.05, 0.85, 9)]
    gentle = [(start, start + 0.3) for start in np.linspace(0.05, 0.65, 7)]
    gentle += [(0, 0.6), (0.2, 0.8), (0.4, 1), (0, 1)]
    families = [
        [_ramp(block, values, list(ends), heights) for ends in slopes for heights in ([0, 1], [1, 0])]
        for slopes in (steep, gentle)
    ]
    bumps = [[peak - 0.1, peak, peak + 0.1] for peak in np.linspace(0.1, 0.9, 9)]
    bumps += [[peak - 0.25, peak, peak + 0.25] for peak in np.linspace(0.25, 0.75, 5)]
    families.append([_ramp(block, values, knots, [0, 1, 0]) for knots in bumps] + _parts(block, values))
    return families


def _parts(block: tuple[int, ...], values: np.ndarray) -> list[Ramp]:
    """The low, the high and the middle values."""
    return [
        _ramp(block, values, [0.3, 0.55], [1, 0]),
        _ramp(block, values, [0.45, 0.7], [0, 1]),
        _ramp(block, values, [0.2, 0.5, 0.8], [0, 1, 0]),
    ]


def baseline_of(context: Context, units: int) -> np.ndarray:
    """(q, n) columns for the context's own effect, as flexible as `units` independent rows allow.

    Whatever they missed of that effect would go to the features that are correlated with the context.
    """
    z = context.z.astype(float)
    room = min(_MOST_BASELINE, units // _ROWS_PER_BASELINE_COLUMN)
    columns = [np.ones((1, len(z)))]
    for block in context.blocks:
        if len(block) > 1:
            columns.append(z[:, block].T)
        else:
            knots = int(np.clip(room // len(context.blocks), 2 + (units >= 40), 1.5 * units ** (1 / 3) + 2))
            columns.append(quantile_splines(z[:, block[0]], knots))
    if len(context.blocks) > 1 and room > 1:
        columns.append(_bumps(z, room))
    return np.vstack(columns)


def _bumps(z: np.ndarray, count: int) -> np.ndarray:
    """What the context's columns do together: one column for each distinct context, or smooth bumps."""
    distinct, place = np.unique(z, axis=0, return_inverse=True)
    if len(distinct) <= 2 * count:
        return (place == np.arange(len(distinct))[:, None]).astype(float)
    centres = np.unique(distinct[np.sort(place)[np.linspace(0, len(z) - 1, count).astype(int)]], axis=0)
    widths = np.sort(cdist(centres, centres), axis=1)[:, min(3, len(centres) - 1)] + 1e-9
    return np.exp(-0.5 * np.square(cdist(centres, z) / widths[:, None]))

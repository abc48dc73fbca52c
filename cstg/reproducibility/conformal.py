"""The conformal interval of López-De-Castro, García-Galindo and Armañanzas, and its split variant."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from math import ceil, comb

import numpy as np

from cstg.errors import InputError
from cstg.reproducibility.sample import Interval, UnitMoments

DEFAULT_SUBSETS = 1000
_CELLS = 2**21  # in one batch of subsets, which bounds the memory


def conformal(
    sample: UnitMoments, alpha: float, kappa: int | None, subsets: int, seed: int
) -> tuple[Interval, list[str]]:
    """The interval, and notes on whatever made it less informative. `kappa` counts rows."""
    step, n = sample.rows_per_unit, sample.n
    size = max(2, n // 2 if kappa is None else kappa // step)
    if kappa is not None and kappa >= n * step:
        raise InputError(
            f"kappa is {kappa}, but subsets must be smaller than the {n * step} rows of Z. "
            "Lower it, or leave it out to use half of the rows."
        )
    everything = (-1 / (size - 1), 1.0)
    bag = subset_stabilities(sample, size, subsets, seed) if size < n else np.empty(0)
    defined = bag[~np.isnan(bag)]
    notes = []
    if len(defined) < len(bag):
        notes.append(
            f"The conformal interval leaves out {len(bag) - len(defined)} of its {len(bag)} subsets, "
            "which selected nothing or everything."
        )
    ends = exact_ends(defined, alpha)
    if ends is not None:
        low, high = np.clip(ends, *everything)
        return (float(low), float(high)), notes
    wanted = max(2, ceil(1 / alpha - 1 - 1e-9))
    enough = (m for m in range(3, 100_000) if comb(m, max(2, m // 2) if kappa is None else size) >= wanted)
    rows = step * next(enough, 100_000)
    fixes = [f"run at least {rows} resamples"] if rows > n * step else []
    fixes += [f"set subsets to at least {wanted}"] if subsets < wanted else []
    notes.append(
        f"The conformal interval is the whole range: this level needs {wanted} subsets and has "
        f"{len(defined)}. To narrow it, {' and '.join(fixes) or 'run more resamples'}."
    )
    return everything, notes


def exact_ends(bag: np.ndarray, alpha: float) -> Interval | None:
    """The least and greatest trial values with p > alpha, or None if the bag can exclude none.

    A member scores at least as high as the trial value when that lies between the member and its mirror
    image. All those spans hold the bag's mean, so the ends are order statistics of theirs.
    """
    size = len(bag)
    rank = min(int(alpha * (size + 1) + 1e-9), size)
    if rank == 0 or size < 2:
        return None
    centre = bag[0] + np.mean(bag - bag[0])  # exact for a constant bag
    mirror = centre - (bag - centre) * (size + 1) / (size - 1)
    return np.sort(np.minimum(bag, mirror))[rank - 1], np.sort(np.maximum(bag, mirror))[-rank]


def subset_stabilities(sample: UnitMoments, size: int, subsets: int, seed: int) -> np.ndarray:
    """The stability of each subset of `size` units, NaN where it is undefined."""
    n, width = sample.n, sum(block.shape[1] for block in sample.blocks)
    weighted = list(zip(sample.weights, sample.blocks, strict=True))
    gram = None
    if n < min(width, 2 * subsets, 3000):  # else summing the rows of each subset is cheaper
        gram = np.zeros((n, n))
        for weight, block in weighted:
            gram += weight * (block @ block.T)
    values = []
    for members in _subsets(n, size, subsets, seed, max(1, _CELLS // (max(n, width) if gram is None else n))):
        if gram is None:
            sums = (
                (weight, (members.astype(np.float32) @ block).astype(float)) for weight, block in weighted
            )
            total = sum(weight * np.einsum("ij,ij->i", part, part) for weight, part in sums)
        else:
            total = np.einsum("ij,ij->i", members @ gram, members)
        overlap = (total / sample.d - members @ sample.own_overlap) / (size * (size - 1))
        share = members @ sample.shares / size
        chance = (share * (1 - share)) @ sample.weights
        values.append(1 - (share @ sample.weights - overlap) / np.where(chance > 0, chance, np.nan))
    # Rounding keeps equal subsets equal, and perfect agreement at exactly 1.
    return np.concatenate(values).round(12)


def _subsets(n: int, size: int, subsets: int, seed: int, batch: int) -> Iterator[np.ndarray]:
    """Batches of 0/1 membership rows: every subset if there are at most `subsets`, else a seeded sample."""
    packed = _packed_subsets(n, size, subsets, seed)
    for start in range(0, len(packed), batch):
        yield np.unpackbits(packed[start : start + batch], axis=1, count=n).astype(float)


@lru_cache(maxsize=4)  # every context of an audit uses the same subsets
def _packed_subsets(n: int, size: int, subsets: int, seed: int) -> np.ndarray:
    if n <= subsets and comb(n, size) <= subsets:
        chosen = np.array(list(combinations(range(n), size)))
        members = np.zeros((len(chosen), n), dtype=bool)
        np.put_along_axis(members, chosen, True, axis=1)
        return np.packbits(members, axis=1)
    rng = np.random.default_rng(seed)
    return np.array([np.packbits(rng.permutation(n) < size) for _ in range(subsets)])


def next_pair(sample: UnitMoments, Z: np.ndarray, alpha: float) -> tuple[Interval, list[str]]:
    """The prediction interval for the stability of two further runs, from disjoint pairs of rows.

    Z (M, K, d) holds the sample's contexts. Only one of two complementary halves takes part.
    """
    step = sample.rows_per_unit
    end = sample.n // 2 * 2 * step
    first, second = slice(0, end, 2 * step), slice(step, end, 2 * step)
    disagreement = np.count_nonzero(Z[first] != Z[second], axis=2) @ sample.weights / (2 * sample.d)
    share = (sample.row_shares[first] + sample.row_shares[second]) / 2
    chance = (share * (1 - share)) @ sample.weights
    agreement = np.sort(1 - disagreement[chance > 0] / chance[chance > 0]).clip(-1, 1)
    rank = int(alpha * (len(agreement) + 1) / 2 + 1e-9)
    if rank:
        return (float(agreement[rank - 1]), float(agreement[-rank])), []
    pairs = ceil(2 / alpha - 1 - 1e-9)
    return (-1.0, 1.0), [
        f"The interval for the next two runs is the whole range: this level needs {pairs} independent pairs "
        f"with a defined agreement (at least {2 * step * pairs} resamples) and has {len(agreement)}."
    ]

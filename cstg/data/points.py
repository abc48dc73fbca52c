"""Representative rows of a cloud of points, found without any chance start."""

import numpy as np

_SAMPLE = 20_000
_SLAB = 8192


def sample_rows(rows: int, most: int) -> np.ndarray:
    """Up to `most` row numbers, the same every time. A stride would fall in step with periodic data."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def continuous_points(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of up to 30,000 complete rows of x, and up to 30 of their columns with many values, standardised."""
    rows = sample_rows(len(x), 30_000)
    x = x[np.ix_(rows, sample_rows(x.shape[1], 120))]
    sample = x[sample_rows(len(x), 1000)]
    distinct = np.array([len(np.unique(column)) for column in sample.T])
    continuous = (distinct >= max(20, 0.1 * len(sample))) & (np.isnan(sample).mean(0) < 0.02)
    x = x[:, np.flatnonzero(continuous)[:30]]
    complete = ~np.isnan(x).any(1)
    centred = x[complete] - x[complete].mean(0, dtype=float)
    return rows[complete], (centred / (centred.std(0) + 1e-300)).astype(np.float32)


def nearest(
    points: np.ndarray, centres: np.ndarray, extra: np.ndarray | None = None, kind: np.ndarray | None = None
) -> np.ndarray:
    """The closest of `centres` (K, m) to each of `points` (n, m); `extra[kind]` adds to distances."""
    found = np.empty(len(points), np.int64)
    for start in range(0, len(points), _SLAB):
        rows = slice(start, start + _SLAB)
        distance = np.zeros((len(found[rows]), len(centres)))
        if extra is not None and kind is not None:
            distance += extra[kind[rows]]
        for mine, theirs in zip(points[rows].T, centres.T, strict=True):
            distance += np.square(mine[:, None] - theirs)
        found[rows] = distance.argmin(axis=1)
    return found


def spread_points(points: np.ndarray, most: int, fewest_rows: int) -> np.ndarray:
    """Indices of up to `most` of `points` (n, m), each the central row of a cluster.

    The widest cluster is halved until there are enough, and k-means then settles the borders.
    A real row stands for each, because a cluster's mean can fall where no data lies.
    """
    rows = sample_rows(len(points), _SAMPLE)
    cloud = points[rows].astype(np.float64)
    clusters = [cloud]
    while len(clusters) < most:
        scatter = [part.var(axis=0).sum() * len(part) * (len(part) >= 2 * fewest_rows) for part in clusters]
        if max(scatter) < 1e-9:
            break
        part = clusters.pop(int(np.argmax(scatter)))
        axis = part[:, part.var(axis=0).argmax()]
        clusters += [part[axis <= axis.mean()], part[axis > axis.mean()]]
    centres = np.array([part.mean(axis=0) for part in clusters])
    for _ in range(8):
        member = nearest(cloud, centres)
        sizes = np.bincount(member)
        kept = np.flatnonzero(sizes >= min(fewest_rows, sizes.max()))
        centres = np.array([cloud[member == index].mean(axis=0) for index in kept])
    return rows[np.unique(nearest(centres, cloud))]

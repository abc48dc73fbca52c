"""Other measures of stability, under the names and definitions of the R package stabm, and Kuncheva's."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np

from cstg.errors import InputError
from cstg.reproducibility import checks
from cstg.reproducibility.sample import UnitMoments

SIMILARITY_THRESHOLD = 0.9
_CELLS = 2**21  # pairs of rows scored at a time, which bounds the memory

#: Scores of two selections of sizes a and b, with r features in common, out of d.
_PAIRWISE: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]] = {
    "dice": lambda r, a, b, d: 2 * r / (a + b),
    "hamming": lambda r, a, b, d: 1 - (a + b - 2 * r) / d,
    "jaccard": lambda r, a, b, d: r / (a + b - r),
    "kappa": lambda r, a, b, d: (r * d - a * b) / ((a + b) * d / 2 - a * b),
    "kuncheva": lambda r, a, b, d: (r * d - a * b) / (a * (d - b)),
    "lustgarten": lambda r, a, b, d: (r - a * b / d) / (np.minimum(a, b) - np.maximum(0, a + b - d)),
    "ochiai": lambda r, a, b, d: r / np.sqrt(a * b),
    "phi": lambda r, a, b, d: (r * d - a * b) / np.sqrt(a * (d - a) * b * (d - b)),
    "unadjusted": lambda r, a, b, d: (r * d - a * b) / (np.sqrt(a * b) * d - a * b),
    "wald": lambda r, a, b, d: (r * d - a * b) / (np.minimum(a, b) * d - a * b),
}
_ADJUSTED = ("intersectioncount", "intersectiongreedy", "intersectionmbm", "intersectionmean", "yu")
_WITH_SIMILARITY = (*_ADJUSTED, "sechidis", "zucknick")
MEASURES = tuple(sorted([*_PAIRWISE, *_WITH_SIMILARITY, "davis", "nogueira", "novovicova", "somol"]))


def measure(
    Z: Any,
    name: str,
    similarity: Any = None,
    *,
    threshold: float = SIMILARITY_THRESHOLD,
    penalty: float = 0.0,
    samples: int = 10_000,
    seed: int = 0,
) -> float | None:
    """Compute a measure of stability by its name in the R package stabm (Bommert and Lang, 2021).

    Parameters
    ----------
    Z : array of shape (M, d)
        0 or 1: a row for each resample, and a column for each feature.
    name : str
        Such as "jaccard", "nogueira" or "intersectioncount".
    similarity : array of shape (d, d), optional
        From 0 to 1, such as absolute correlations. "sechidis", "zucknick", "yu" and the four "intersection"
        measures need it.
    threshold : float, default 0.9
        Similarities under this count as 0.
    penalty : float, default 0
        Davis' penalty on the size of the selection.
    samples : int, default 10000
        For "yu" and the "intersection" measures: about how many random pairs of selections estimate their
        value by chance. It is exact if at most 12 features have a similar one.
    seed : int, default 0
        The seed of those pairs.

    Returns
    -------
    float or None
        None where the formula is undefined, for Z or for any pair of its rows.

    Examples
    --------
    >>> cstg.measure([[1, 1, 0], [1, 0, 0]], "jaccard")
    0.5
    """
    if not isinstance(name, str) or name.lower() not in MEASURES:
        close = get_close_matches(str(name).lower().removeprefix("stability"), MEASURES, n=1)
        hint = f'Did you mean "{close[0]}"? ' if close else ""
        raise InputError(f"There is no measure {name!r:.40}. {hint}The measures are {', '.join(MEASURES)}.")
    name = name.lower()
    selected = checks.as_selection(Z, contexts=False)
    threshold = checks.number("threshold", threshold, 0, 1)
    penalty = checks.number("penalty", penalty, 0, np.inf)
    samples, seed = checks.whole("samples", samples, 1), checks.whole("seed", seed, 0)
    sizes, d = selected.sum(axis=1), selected.shape[1]
    similar = _similar(name, similarity, d, threshold) if name in _WITH_SIMILARITY else None
    if len(selected) < 2:
        return None
    if name == "kuncheva" and np.ptp(sizes):
        raise InputError(
            f"Kuncheva's index needs selections of one size, and these hold {sizes.min()} to {sizes.max()} "
            'features. Use "nogueira", which extends it to any sizes.'
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        if name in _ADJUSTED:
            from cstg.reproducibility.adjusted import (
                adjusted_measure,  # SciPy's graphs and distributions load slowly
            )

            value = adjusted_measure(selected, name, similar, samples, seed)
        elif similar is not None:
            value = (_sechidis if name == "sechidis" else _zucknick)(selected, similar)
        elif name in _PAIRWISE:
            value = _mean_of_pairs(_pair_scores(selected, name), len(selected))
        else:
            value = _from_counts(selected, name, penalty)
    return float(value) if np.isfinite(value) else None


def _batches(count: int, width: int) -> Iterator[slice]:
    step = max(1, _CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def _mean_of_pairs(scores: Iterator[tuple[slice, np.ndarray]], rows: int) -> float:
    """The mean off the diagonal of a (rows, rows) matrix that arrives in batches of rows."""
    total = 0.0
    for batch, values in scores:
        np.fill_diagonal(values[:, batch], 0)
        total += values.sum()
    return total / (rows * (rows - 1))


def _pair_scores(Z: np.ndarray, name: str) -> Iterator[tuple[slice, np.ndarray]]:
    rows, sizes = Z[:, Z.any(axis=0)].astype(np.float32), Z.sum(axis=1, dtype=float)
    for batch in _batches(len(Z), len(Z)):
        common = (rows[batch] @ rows.T).astype(float)
        yield batch, _PAIRWISE[name](common, sizes[batch, None], sizes, Z.shape[1])


def _from_counts(Z: np.ndarray, name: str, penalty: float) -> float:
    if name == "nogueira":
        sample = UnitMoments(Z[:, None], np.ones(1))
        return np.nan if sample.reason else sample.estimate
    (rows, d), counts = Z.shape, Z.sum(axis=0)
    counts, total = counts[counts > 0], int(counts.sum())
    if not total:
        return np.nan
    if name == "davis":
        return max(0.0, counts.mean() / rows - penalty * np.median(Z.sum(axis=1)) / d)
    if name == "novovicova":
        return counts @ np.log2(counts) / (total * np.log2(rows))
    # Somol: the sum of squared counts, placed between its values for the most and least even spread.
    least = (total // d) ** 2 * (d - total % d) + (total // d + 1) ** 2 * (total % d)
    most = rows**2 * (total // rows) + (total % rows) ** 2
    return (int(counts @ counts) - least) / (most - least) if most > least else np.nan


def _similar(name: str, similarity: Any, d: int, threshold: float) -> Any:
    """The checked similarities that reach the threshold, as a sparse (d, d) array."""
    from scipy import sparse

    example = "such as abs(numpy.corrcoef(X, rowvar=False))"
    if similarity is None:
        raise InputError(f'"{name}" needs similarity, a {d} by {d} matrix {example}.')
    try:
        matrix = similarity if sparse.issparse(similarity) else np.asarray(similarity, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"similarity must be a matrix of numbers, {example}.") from None
    if matrix.shape != (d, d):
        raise InputError(f"similarity has shape {matrix.shape}, but Z has {d} features. Pass ({d}, {d}).")
    if not (matrix.min() >= 0 and matrix.max() <= 1 + 1e-6):
        raise InputError(
            f"similarity must lie between 0 and 1, {example}. Give a constant feature 0, and 1 with itself."
        )
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=float)
    if not np.allclose(matrix.diagonal(), 1) or any(
        abs(matrix[batch] - matrix[:, batch].T).max() > 1e-6 for batch in _batches(d, d)
    ):
        raise InputError(f"similarity must be symmetric, with 1 on its diagonal, {example}.")
    parts = [sparse.csr_array(matrix[batch] * (matrix[batch] >= threshold)) for batch in _batches(d, d)]
    kept = sparse.vstack(parts, format="csr")
    return kept - sparse.diags_array(kept.diagonal())


def null_spread(sizes: np.ndarray, d: int, mean_similarity: float) -> np.ndarray:
    """Sechidis' denominator tr(C S0), for the covariance S0 of chance selections of these sizes (M, ...).

    All of S0's off-diagonal entries are equal, so only the mean of C off its diagonal matters.
    """
    share = sizes.mean(axis=0) / d
    return (1 - mean_similarity) * d * share * (1 - share) + mean_similarity * sizes.var(axis=0)


def _sechidis(Z: np.ndarray, similar: Any) -> float:
    rows, d = Z.shape
    centred = Z - Z.mean(axis=0)
    spread = np.vdot(centred + centred @ similar, centred) / (rows - 1)
    expected = float(null_spread(Z.sum(axis=1), d, similar.sum() / max(d * (d - 1), 1)))
    return 1 - spread / expected if expected > 1e-12 else np.nan


def _zucknick(Z: np.ndarray, similar: Any) -> float:
    ever = np.flatnonzero(Z.any(axis=0))
    rows, sizes = Z[:, ever].astype(float), Z.sum(axis=1)
    # How similar each feature that a row lacks is to those it holds. The score's two credits mirror each
    # other, so over ordered pairs one of them counts twice.
    credit = (rows @ similar[ever][:, ever]) * (1 - rows)

    def scores(batch: slice) -> np.ndarray:
        common = rows[batch] @ rows.T
        extra = credit[batch] @ rows.T / np.maximum(sizes, 1)
        return (common + 2 * extra) / (sizes[batch, None] + sizes - common)

    return _mean_of_pairs(((batch, scores(batch)) for batch in _batches(len(Z), len(Z))), len(Z))

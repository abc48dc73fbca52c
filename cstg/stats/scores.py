"""Standard errors and intervals for the score of one fixed model."""

from collections.abc import Callable

import numpy as np

_MOST_BLOCKS = 200
_FEWEST_BLOCKS = 20
_MOST_WORK = 2_000_000  # blocks times rows


def jackknife_error(statistic: Callable[[np.ndarray], float], units: np.ndarray) -> tuple[float, int]:
    """The standard error of a statistic, from leaving out each unit in turn, or blocks of them (Kott 2001).

    Parameters
    ----------
    statistic
        Takes a mask (n,) of the rows to use.
    units
        (n,) codes. Rows with one code depend on one another.

    Returns
    -------
    The error, which is NaN if it is undefined, and its degrees of freedom.
    """
    distinct, place = np.unique(units, return_inverse=True)
    blocks = min(len(distinct), int(np.clip(_MOST_WORK // len(units), _FEWEST_BLOCKS, _MOST_BLOCKS)))
    if blocks < 2:
        return np.nan, 1
    block_of = np.random.default_rng(0).permutation(len(distinct))[place] % blocks
    values = np.array([statistic(block_of != block) for block in range(blocks)])
    return float(np.sqrt((blocks - 1) * values.var())), blocks - 1


def share_interval(share: float, error: float, reach: float, units: int) -> tuple[float, float]:
    """Wilson's interval, for as many trials as the standard `error` is worth (Korn and Graubard 1998).

    A share of 0 or 1 has no error to go by, and counts as half a trial for each of the `units`.
    """
    spread = share * (1 - share)
    if spread > 0 and error == 0:
        return share, share
    trials = max(spread / error**2 if spread > 0 else units / 2, 1)
    pull = reach**2 / trials
    middle = (share + pull / 2) / (1 + pull)
    half = reach * np.sqrt(spread / trials + pull / trials / 4) / (1 + pull)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def unexplained_interval(explained: float, error: float, reach: float) -> tuple[float, float]:
    """An interval for an R² or its like, which is symmetric in the logarithm of the share that is left."""
    left = max(1 - explained, 1e-300)
    factor = np.exp(min(reach * error / left, 20))
    return float(1 - left * factor), float(1 - left / factor)


def roc_curve(truth: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rates as the threshold falls through `chances` (n,); `truth` is 0 or 1."""
    place = np.unique(-chances, return_inverse=True)[1]
    false = np.append(0, np.bincount(place, 1 - truth).cumsum())
    true = np.append(0, np.bincount(place, truth).cumsum())
    return false / max(false[-1], 1), true / max(true[-1], 1)

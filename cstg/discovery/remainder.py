"""What the discoveries leave: how large an effect could have been seen, and whether any signal remains."""

import numpy as np
from scipy import special

from cstg.bayes.terms import Dictionary, make_terms
from cstg.glm.inference import Nuisance

_MOST_CELLS = 10_000_000
_FLIPS = 1000
_TERMS_AT_ONCE = 128
_SAMPLE = 60
_POWER = special.ndtri(0.8)
_TO_BEAT_A_RIVAL = 2.55  # the deviate at which a feature has three times its rival's odds, four times in five


def _spread_out(columns: np.ndarray, most: int) -> np.ndarray:
    return columns[:: len(columns) // max(most, 1) + 1]


def detectable(dictionary: Dictionary, rest: Nuisance, found: int, fdr: float) -> np.ndarray | None:
    """The coefficient of a standardised column that would be discovered four times in five.

    Returns it for a column unrelated to the others, and for the median column, which has to be told apart
    from the `found` discoveries in `rest` and from its nearest rival. None if no effect would be enough.
    """
    problem, columns = rest.problem, dictionary.columns
    usable = np.flatnonzero(columns.usable)
    sample = _spread_out(usable, _SAMPLE)
    whitened = problem.columns(columns.lines[sample], np.zeros(len(sample), int))
    spread = np.sqrt(rest.variance(rest.beyond(problem.response)))
    alone = np.median(np.square(whitened).sum(1)) + 1e-12
    left = np.square(rest.beyond(whitened)).sum(1)
    left = np.median(left[left >= 1e-3 * left.max()]) + 1e-12
    others = columns.feature_of[sample, None] != columns.feature_of
    rival = np.median((columns.correlations(sample) * (others & columns.usable)).max(1))

    # The deviate whose Bayes factor, under a slab of a usual width, lifts the prior odds to those of a claim.
    error = min(0.5, fdr * (found + 1))
    odds = 8 * len(usable) * dictionary.outputs / (found + 1) * (1 - error) / error
    deviate = max(np.sqrt(2.1 * np.log(max(odds, 1))), 2) + _POWER
    unrelated = deviate / np.sqrt(alone)
    typical = max(
        deviate / np.sqrt(left), _TO_BEAT_A_RIVAL / np.sqrt(alone * max(1 - rival**2, 1e-4)), unrelated
    )
    sizes = spread * np.array([unrelated, typical])
    room = 1 - problem.target.family.saturation(problem.linear) * sizes**2
    return sizes / np.sqrt(room) if (room > 0).all() else None


def remainder_test(dictionary: Dictionary, rest: Nuisance, columns: np.ndarray) -> float:
    """The p-value of a test that the lines of `columns` add nothing to `rest`.

    It joins the sum of the score statistics, for a signal that is spread thin (Goeman et al. 2006), and their soft
    maximum. The null distribution is that of random signs on the independent units (Hemerik et al. 2020).
    """
    problem = rest.problem
    columns = _spread_out(columns, _MOST_CELLS // (problem.predictor.size * dictionary.outputs))
    terms = make_terms(columns[:, None], output=np.arange(dictionary.outputs))
    whitened = rest.beyond(problem.columns(dictionary.values(terms), terms["output"]))
    scores = problem.totals(whitened * rest.beyond(problem.response)).astype(np.float32)
    scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-6
    units = scores.shape[1]
    # What was fitted takes from the residuals' variance, which random signs cannot know.
    kept = max(1 - rest.leverage.sum() / (units * dictionary.outputs), 0.1)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (units, _FLIPS))
    signs[:, 0] = np.sqrt(kept)
    statistics = np.zeros((2, _FLIPS))
    for block in np.array_split(scores, len(scores) // _TERMS_AT_ONCE + 1):
        squares = np.square(block @ signs)
        statistics += squares.sum(0), np.exp(squares.clip(max=160) / 2).sum(0, float)
    smaller = (statistics[:, None] >= statistics[:, :, None]).mean(2).min(0)
    return float((smaller <= smaller[0]).mean())

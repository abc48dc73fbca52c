"""Tests that an effect differs between contexts, in size or in sign."""

import numpy as np

from cstg.stats.discovery.confirmation import shared
from cstg.stats.discovery.model import Rest
from cstg.stats.discovery.profiles import Context, tents
from cstg.stats.discovery.terms import Dictionary

_MOST_DIRECTIONS = 3
_MOST_TENTS = 5


def contrasts_of(context: Context) -> list[np.ndarray]:
    """Sets of columns (m, n) along which an effect may vary: levels, a trend, a bend, all reference contexts."""
    contrasts = []
    for block in context.blocks:
        values = context.z[:, block].T.astype(float)
        if len(block) > 1:
            contrasts.append(values[1:])
        else:
            contrasts += [values, tents(values[0], _MOST_TENTS)[1:]]
    count = len(context.reference)
    if len(context.blocks) > 1 or count > 2 * _MOST_TENTS and len(context.blocks[0]) == 1:
        contrasts.append((context.assignment == np.arange(1, count)[:, None]).astype(float))
    return [columns for columns in contrasts if len(columns)]


def difference(
    dictionary: Dictionary, rest: Rest, terms: np.ndarray, complete: np.ndarray, contrasts: list[np.ndarray]
) -> tuple[float, float]:
    """Test a feature's effect for being the same in all contexts.

    Parameters
    ----------
    rest : the model without the feature.
    terms, complete : its terms, the strongest first; and those with the terms that go with them.

    Returns
    -------
    The p-value, after Bonferroni's correction for the tests of this feature, and that of its shared effect.
    """
    common = shared(complete)[0]
    values, outputs = dictionary.values(common), common["output"]
    directions, place = shared(terms)
    directions = directions[list(dict.fromkeys(place.tolist()))[:_MOST_DIRECTIONS]]
    p_values = []
    for direction, output in zip(dictionary.values(directions), directions["output"], strict=True):
        for columns in contrasts:
            estimate = rest.estimate(
                np.vstack([direction * columns, values]), np.append(np.full(len(columns), output), outputs)
            )
            p_values.append(estimate.p_value(np.eye(len(columns), len(estimate.coefficients))))
    overall = rest.estimate(values, outputs).p_value(np.eye(len(values)))
    return min(p_values, default=1.0) * max(len(p_values), 1), overall


def adjusted(p_values: np.ndarray, overall: np.ndarray, features: int) -> np.ndarray:
    """Correct the p-values of `difference` for all `features`, by a weighted Bonferroni rule.

    Half of the level is spread over all features. The other half goes to those that their shared effect alone
    would have brought in, since that says nothing of a difference.
    """
    strong = overall * features < 0.01
    weights = (1 / features + strong / max(strong.sum(), 1)) / (1 + strong.any())
    return np.minimum(p_values / weights, 1)

"""Tests that an effect differs between contexts, in size or in sign."""

import numpy as np

from cstg.bayes.profiles import Context
from cstg.bayes.terms import Dictionary
from cstg.discovery.claims import Claim
from cstg.discovery.confirmation import shared
from cstg.glm.inference import Nuisance
from cstg.glm.splines import quantile_splines

_MOST_DIRECTIONS = 3
_MOST_RIVALS = 12
_MOST_KNOTS = 5


def contrasts_of(context: Context) -> list[np.ndarray]:
    """Sets of columns (m, n) along which an effect may vary: levels, a trend, a bend, all reference contexts."""
    contrasts = []
    for block in context.blocks:
        values = context.z[:, block].T.astype(float)
        if len(block) > 1:
            contrasts.append(values[1:])
        else:
            contrasts += [values, quantile_splines(values[0], _MOST_KNOTS)[1:]]
    count = len(context.reference)
    if len(context.blocks) > 1 or count > 2 * _MOST_KNOTS and len(context.blocks[0]) == 1:
        contrasts.append((context.assignment == np.arange(1, count)[:, None]).astype(float))
    return [columns for columns in contrasts if len(columns)]


def difference(
    dictionary: Dictionary, rest: Nuisance, claim: Claim, rivals: np.ndarray, contrasts: list[np.ndarray]
) -> tuple[float, float]:
    """Test a claim's effect for being the same in all contexts.

    Parameters
    ----------
    rest : the model without the claim.
    rivals : terms that vary with the context. The difference must hold beside those of other features,
        which it could otherwise be standing in for.

    Returns
    -------
    The p-value, after Bonferroni's correction for the tests of this claim, and that of its shared effect.
    """
    common = shared(claim.complete)[0]
    overall = rest.test(dictionary.values(common), common["output"])
    rivals = rivals[~np.isin(dictionary.features(rivals), claim.group.features).any(1)]
    # The likeliest term of a rival feature speaks for it.
    first = np.unique(rivals["column"], return_index=True)[1]
    held = np.concatenate([common, rivals[np.sort(first)[:_MOST_RIVALS]]])
    rest = rest.adjusted(dictionary.values(held), held["output"])
    directions, place = shared(claim.terms)
    directions = directions[list(dict.fromkeys(place.tolist()))[:_MOST_DIRECTIONS]]
    p_values = []
    for direction, output in zip(dictionary.values(directions), directions["output"], strict=True):
        for columns in contrasts:
            p_values.append(rest.test(direction * columns, np.full(len(columns), output)))
    return min(p_values, default=1.0) * max(len(p_values), 1), overall


def adjusted(p_values: np.ndarray, overall: np.ndarray, features: int) -> np.ndarray:
    """Correct the p-values of `difference` for all `features`, by a weighted Bonferroni rule.

    Half of the level is spread over all features. The other half goes to those that their shared effect alone
    would have brought in, since that says nothing of a difference.
    """
    strong = overall * features < 0.01
    weights = (1 / features + strong / max(strong.sum(), 1)) / (1 + strong.any())
    return np.minimum(p_values / weights, 1)

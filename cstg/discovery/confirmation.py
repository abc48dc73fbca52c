"""Checks of a claim that do not trust the sampler's model of the noise."""

import numpy as np
from scipy import special

from cstg.bayes.terms import Dictionary, distinct
from cstg.glm.inference import Coefficients, Nuisance

_SANDWICH_NOISE = 1.15  # a sandwich up to this many times the model's variance is taken for chance
_LEAST_EVIDENCE = 0.05
_SUREST = 1e-4
_SURE = 0.95
_DISCOUNT = 2.0  # on the penalty of a doubtful claim, to which other terms than its likeliest add evidence
_UNEVEN, _UNEVEN_IF_VARYING = 0.01, 0.2  # levels of the test that the profiles miss something


def shared(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct terms that are left without the profiles, and each term's place among them."""
    stripped = terms.copy()
    stripped["profile"] = 0
    return distinct(stripped)


def deviates(estimate: Coefficients) -> tuple[float, float]:
    """The evidence for all the coefficients as a normal deviate: by the model, and by the sandwich if less."""
    direction = np.linalg.lstsq(estimate.covariance, estimate.coefficients, rcond=1e-13)[0]
    statistic = max(float(direction @ estimate.coefficients), 1e-12)
    inflation = max(direction @ estimate.sandwich @ direction / statistic / _SANDWICH_NOISE, 1)
    df = estimate.df
    # Wallace's (1959) normal deviate for Student's t, which has no trouble far out in the tail.
    robust = np.sqrt(df * np.log1p(statistic / inflation / df)) * (8 * df + 1) / (8 * df + 3)
    return float(np.sqrt(statistic)), float(robust)


def confirmed(
    dictionary: Dictionary, terms: np.ndarray, estimate: Coefficients, probability: np.ndarray, penalty: float
) -> np.ndarray:
    """(K,) a claim's probabilities, lowered where the checks do not bear them out.

    Parameters
    ----------
    terms, estimate : the claim's terms, and their coefficients given the other claims.
    probability : (K,) by the sampler.
    penalty : the log of the prior odds against these terms, which the evidence had to overcome.
    """
    by_model, robust = deviates(estimate)
    log_odds = special.logit(probability.max().clip(_SUREST, 1 - _SUREST))
    # The draws cannot show odds beyond their number, so a sure claim is charged the prior's penalty.
    charge = min(by_model**2 / 2 - log_odds, penalty)
    sure = probability.max() >= _SURE
    if not sure:
        charge = max(charge, penalty - _DISCOUNT)
    ceiling = special.expit(robust**2 / 2 - charge)
    probability = probability * min(1.0, ceiling / special.expit(log_odds))

    # Terms of opposite signs may cancel in a context that each covers, and doubt may rest on the prior alone.
    place = shared(terms)[1]
    if place.max() + 1 == len(terms) and sure:
        return probability
    sums = place == np.arange(place.max() + 1)[:, None]
    heights = dictionary.profiles.at_reference[terms["profile"]]
    for context in np.flatnonzero(heights.any(0) & (probability > 0)):
        if estimate.p_value(sums * heights[:, context], robust=False) > _LEAST_EVIDENCE:
            probability[context] = 0
    return probability


def local_support(
    dictionary: Dictionary, rest: Nuisance, terms: np.ndarray, estimate: Coefficients
) -> np.ndarray:
    """(K,) 1, unless the effect varies in a way that its profiles miss: then each context's own evidence.

    The profiles do not hold every set of contexts. An effect in an odd half of many would pass for one in all.
    """
    profiles = dictionary.profiles
    support = np.ones(profiles.covers.shape[1])
    directions, place = shared(terms)
    strongest = place[np.argmax(estimate.coefficients**2 / estimate.covariance.diagonal())]
    covers = profiles.covers[terms["profile"]]
    contexts = np.flatnonzero(covers[place == strongest].any(0) & ~covers[place != strongest].any(0))
    if len(contexts) < 3:
        return support
    local = dictionary.values(directions[[strongest]]) * (profiles.assignment == contexts[:, None])
    level = _UNEVEN_IF_VARYING if terms["profile"].any() else _UNEVEN
    outputs = np.full(len(local), directions["output"][strongest])
    if rest.adjusted(dictionary.values(terms), terms["output"]).test(local, outputs) > level:
        return support
    others = terms[place != strongest]
    apart = rest.adjusted(dictionary.values(others), others["output"]).estimate(local, outputs)
    effects, errors, assumed = apart.contrasts(np.eye(len(local)))
    errors += 1e-12
    slab = np.square(effects[assumed < 0.5]).sum() / max((assumed < 0.5).sum(), 1) / errors**2
    support[contexts] = special.expit((np.square(effects / errors) * slab / (1 + slab) - np.log1p(slab)) / 2)
    return support

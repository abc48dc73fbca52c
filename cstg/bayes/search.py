"""The search for the posterior: rounds of weighting the rows, screening the dictionary and sampling models."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cstg.bayes.proposals import by_score
from cstg.bayes.rounds import Budget, Posterior, Rounds, empty_model, found_more, reweighted
from cstg.bayes.sampler import Chains, Climb
from cstg.bayes.terms import KINDS, Dictionary, kinds_of
from cstg.glm.solver import Response

_MOST_CLIMBS, _MOST_EXPLORATIONS = 7, 8
_SWEEPS_AT_ONCE = 12
_MOST_WORK = 7e8  # chains x sweeps x slots x terms x (slots + 30), which is what the sampler's time follows
_WIDE_ROUNDS, _MOST_QUICK_ROUNDS = 3, 3
_QUICK_TERMS = 8  # of each kind, in a round of the quick search
_SURE = 0.8
_WIDE_SLAB, _FEW_FEATURES = 10.0, 12  # in standard errors
_MOST_LAGGING = 0.1


_CLIMB = Budget(Climb, 1, 200, 2, 1)
_GLANCE = Budget(Chains, 16, 100, 2, 6)
_QUICK = Budget(Chains, 2, 160, 4, 4, scale_every=4)
_EXPLORE = Budget(Chains, 12, 200, 3, 5)
_SAMPLE = Budget(Chains, 32, 160, 3, _SWEEPS_AT_ONCE)
_SAMPLE_ON = Budget(Chains, 32, 280, 2, 2 * _SWEEPS_AT_ONCE)


def search(
    dictionary: Dictionary,
    target: Response,
    hints: np.ndarray,
    rng: np.random.Generator,
    settled: Callable[[Posterior], bool] | None,
) -> Posterior:
    """Sample the posterior over models.

    Parameters
    ----------
    dictionary, target : the terms on offer, and what they are to explain.
    hints : (p,) from 0 to 1, how promising each column looked to another method.
    rng : the source of the chains' randomness.
    settled : says whether the draws so far are enough. Sampling also ends when its budget is spent.
        None asks for a quick, rough answer.
    """
    rounds = Rounds(dictionary, hints, rng)
    # The noise is learned on the way up to one good model. Were it learned from draws, chance would feed back
    # into the weights, and the chains of two seeds would settle on different posteriors.
    posterior = empty_model(dictionary, target)
    for climb in range(_MOST_CLIMBS):
        before = posterior
        posterior = rounds.run(_CLIMB, before, reweighted(dictionary, before, learn=climb > 0))
        if (climb or not posterior.sizes.any()) and not found_more(dictionary, before, posterior):
            break
    if settled is None:
        return rounds.run(_GLANCE, posterior, reweighted(dictionary, posterior, learn=True))
    for exploration in range(_MOST_EXPLORATIONS):
        before = posterior
        posterior = rounds.run(_EXPLORE, before, reweighted(dictionary, before, learn=not exploration))
        moving = found_more(dictionary, before, posterior) or posterior.lagging.any()
        if not moving or rounds.work > _MOST_WORK / 2:
            break
    posterior = rounds.run(_SAMPLE, posterior, reweighted(dictionary, posterior, learn=False))
    if rounds.work > _MOST_WORK / 2 or settled(posterior):
        return posterior
    while posterior.lagging.mean() > _MOST_LAGGING and rounds.work < _MOST_WORK / 2:
        posterior = rounds.run(_SAMPLE, posterior, reweighted(dictionary, posterior, learn=False))
    posterior = rounds.run(_SAMPLE_ON, posterior, reweighted(dictionary, posterior, learn=False))
    while rounds.work < _MOST_WORK and not settled(posterior):
        posterior = rounds.prolong(posterior, posterior.draws.slots.shape[1] // 2)
    return posterior


def quick_search(
    dictionary: Dictionary, target: Response, rng: np.random.Generator, weight: float
) -> Posterior:
    """A short search of one resample, in which each row counts `weight` times.

    It samples lines first, and then adds the other terms that go with what those leave unexplained.
    """
    no_hints = np.zeros(len(dictionary.columns.lines))
    rounds, posterior = Rounds(dictionary, no_hints, rng, weight), empty_model(dictionary, target)
    # Among few features the prior charges next to nothing for one more, and a narrow slab would let in a resample's
    # accidents. Among many, a wide slab would only cost power.
    budget = replace(
        _QUICK, least_scale=min(_WIDE_SLAB * np.sqrt(_FEW_FEATURES / dictionary.candidates), _WIDE_SLAB)
    )
    lines = max(_QUICK.candidates // dictionary.outputs, 1)
    # A round sees only so many lines, and which are the best changes as the model grows.
    linear_rounds = 1 if len(no_hints) <= lines else _WIDE_ROUNDS
    for number in range(linear_rounds + _MOST_QUICK_ROUNDS):
        before, is_linear = posterior, number < linear_rounds
        problem = reweighted(dictionary, before, learn=number == linear_rounds) if number else before.problem
        proposed = by_score(dictionary, problem, no_hints, lines, 0 if is_linear else _QUICK_TERMS)
        posterior = rounds.run_over(budget, before, problem, proposed)
        if not is_linear and not (posterior.full or _acting(posterior, _SURE) - _acting(before, _SURE / 2)):
            break
    return rounds.prolong(posterior, 2 * _QUICK.sweeps)


def _acting(posterior: Posterior, least: float) -> set[int]:
    """A key for each column and kind of term whose probability together is above `least`."""
    terms = posterior.terms
    kinds = 2 * kinds_of(terms) + (terms["profile"] > 0)
    keys = 2 * len(KINDS) * terms["column"] + kinds
    return set((np.bincount(keys, posterior.inclusion) > least).nonzero()[0].tolist())

"""The search for the posterior: rounds of weighting the rows, screening the dictionary and sampling models."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cstg.stats.discovery.prior import Prior
from cstg.stats.discovery.proposals import propose
from cstg.stats.discovery.regression import Target, Whitened, fit
from cstg.stats.discovery.sampler import Chains, Draws, Moments
from cstg.stats.discovery.screening import entry_odds, unit_columns
from cstg.stats.discovery.terms import TERM, Dictionary, distinct

MOST_TERMS = 160
_SPARE_SLOTS = 4
_FIRST_SLOTS = 12
_CANDIDATES = 250
_LEAST_LOG_ODDS = -8.0
_MOST_ROUNDS = 10
_EXPLORING_CHAINS, _EXPLORING_SWEEPS, _SCREENED_MODELS = 12, 6, 6
_CHAINS, _BURN_IN, _SWEEPS_AT_ONCE = 36, 5, 12
_MOST_WORK = 1e9  # chains x sweeps x slots x terms x (slots + 30), which is what the sampler's time follows


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of models over the candidate `terms`, for the target as `problem` has it.

    `coefficients` (T,) are the posterior means, for the terms as the dictionary gives them.
    """

    terms: np.ndarray
    draws: Draws
    coefficients: np.ndarray
    problem: Whitened

    @property
    def inclusion(self) -> np.ndarray:
        return self.draws.inclusion.mean(0)

    @property
    def sizes(self) -> np.ndarray:
        """(B, R) the number of terms in each model."""
        return (self.draws.slots < len(self.terms)).sum(2)

    @property
    def full(self) -> bool:
        """Whether the models would have held more terms, had there been more slots."""
        return bool((self.sizes == self.draws.slots.shape[2]).mean() > 0.25)

    def of_chains(self, chains: np.ndarray) -> "Posterior":
        """What some of the chains saw."""
        draws = replace(self.draws, slots=self.draws.slots[chains], inclusion=self.draws.inclusion[chains])
        return replace(self, draws=draws)

    def likely(self, least: float) -> np.ndarray:
        """The indices of the terms whose probability is above `least`, the likeliest first."""
        order = np.argsort(-self.inclusion, kind="stable")
        return order[self.inclusion[order] > least]


def search(
    dictionary: Dictionary,
    target: Target,
    hints: np.ndarray,
    rng: np.random.Generator,
    settled: Callable[[Posterior], bool],
) -> Posterior:
    """Sample the posterior over models.

    Parameters
    ----------
    dictionary, target : the terms on offer, and what they are to explain.
    hints : (p,) from 0 to 1, how promising each column looked to another method.
    rng : the source of the chains' randomness.
    settled : says whether the draws so far are enough. Sampling also ends when its budget is spent.
    """
    posterior = _start(dictionary, target)
    for round_ in range(_MOST_ROUNDS):
        before = posterior
        problem = _reweighted(dictionary, before) if round_ else before.problem
        sampler = _Sampler(dictionary, problem, before, hints, _EXPLORING_CHAINS, rng)
        sampler.chains.run(_EXPLORING_SWEEPS // 2)
        posterior = sampler.posterior(sampler.chains.run(_EXPLORING_SWEEPS))
        if round_ and not _found_more(dictionary, before, posterior):
            break

    chains = _CHAINS if posterior.sizes.max() < 40 else _EXPLORING_CHAINS
    sampler = _Sampler(dictionary, _reweighted(dictionary, posterior), posterior, hints, chains, rng)
    sampler.chains.run(_BURN_IN)
    draws = sampler.chains.run(_SWEEPS_AT_ONCE)
    while True:
        posterior = sampler.posterior(draws)
        work = draws.slots.size * (len(posterior.terms) + 100) * (draws.slots.shape[2] + 30)
        if work > _MOST_WORK or settled(posterior):
            return posterior
        draws = draws.then(sampler.chains.run(max(_SWEEPS_AT_ONCE, draws.slots.shape[1] // 2)))


def _start(dictionary: Dictionary, target: Target) -> Posterior:
    """The model without a feature."""
    nothing, terms = np.zeros(0), np.zeros(0, TERM)
    problem = Whitened.around(target, target.family.start(), plain=True)
    steps = 8 if target.family.known_dispersion else 1
    predictor = fit(problem, dictionary.values(terms), terms["output"], (nothing, nothing), steps)[0]
    draws = Draws(np.zeros((1, 1, _FIRST_SLOTS // 2), int), np.zeros((1, 0)), nothing)
    return Posterior(terms, draws, nothing, Whitened.around(target, predictor, plain=True))


def _reweighted(dictionary: Dictionary, posterior: Posterior) -> Whitened:
    """The target around the posterior mean, which may move as far as the exact likelihood asks."""
    kept = np.flatnonzero((posterior.inclusion > 0.02) & (posterior.coefficients != 0))
    terms, mean = posterior.terms[kept], posterior.coefficients[kept]
    target = posterior.problem.target
    steps, leeway = (5, 0.25) if target.family.known_dispersion else (1, 1e-4)
    precision = 1 / (np.square(leeway * mean) + 1e-12)
    predictor, part = fit(
        posterior.problem, dictionary.values(terms), terms["output"], (mean, precision), steps
    )
    return Whitened.around(target, target.family.tempered(predictor, part.std(1).max()))


def _found_more(dictionary: Dictionary, before: Posterior, after: Posterior) -> bool:
    """Whether the last round ran out of slots or found a term that the one before had no inkling of."""
    if after.full and after.draws.slots.shape[2] < _most_slots(after.problem):
        return True
    known = before.terms[before.likely(0.1)]
    return len(distinct(known, after.terms[after.likely(0.6)])[0]) > len(known)


def _most_slots(problem: Whitened) -> int:
    return int(np.clip(problem.freedom // 3, 1, MOST_TERMS))


class _Sampler:
    """Chains over the terms that are likeliest to enter the models of `before`, which they start from."""

    def __init__(
        self,
        dictionary: Dictionary,
        problem: Whitened,
        before: Posterior,
        hints: np.ndarray,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        likely, size = before.terms[before.likely(0.1)], float(before.sizes.mean())
        proposed, place = distinct(before.terms, propose(dictionary, problem, likely, hints))
        place = np.append(place[: len(before.terms)], len(proposed))
        models = place[before.draws.slots[:, -1]]
        prior = Prior(dictionary, proposed, size)
        odds = entry_odds(dictionary, problem, proposed, models[:_SCREENED_MODELS], prior)
        odds[place[:-1]] = np.maximum(odds[place[:-1]], np.log(before.inclusion + 1e-300))
        odds[np.setdiff1d(models, len(proposed))] = np.inf

        wanted = max(_CANDIDATES + 3 * int(size), int(np.isposinf(odds).sum()))
        chosen = np.argsort(-odds, kind="stable")[:wanted]
        chosen = np.sort(chosen[odds[chosen] > _LEAST_LOG_ODDS])
        self._terms, self._problem = proposed[chosen], problem
        columns, self._multipliers = unit_columns(dictionary, problem, self._terms)
        freedom = None if problem.target.family.known_dispersion else problem.freedom
        moments = Moments.of(columns, problem.response, freedom)

        count = int(np.quantile(before.sizes, 0.95)) + _SPARE_SLOTS
        if before.full or not len(before.terms):
            count = 2 * before.draws.slots.shape[2]
        count = min(count, _most_slots(problem))
        slots = np.full((chains, count), len(chosen))
        starts = np.searchsorted(chosen, np.sort(models, axis=1))[:, :count]
        slots[:, : starts.shape[1]] = starts[np.arange(chains) % len(starts)]
        self.chains = Chains(moments, Prior(dictionary, self._terms, size), slots, rng)

    def posterior(self, draws: Draws) -> Posterior:
        return Posterior(self._terms, draws, draws.coefficients * self._multipliers, self._problem)

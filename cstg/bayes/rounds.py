"""One round of a search: linearise the target, screen the dictionary, and sample models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cstg.arrays import alike, fetched
from cstg.bayes.moments import moments_of
from cstg.bayes.prior import Prior
from cstg.bayes.proposals import propose
from cstg.bayes.sampler import Chains, Draws
from cstg.bayes.screening import entry_odds
from cstg.bayes.terms import TERM, Dictionary, distinct
from cstg.glm.penalties import Ridge
from cstg.glm.separation import held_back
from cstg.glm.solver import Response, Whitened, solve

_MOST_TERMS = 160
_SPARE_SLOTS = 4
_FIRST_SLOTS = 14
_LEAST_LOG_ODDS = -7.0
_LEAST_INCLUSION = 0.01
_LARGE_MODEL = 40
_LEEWAY = 0.25  # of a coefficient, by which it may leave its posterior mean
_LAG = 14.0  # in log likelihood; with less, chance decides which of several good models all chains follow


@dataclass(frozen=True)
class Budget:
    """How many chains run, over how many candidate terms, and for how many sweeps before and while they count."""

    sampler: type[Chains]
    chains: int
    candidates: int
    burn_in: int
    sweeps: int
    scale_every: int = 1  # sweeps between draws of the slab's scale and the noise
    least_scale: float = 0.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of models over the candidate `terms`, for the target as `problem` has it.

    `coefficients` (T,) are the posterior means, for the terms as the dictionary gives them.
    `charge` is about the log likelihood that a term has to add to be worth its place.
    """

    terms: np.ndarray
    draws: Draws
    coefficients: np.ndarray
    problem: Whitened
    charge: float = 0.0

    @cached_property
    def inclusion(self) -> np.ndarray:
        return self.draws.inclusion.sum(0) / len(self.draws.inclusion)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(B, R) the number of terms in each model."""
        return (self.draws.slots < len(self.terms)).sum(2)

    @cached_property
    def size(self) -> float:
        """The mean number of terms."""
        return int(self.sizes.sum()) / self.sizes.size

    @cached_property
    def full(self) -> bool:
        """Whether the models would have held more terms, had there been more slots."""
        return bool(np.count_nonzero(self.sizes == self.draws.slots.shape[2]) > self.sizes.size / 4)

    @property
    def lagging(self) -> np.ndarray:
        """(B,) the chains that are stuck among models far worse than those which others have reached."""
        merit = self.draws.fit - self.charge * self.sizes.mean(1)
        return merit < np.quantile(merit, 0.9) - _LAG

    def of_chains(self, chains: np.ndarray) -> "Posterior":
        """What some of the chains saw."""
        draws = replace(self.draws, slots=self.draws.slots[chains], inclusion=self.draws.inclusion[chains])
        return replace(self, draws=draws)

    def likely(self, least: float) -> np.ndarray:
        """The indices of the terms whose probability is above `least`, the likeliest first."""
        order = np.argsort(-self.inclusion, kind="stable")
        return order[self.inclusion[order] > least]


def empty_model(dictionary: Dictionary, target: Response) -> Posterior:
    """The model without a feature."""
    nothing = np.zeros(0)
    draws = Draws(np.zeros((1, 1, _FIRST_SLOTS // 2), int), np.zeros((1, 0)), nothing, np.zeros(1))
    return Posterior(np.zeros(0, TERM), draws, nothing, Whitened(target, target.family.start()))


def reweighted(dictionary: Dictionary, posterior: Posterior, *, learn: bool) -> Whitened:
    """The target around the posterior mean, which may move as far as the exact likelihood asks."""
    kept = (posterior.inclusion > 0.02) & (posterior.coefficients != 0)
    terms, mean = posterior.terms.compress(kept), posterior.coefficients[kept]
    problem, values = posterior.problem, dictionary.values(terms)
    if problem.target.family.known_dispersion:
        problem = _at_the_likelihood(problem, fetched(values), terms["output"], mean)
    else:  # The posterior is of least squares already, so only the baseline has to follow.
        part = problem.dependence.pooled(fetched(alike(mean[None], values) @ values).astype(float))
        problem = problem.at(part + problem.baseline_fit(part) + problem.target.offset)
    return Whitened(problem.target.learn(problem.predictor), problem.predictor) if learn else problem


def _at_the_likelihood(
    start: Whitened, values: np.ndarray, outputs: np.ndarray, mean: np.ndarray
) -> Whitened:
    """A few of Newton's steps from the coefficients `mean` of some columns `values` (m, n)."""
    solution = solve(start, values, outputs, Ridge(1 / (np.square(_LEEWAY * mean) + 1e-12), mean), 6)
    predictor = start.target.family.tempered(solution.predictor, solution.part.std(1).max())
    if np.array_equal(predictor, solution.predictor):
        return held_back(start.at(predictor), solution.coefficients, values, outputs)
    return start.at(predictor)


def found_more(dictionary: Dictionary, before: Posterior, after: Posterior) -> bool:
    """Whether the last round ran out of slots or found a term that the one before had no inkling of."""
    if after.full:
        return after.draws.slots.shape[2] < _most_slots(dictionary, after.problem)
    known = before.terms[before.likely(0.1)]
    return len(distinct(known, after.terms[after.likely(0.6)])[0]) > len(known)


def _wide(dictionary: Dictionary) -> bool:
    """With more columns than rows, the terms that matter may show only together, and a climb misses them."""
    columns, rows = dictionary.columns.lines.shape
    return columns > rows


def _most_slots(dictionary: Dictionary, problem: Whitened) -> int:
    return max(min(problem.df // 3, _MOST_TERMS, 32 + 3 * len(dictionary.columns.lines)), 1)


class Rounds:
    """Screens the dictionary and samples, round after round. `work` is what the sampling has cost so far."""

    def __init__(
        self, dictionary: Dictionary, hints: np.ndarray, rng: np.random.Generator, weight: float = 1.0
    ) -> None:
        self._weight = weight
        self._dictionary, self._hints, self._rng = dictionary, hints, rng
        self.work = 0

    def run(self, budget: Budget, before: Posterior, problem: Whitened) -> Posterior:
        """Start chains from the last models of `before`, over the terms that are likeliest to enter those."""
        most = budget.candidates + 3 * int(before.size)
        return self._sample(budget, before, problem, *self._candidates(before, problem, most))

    def run_over(
        self, budget: Budget, before: Posterior, problem: Whitened, proposed: np.ndarray
    ) -> Posterior:
        """As `run`, over all the `proposed` terms and those that `before` had some use for."""
        last = before.draws.slots[:, -1]
        is_kept = np.append(before.inclusion > _LEAST_INCLUSION, False)
        is_kept[last] = True
        kept = is_kept[:-1].nonzero()[0]
        terms, place = distinct(before.terms.take(kept), proposed)
        models = np.append(place[: len(kept)], len(terms))[kept.searchsorted(last)]
        return self._sample(budget, before, problem, terms, np.sort(models, axis=1))

    def _sample(
        self, budget: Budget, before: Posterior, problem: Whitened, terms: np.ndarray, models: np.ndarray
    ) -> Posterior:
        dictionary, size = self._dictionary, before.size
        moments, multipliers = moments_of(dictionary, problem, terms)
        moments, self._multipliers = moments.repeated(self._weight), multipliers / np.sqrt(self._weight)

        count = int(np.sort(before.sizes, axis=None)[int(0.95 * (before.sizes.size - 1))]) + _SPARE_SLOTS
        if before.full or not len(before.terms):
            count = 2 * before.draws.slots.shape[2]
        elif len(models) == 1:
            count += max(
                count // 3, 6 * _wide(dictionary)
            )  # a climb leaves out the doubtful terms that draws hold
        count = min(count, _most_slots(dictionary, problem))
        chains = budget.chains if count < _LARGE_MODEL else max(1, budget.chains // 4)
        slots = np.full((chains, count), len(terms))
        slots[:, : models.shape[1]] = models[np.arange(chains) % len(models), :count]
        self._chains = budget.sampler(
            moments, Prior(dictionary, terms, size), slots, self._rng, budget.scale_every, budget.least_scale
        )
        self._sweep_work = slots.size * (len(terms) + 100) * (count + 30)
        draws = self._sweep(budget.sweeps, budget.burn_in)
        charge = 1.5 + np.log1p(len(dictionary.columns.lines) / (size + 1))
        return Posterior(terms, draws, draws.coefficients * self._multipliers, problem, charge)

    def prolong(self, posterior: Posterior, sweeps: int) -> Posterior:
        """The last round, with so many more `sweeps`."""
        draws = posterior.draws.then(self._sweep(sweeps))
        return replace(posterior, draws=draws, coefficients=draws.coefficients * self._multipliers)

    def _sweep(self, sweeps: int, burn_in: int = 0) -> Draws:
        self.work += (burn_in + sweeps) * self._sweep_work
        return self._chains.run(sweeps, burn_in)

    def _candidates(self, before: Posterior, problem: Whitened, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The terms of the next round, and the chains' last models (B, S) as sorted indices of them."""
        dictionary = self._dictionary
        proposed = propose(dictionary, problem, before.terms[before.likely(0.1)], self._hints)
        proposed, place = distinct(before.terms, proposed)
        place = place[: len(before.terms)]
        models = np.append(place, len(proposed))[before.draws.slots[~before.lagging, -1]]
        prior = Prior(dictionary, proposed, before.size)
        odds = entry_odds(dictionary, problem, proposed, models, prior)
        odds[place] = np.maximum(odds[place], np.log(before.inclusion + 1e-300))
        held = np.setdiff1d(models, len(proposed))
        chosen = np.argsort(-odds, kind="stable")[:most]
        chosen = np.union1d(chosen[odds[chosen] > _LEAST_LOG_ODDS], held)
        return proposed[chosen], np.searchsorted(chosen, np.sort(models, axis=1))

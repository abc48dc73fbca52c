"""Claims on many correlated features at once, where the rows can prove none of them and no few.

A module is the mean of the columns that follow the mean of one column's neighbours. It is formed without the target, so
a search may weigh it against single columns as one more term. What the draws agree on is then a group of features.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cstg.bayes.proposals import best, by_score
from cstg.bayes.rounds import Budget, Posterior, Rounds, empty_model, reweighted
from cstg.bayes.sampler import Chains
from cstg.bayes.terms import Dictionary
from cstg.discovery.confirmation import confirmed
from cstg.discovery.groups import LEAST_CORRELATION, LEAST_PROBABILITY, Group
from cstg.discovery.model import TermRegression
from cstg.glm.solver import Response

_SEEDS = 250  # columns that are searched, each with its module
_FEWEST_MEMBERS = 3  # fewer are a group that the first search forms by itself
_BUDGET = Budget(Chains, 16, 2 * _SEEDS, 3, 8, scale_every=2)
_ROUNDS = 2
_DOUBT_PER_DOUBLING = 0.15  # the probability that a group must gain for growing to twice its size


def wide_groups(
    model: TermRegression, named: list[int], hints: np.ndarray, fdr: float, rng: np.random.Generator
) -> list[Group]:
    """Disjoint groups that add to `model`, of features that are not `named` already.

    `hints` (p,) is how often the fits selected each column, and decides which member represents a group.
    """
    dictionary, target = model.dictionary, model.problem.target
    columns = dictionary.columns
    free = columns.usable & ~np.isin(columns.feature_of, named)
    free &= columns.widths == 1
    residuals = model.without(()).beyond(model.problem.response).reshape(dictionary.outputs, -1)
    scores = np.abs(columns.lines @ (residuals * model.problem.linear.root_weights).T.astype(np.float32))
    seeds = np.flatnonzero(free)[best(scores.max(1)[free], _SEEDS)[0]]
    extended, members = _with_modules(dictionary, seeds, free)
    if not len(seeds) or members.sum(1).max() < _FEWEST_MEMBERS:
        return []
    held = dictionary.values(model.terms)
    posterior = _search(extended, replace(target, baseline=np.vstack([target.baseline, held])), rng)

    lines, terms = extended.columns.lines, posterior.terms

    def grouped(least: float) -> Iterator[Group]:
        """Around each of the likeliest terms in turn, from the terms that have at `least` this correlation with it."""
        taken, count = np.zeros(len(free), bool), len(named)
        for lead in posterior.likely(0.01).tolist():
            inside = members[terms["column"]] & ~taken
            is_open = 2 * inside.sum(1) > members[terms["column"]].sum(1)
            if not is_open[lead]:
                continue
            leading = lines[terms["column"][lead]]
            is_open &= np.abs(lines @ leading)[terms["column"]] >= least * len(leading)
            chosen, probability = _fewest(extended, posterior, 1 - 0.8 * fdr, is_open, inside)
            if probability.max() >= LEAST_PROBABILITY:
                own, count = np.flatnonzero(inside[chosen].any(0)), count + 1
                taken[own] = True
                features = columns.feature_of[
                    own[np.lexsort((-np.abs(columns.lines[own] @ leading), -hints[own]))]
                ]
                probability = _checked(extended, posterior, chosen, probability, count)
                yield Group(tuple(features.tolist()), probability, np.zeros((len(own), len(probability))))

    groups = list(grouped(LEAST_CORRELATION))
    # Where the rows prove no one signal, they may still prove that there is one among several.
    is_proved = named or any(group.probability.max() >= 1 - fdr for group in groups)
    return groups if is_proved else list(grouped(0))


def _with_modules(
    dictionary: Dictionary, seeds: np.ndarray, free: np.ndarray
) -> tuple[Dictionary, np.ndarray]:
    """A dictionary of the s `seeds` and then their modules, and the (2 s, p) columns that each is made of."""
    columns, count = dictionary.columns, len(seeds)
    means = columns.lines[seeds]
    products = means @ columns.lines.T
    # Columns that have a correlation r with each other have the root of r with what they share.
    near, means = _followers(columns.lines, products, free, LEAST_CORRELATION)
    moved = near.sum(1) > 1
    products[moved] = means[moved] @ columns.lines.T
    near, means = _followers(columns.lines, products, free, LEAST_CORRELATION**0.5)
    extended = dictionary.take(np.arange(columns.lines.shape[1]), np.tile(seeds, 2))
    own = replace(
        extended.columns,
        lines=np.vstack([columns.lines[seeds], means]),
        feature_of=np.arange(2 * count),
        usable=np.append(np.ones(count, bool), near.sum(1) >= _FEWEST_MEMBERS),
    )
    alone = seeds[:, None] == np.arange(len(free))
    candidates = dictionary.candidates + int(own.usable[count:].sum())
    return replace(extended, columns=own, candidates=candidates), np.vstack([alone, near])


def _followers(
    lines: np.ndarray, products: np.ndarray, free: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """(s, p) the `free` lines whose `products` show at `least` this correlation, and (s, n) their means."""
    near = (np.abs(products) >= least * lines.shape[1]) & free
    used = near.any(0)
    means = (np.sign(products[:, used]) * near[:, used]) @ lines[used]
    return near, means / (means.std(1, keepdims=True) + 1e-12)


def _search(dictionary: Dictionary, target: Response, rng: np.random.Generator) -> Posterior:
    no_hints = np.zeros(len(dictionary.columns.lines))
    rounds, posterior = Rounds(dictionary, no_hints, rng), empty_model(dictionary, target)
    for _ in range(_ROUNDS):
        problem = reweighted(dictionary, posterior, learn=False)
        lines = max(_BUDGET.candidates // dictionary.outputs, 1)
        posterior = rounds.run_over(
            _BUDGET, posterior, problem, by_score(dictionary, problem, no_hints, lines, 0)
        )
    return rounds.prolong(posterior, _BUDGET.sweeps)


def _fewest(
    dictionary: Dictionary, posterior: Posterior, sure: float, allowed: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the `allowed` terms, those with few `members` of which one is in a `sure` share of the models.

    Returns their indices, and the (K,) probability that one of them acts in each context.
    """
    worth = posterior.inclusion * allowed / np.maximum(members.sum(1), 1)
    order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
    covers = dictionary.profiles.covers[posterior.terms["profile"]]
    turn = np.full((len(worth) + 1, covers.shape[1]), len(order))
    turn[order] = np.where(covers[order], np.arange(len(order))[:, None], len(order))
    first = turn[posterior.draws.slots].min(2).reshape(-1, covers.shape[1])
    probability = (first < np.arange(len(order) + 1)[:, None, None]).mean(1)
    peak = probability.max(1)
    sizes = np.append(1, np.logical_or.accumulate(members[order]).sum(1))
    merit = peak - _DOUBT_PER_DOUBLING * np.log2(sizes)
    count = int(np.argmax(np.where(peak >= min(sure, peak[-1] - 0.03), merit, -np.inf)))
    return order[:count], probability[count]


def _checked(
    dictionary: Dictionary, posterior: Posterior, chosen: np.ndarray, probability: np.ndarray, found: int
) -> np.ndarray:
    """The probability, lowered if the sandwich variance of the group's likeliest term does not bear it out.

    The term is tested at the model without it, so that it cannot be too strong to be measured.
    """
    likeliest = posterior.terms[chosen[[posterior.inclusion[chosen].argmax()]]]
    others = posterior.terms[np.setdiff1d(posterior.likely(LEAST_PROBABILITY / 2), chosen)]
    rest = TermRegression(dictionary, posterior.problem, others)
    estimate = rest.without(()).estimate(dictionary.values(likeliest), likeliest["output"])
    charge = float(np.log(dictionary.candidates / found / len(chosen)))
    return confirmed(dictionary, likeliest, estimate, probability, charge)

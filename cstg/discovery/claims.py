"""The whole selection: sample the posterior, form the claims, confirm them, and list them at a rate."""

from dataclasses import dataclass

import numpy as np

from cstg.bayes.rounds import Posterior
from cstg.bayes.search import search
from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import KINDS, LINE, NONE, TERM, Dictionary, distinct, kinds_of, make_terms
from cstg.discovery.blanks import Blanks, likely_blanks, without_blanks
from cstg.discovery.confirmation import confirmed, deviates, local_support
from cstg.discovery.groups import Group, groups_of, listed
from cstg.discovery.model import TermRegression
from cstg.discovery.modules import wide_groups
from cstg.discovery.own_rows import bearing

_ROWS_PER_LEVEL = 20
_RIVAL = 0.01


@dataclass(frozen=True, eq=False)
class Claim:
    """A listed group. `contexts` (K,) masks where it is claimed, and `probability` (K,) is after the checks.

    `terms` are the likeliest of its first feature, the strongest first, and `parts` (len(terms), n) their
    parts of the linear predictor. `complete` adds what a reader expects beside them. `blanks` are the terms for that
    feature's being blank, which a prediction needs and which are no part of the claim.
    """

    group: Group
    contexts: np.ndarray
    probability: np.ndarray
    q: float
    deviate: float
    terms: np.ndarray
    parts: np.ndarray
    complete: np.ndarray
    blanks: np.ndarray


@dataclass(frozen=True, eq=False)
class Claims:
    """The claims, strongest first, and a `model` that holds them and the `blanks`.

    `rivals` are the terms that vary with the context and have some probability, the likeliest first.
    `empty` is the probability that no feature matters. `full` says that the search ran out of room.
    """

    claims: list[Claim]
    model: TermRegression
    blanks: list[Blanks]
    posterior: Posterior
    rivals: np.ndarray
    empty: float
    full: bool


def select(space: SearchSpace, hints: np.ndarray, fdr: float, seed: int, *, quick: bool = False) -> Claims:
    """Find the groups of features that matter, and where, at a false discovery rate of `fdr`.

    Parameters
    ----------
    space : the terms on offer, and what they are to explain.
    hints : (p,) from 0 to 1, how promising each column looked to another method.
    quick : take few draws, and do not wait until halves of the chains agree.
    """
    dictionary, target = space.dictionary, space.searched

    def settled(posterior: Posterior) -> bool:
        return _halves_agree(dictionary, without_blanks(posterior), fdr)

    rng = np.random.default_rng(seed)
    posterior = search(dictionary, target, hints, rng, None if quick else settled)
    blanks, posterior = likely_blanks(dictionary, posterior), without_blanks(posterior)
    held = np.concatenate([np.zeros(0, TERM), *(one.terms for one in blanks)])
    groups = groups_of(dictionary, posterior)
    chosen = [_likeliest_terms(dictionary, posterior, group.features[0]) for group in groups]
    complete = [_completed(dictionary, terms) for terms in chosen]
    model = TermRegression(dictionary, posterior.problem, distinct(held, *complete)[0])

    probabilities = np.zeros((len(groups), dictionary.profiles.covers.shape[1]))
    estimates, borne = [], bearing(space)
    for place, (group, terms) in enumerate(zip(groups, chosen, strict=True)):
        rest = model.without(group.features)
        estimate = rest.estimate(dictionary.values(terms), terms["output"])
        penalty = _prior_penalty(dictionary, terms, len(groups))
        probabilities[place] = confirmed(dictionary, terms, estimate, group.probability, penalty)
        probabilities[place] *= local_support(dictionary, rest, terms, estimate)
        probabilities[place] *= _open_to(dictionary, group, borne)
        estimates.append(estimate)
    claimed, q = listed(probabilities, fdr)

    claims = []
    for place in np.flatnonzero(claimed.any(1)).tolist():
        parts = estimates[place].coefficients[:, None] * dictionary.values(chosen[place])
        order = np.argsort(-parts.std(1), kind="stable")
        claims.append(
            Claim(
                group=groups[place],
                contexts=claimed[place],
                probability=probabilities[place],
                q=float(q[place]),
                deviate=deviates(estimates[place])[1],
                terms=chosen[place][order],
                parts=parts[order],
                complete=complete[place],
                blanks=held[dictionary.features(held)[:, 0] == groups[place].features[0]],
            )
        )
    model = _model_of(claims, held, model)
    claims += _wide_claims(model, claims, borne, hints, fdr, rng)
    claims.sort(key=lambda claim: (round(claim.q, 3), -claim.deviate))
    model = _model_of(claims, held, model)
    rivals = posterior.terms[posterior.likely(_RIVAL)]
    empty = float((posterior.sizes == 0).mean())
    return Claims(claims, model, blanks, posterior, rivals[rivals["profile"] > 0], empty, posterior.full)


def _open_to(dictionary: Dictionary, group: Group, borne: np.ndarray) -> np.ndarray:
    """(K,) the contexts that can bear a claim, and in which the group's first feature varies.

    If the rows are spread too thinly for any context to bear it, the claim is about them all together.
    """
    columns, assignment = dictionary.columns, dictionary.profiles.assignment
    mine = columns.of(group.features[0])
    seen = ~columns.missing[mine[0]]
    open_ = borne.copy()
    for context in np.flatnonzero(borne):
        lines = columns.lines[mine][:, seen & (assignment == context)]
        open_[context] = (lines != lines[:, :1]).any()
    return open_ | ~open_.any()


def _model_of(claims: list[Claim], blanks: np.ndarray, model: TermRegression) -> TermRegression:
    terms = distinct(blanks, *(claim.complete for claim in claims))[0]
    is_same = np.array_equal(terms, model.terms)
    return model if is_same else TermRegression(model.dictionary, model.problem, terms)


def _wide_claims(
    model: TermRegression,
    claims: list[Claim],
    borne: np.ndarray,
    hints: np.ndarray,
    fdr: float,
    rng: np.random.Generator,
) -> list[Claim]:
    """The wide groups that add to `claims`. They are listed at the rate by themselves, so the whole list keeps it."""
    dictionary, wide = model.dictionary, []
    groups = wide_groups(
        model, [feature for claim in claims for feature in claim.group.features], hints, fdr, rng
    )
    if not groups:
        return []
    claimed, q = listed(np.array([one.probability * _open_to(dictionary, one, borne) for one in groups]), fdr)
    for place in np.flatnonzero(claimed.any(1)).tolist():
        group = groups[place]
        terms = _completed(dictionary, make_terms(dictionary.columns.of(group.features[0])))
        estimate = model.without(()).estimate(dictionary.values(terms), terms["output"])
        parts = estimate.coefficients[:, None] * dictionary.values(terms)
        evidence = float(q[place]), deviates(estimate)[1]
        wide.append(
            Claim(group, claimed[place], group.probability, *evidence, terms, parts, terms, terms[:0])
        )
    return wide


def _halves_agree(dictionary: Dictionary, posterior: Posterior, fdr: float) -> bool:
    """Whether each half of the chains gives the same list, for two ways of halving them."""
    chain = np.arange(len(posterior.draws.slots))
    lists = set()
    for half in (chain % 2 == 0, chain % 2 == 1, chain % 4 < 2, chain % 4 >= 2):
        groups = groups_of(dictionary, posterior.of_chains(half))
        probabilities = np.array([group.probability for group in groups])
        claimed = listed(probabilities.reshape(len(groups), dictionary.profiles.covers.shape[1]), fdr)[0]
        lists.add(frozenset(frozenset(groups[place].features) for place in np.flatnonzero(claimed.any(1))))
        if len(lists) > 1:
            return False
    return True


def _likeliest_terms(dictionary: Dictionary, posterior: Posterior, feature: int) -> np.ndarray:
    """Of the draws in which the feature has its commonest mix of kinds of term, the likeliest one's terms."""
    terms = posterior.terms
    mine = np.append((dictionary.features(terms) == feature).any(1), False)
    slots = posterior.draws.slots.reshape(-1, posterior.draws.slots.shape[2])
    if not mine[slots].any():
        return terms[[np.argmax(posterior.inclusion * mine[:-1])]]
    slots = slots[mine[slots].any(1)]
    digits = np.append(32 ** (2 * kinds_of(terms) + (terms["profile"] > 0)), 0) * mine
    _, mix, counts = np.unique(digits[slots].sum(1), return_inverse=True, return_counts=True)
    slots = slots[mix == counts.argmax()]
    draw = slots[(np.append(posterior.inclusion, 0) * mine)[slots].sum(1).argmax()]
    return terms[np.sort(draw[mine[draw]])]


def _completed(dictionary: Dictionary, terms: np.ndarray) -> np.ndarray:
    """Add the lines under a product, and give a shared line all levels and all classes but one."""
    columns = dictionary.columns
    products = terms[terms["partner"] != NONE]
    under = make_terms(
        [products["column"], products["partner"]], LINE, NONE, products["profile"], products["output"]
    )
    terms = distinct(terms, under)[0]
    plain = (kinds_of(terms) == KINDS.index("line")) & (terms["profile"] == 0)
    parts = [terms[~plain]]
    outputs = np.arange(dictionary.outputs > 1, dictionary.outputs)[:, None]
    for column, shape in terms[["column", "shape"]][plain].tolist():
        levels = columns.of(columns.feature_of[column])
        if 1 < len(levels) <= columns.lines.shape[1] / _ROWS_PER_LEVEL:
            column = np.delete(levels, columns.centre[levels].argmax())
        parts.append(make_terms(column, shape, output=outputs))
    return dictionary.valid(distinct(*parts)[0])


def _prior_penalty(dictionary: Dictionary, terms: np.ndarray, found: int) -> float:
    """About the log of the prior odds against the cheapest of `terms`, with the slab's own cost."""
    features = dictionary.columns.feature_of[-1] + 1
    choices = np.where(terms["partner"] == NONE, features / found, features**2 / found)
    return float(np.log(5 * choices / dictionary.shares(terms)).min())

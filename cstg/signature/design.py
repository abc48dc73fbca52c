"""The terms of a panel's model."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import LINE, NONE
from cstg.discovery.records import Discovery, Factor, Term
from cstg.discovery.terms import level_names
from cstg.discovery.wording import stored_term
from cstg.signature.panel import Rows
from cstg.stats.blurring import blurred_quantiles

_REACH = 0.5  # of a column's range, by which its line runs on past each end
_FEWEST_ROWS_AT_A_LEVEL = 5
_ROWS_PER_KNOT = 60
_MOST_KNOTS = 12
_ROWS_PER_PRODUCT = 40
_MOST_PRODUCTS = 100


def feature_terms(
    space: SearchSpace, feature: int, frequency: np.ndarray, found: Sequence[Discovery]
) -> list[Term]:
    """A discovery's own terms, or else a line or levels in the contexts where the fits select the `feature`.

    `frequency` (K,) is how often they do.
    """
    for discovery in found:
        if discovery.features[0] == space.dataset.features[feature]:
            return [_running_on(term) for term in discovery.terms]
    profiles = space.dictionary.profiles
    misfit = np.square(profiles.at_reference * frequency.max() - frequency).sum(1)
    is_wide_enough = profiles.covers[:, frequency >= frequency.max() / 2].all(1)
    is_local = frequency.max() - frequency.min() >= 0.5
    profile = int(np.where(is_wide_enough, misfit, np.inf).argmin()) if is_local else 0
    return line_terms(space, feature, profile)


def line_terms(space: SearchSpace, feature: int, profile: int = 0) -> list[Term]:
    """A line in a number, or a term for each level that is not rare."""
    columns = space.dictionary.columns
    own = columns.of(feature)
    if len(own) > 1:
        own = own[columns.centre[own] * columns.lines.shape[1] >= _FEWEST_ROWS_AT_A_LEVEL]
    return [_running_on(stored_term(space, column, LINE, NONE, profile)) for column in own.tolist()]


def _running_on(term: Term) -> Term:
    """A line that ended with the table's range would cut off one new row in every few, among 20 features."""
    factor, *partners = term.features
    if partners or factor.levels or len(factor.knots) != 2:
        return term
    knots, values = (
        (ends[0] - _REACH * (ends[1] - ends[0]), ends[1] + _REACH * (ends[1] - ends[0]))
        for ends in (factor.knots, factor.values)
    )
    return term.replace(features=(factor.replace(knots=knots, values=values),))


def context_terms(rows: Rows) -> list[Term]:
    """The context's own effect: levels and splines, and their products where the rows allow. Then the covariates'."""
    bases = [_basis(name, rows) for name in rows.schema.context]
    factors: list[tuple[Factor, ...]] = [(factor,) for basis in bases for factor in basis]
    room = min(len(rows) // _ROWS_PER_PRODUCT, _MOST_PRODUCTS)
    for first, second in combinations(bases, 2):
        if len(first) * len(second) <= room:
            room -= len(first) * len(second)
            factors += product(first, second)
    factors += [(factor,) for name in rows.schema.adjust for factor in _basis(name, rows)]
    return [Term(features=(), context=each) for each in factors]


def _basis(name: str, rows: Rows) -> list[Factor]:
    """A column's levels but the commonest, or ramps between its quantiles."""
    encoder, block = rows.block(name)
    if encoder.kind != "numeric":
        levels = level_names(encoder)
        del levels[block.sum(0).argmax()]
        return [Factor(name=name, levels=(level,), knots=(0, 1), values=(0, 1)) for level in levels]
    sharing = len(rows.schema.context) + 2 * len(rows.schema.adjust)
    count = int(np.clip(2 + len(rows) // _ROWS_PER_KNOT // sharing, 2, _MOST_KNOTS))
    knots = np.unique(blurred_quantiles(rows.numbers(name), np.linspace(0, 1, count))).tolist()
    return [Factor(name=name, knots=ends, values=(0, 1)) for ends in zip(knots, knots[1:], strict=False)]


def term_name(term: Term) -> str:
    """Such as "weight × smoker=yes"."""
    return " × ".join(map(_factor_name, term.features + term.context))


def _factor_name(factor: Factor) -> str:
    if factor.levels:
        return f"{factor.name}={'|'.join(factor.levels)}"
    if len(factor.knots) == 1:
        return f"{factor.name} missing"
    return factor.name if len(factor.knots) == 2 else f"curve of {factor.name}"

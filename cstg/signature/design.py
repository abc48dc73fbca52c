"""The columns of a panel's model. Each is the mean of a few terms, and most often of one."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from cstg.data.schema import Encoder
from cstg.discovery.records import Discovery, Factor, Term
from cstg.discovery.terms import level_names
from cstg.messages.phrases import first_few
from cstg.signature.panel import Rows
from cstg.stats.blurring import blurred_quantiles

Column = tuple[Term, ...]

_CLOSE = 0.2  # the variance of a difference, against that of one side: a correlation of 0.9
_ROWS_PER_KNOT = 60
_MOST_KNOTS = 12
_ROWS_PER_PRODUCT = 40
_MOST_PRODUCTS = 100


def feature_columns(found: Sequence[Discovery], rows: Rows) -> list[Column]:
    """The discoveries' distinct terms, for every feature that they name and for no other.

    A discovery's terms are of its first feature. Others that are nearly the same are averaged with it, since
    no fit could share the effect out among them. Any other gets a column like that of the first term.
    """
    discovered = {name for discovery in found for name in discovery.features}
    members = {discovery.features[0]: discovery.features[1:] for discovery in found}
    columns: dict[object, Column] = {}
    for discovery in found:
        # A product with a feature that is not listed is left out. The line under it stays.
        terms = [term for term in discovery.terms if {one.name for one in term.features} <= discovered]
        for term in terms:
            choices = [[one, *_stand_ins(one, members.get(one.name, ()), rows)[0]] for one in term.features]
            column = tuple(term.replace(features=factors) for factors in product(*choices))
            columns.setdefault((frozenset(term.features), term.context), column)
        for term in _for_the_others(terms[0], discovery, rows) if terms else ():
            columns.setdefault((frozenset(term.features), term.context), (term,))
    return list(columns.values())


def _for_the_others(term: Term, discovery: Discovery, rows: Rows) -> list[Term]:
    """`term` with, in the first feature's place, each other that is too unlike it to be averaged."""
    first, *others = discovery.features
    terms = []
    for place, factor in enumerate(term.features):
        for other in _stand_ins(factor, others, rows)[1] if factor.name == first else ():
            terms.append(term.replace(features=(*term.features[:place], other, *term.features[place + 1 :])))
    return terms


def _stand_ins(factor: Factor, names: Sequence[str], rows: Rows) -> tuple[list[Factor], list[Factor]]:
    """The likeness of `factor` in each of the features `names`: those that come close to it, and the rest."""
    close: list[Factor] = []
    distant: list[Factor] = []
    for name in names:
        other = _stand_in(factor, name, rows)
        mine, theirs = rows.means([[Term(features=(factor,))], [Term(features=(other,))]]).T
        (close if np.var(mine - theirs) <= _CLOSE * mine.var() else distant).append(other)
    return close, distant


def _stand_in(factor: Factor, name: str, rows: Rows) -> Factor:
    """The function of the feature `name` that plays the part of `factor`."""
    if len(factor.knots) == 1:  # It only says whether the value is missing.
        return factor.replace(name=name, levels=())
    wanted = rows.means([[Term(features=(factor,))]])[:, 0]
    encoder, block = rows.block(name)
    if encoder.kind != "numeric":
        return _from_levels(encoder, block, wanted)
    mine, theirs = rows.numbers(name), rows.numbers(factor.name)
    both = ~np.isnan(mine + theirs)
    if both.sum() < 2 or np.ptp(mine[both]) == 0 or np.ptp(theirs[both]) == 0:
        return Factor(name=name, knots=(0.0,), values=(0.0,))
    mine, theirs, wanted = mine[both], theirs[both], wanted[both]
    if factor.levels:
        knots = np.array([mine.min(), mine.max()])
        slope = np.cov(mine, wanted)[0, 1] / mine.var(ddof=1)
        values = wanted.mean() + slope * (knots - mine.mean())
    else:
        stretch = np.copysign(mine.std() / theirs.std(), np.cov(mine, theirs)[0, 1])
        knots = mine.mean() + stretch * (np.array(factor.knots) - theirs.mean())
        knots, values = np.sort(knots), np.array(factor.values)[np.argsort(knots)]
    return Factor(name=name, knots=knots.tolist(), values=values.tolist(), missing=factor.missing)


def _from_levels(encoder: Encoder, block: np.ndarray, wanted: np.ndarray) -> Factor:
    """A category's stand-in for the values `wanted` (n,): its levels in two sets, the high and the low."""
    block = np.nan_to_num(block)
    covariances = (wanted - wanted.mean()) @ block
    chosen = covariances * np.sign(covariances[np.abs(covariances).argmax()]) > 0
    inside = block[:, chosen].any(1)
    if inside.all() or not inside.any():
        return Factor(name=encoder.name, knots=(0.0,), values=(0.0,))
    levels = np.array(level_names(encoder))[chosen].tolist()
    values = float(wanted[~inside].mean()), float(wanted[inside].mean())
    return Factor(name=encoder.name, levels=levels, knots=(0, 1), values=values)


def context_columns(rows: Rows) -> list[Column]:
    """The context's own effect: levels and splines, and their products where the rows allow. Then the covariates'."""
    bases = [_basis(name, rows) for name in rows.schema.context]
    factors: list[tuple[Factor, ...]] = [(factor,) for basis in bases for factor in basis]
    room = min(len(rows) // _ROWS_PER_PRODUCT, _MOST_PRODUCTS)
    for first, second in combinations(bases, 2):
        if len(first) * len(second) <= room:
            room -= len(first) * len(second)
            factors += product(first, second)
    factors += [(factor,) for name in rows.schema.adjust for factor in _basis(name, rows)]
    return [(Term(features=(), context=each),) for each in factors]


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


def column_name(column: Column) -> str:
    """Such as "weight × smoker=yes" or "mean of IL6, IL8"."""
    names = [" × ".join(map(_factor_name, term.features + term.context)) for term in column]
    return names[0] if len(names) == 1 else f"mean of {first_few(names, 6)}"


def _factor_name(factor: Factor) -> str:
    if factor.levels:
        return f"{factor.name}={'|'.join(factor.levels)}"
    if len(factor.knots) == 1:
        return f"{factor.name} missing"
    return factor.name if len(factor.knots) == 2 else f"curve of {factor.name}"

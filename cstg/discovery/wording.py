"""Claims and their terms in the file's own names and units."""

import numpy as np

from cstg.bayes.profiles import Ramp
from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import LINE, MISSING, NONE, distinct
from cstg.data.schema import Encoder
from cstg.discovery.claims import Claim
from cstg.discovery.confirmation import shared
from cstg.discovery.records import Discovery, Factor, Shape, Term
from cstg.discovery.terms import level_names
from cstg.stats.blurring import blurred

_BENT = 0.1  # a line that leaves this share of an effect's variance would mislead


def discovery_of(space: SearchSpace, claim: Claim) -> Discovery:
    """The record of a claim, as yet without its test of a difference."""
    dataset = space.dataset
    terms = np.concatenate([claim.complete, claim.blanks])
    terms["output"] = 0
    partners = space.dictionary.columns.feature_of[partner_columns(space, claim)]
    return Discovery(
        features=tuple(dataset.features[feature] for feature in members(space, claim)),
        representative=dataset.features[claim.group.features[0]],
        contexts=tuple(dataset.contexts.labels[context] for context in np.flatnonzero(claim.contexts)),
        q=claim.q,
        differs=False,
        probability=float(claim.probability[claim.contexts].mean()),
        z=claim.deviate,
        shape=_shape(space, claim),
        partners=tuple(dict.fromkeys(dataset.features[feature] for feature in partners)),
        terms=tuple(stored_term(space, *term[:4]) for term in distinct(terms)[0].tolist()),
    )


def members(space: SearchSpace, claim: Claim) -> list[int]:
    """The claim's features, each followed by its exact copies."""
    copies = space.dictionary.columns.copies
    return [one for feature in claim.group.features for one in (feature, *copies.get(feature, ()))]


def partner_columns(space: SearchSpace, claim: Claim) -> np.ndarray:
    """The columns that multiply the claim's first feature, the strongest first."""
    products = shared(claim.terms)[0][list(dict.fromkeys(shared(claim.terms)[1].tolist()))]
    products = products[products["partner"] != NONE]
    mine = space.dictionary.columns.feature_of[products["column"]] == claim.group.features[0]
    return np.array(
        list(dict.fromkeys(np.where(mine, products["partner"], products["column"]).tolist())), int
    )


def is_bent(space: SearchSpace, claim: Claim) -> bool:
    """Whether the first feature's own effect is too far from a line to be given as a slope."""
    terms = claim.terms
    own = terms["partner"] == NONE
    if not (terms["shape"] >= 0).any():
        return False
    straight = terms[own]
    straight["shape"] = straight["shape"].clip(max=LINE)
    effect = claim.parts[own].sum(0)
    lines = np.vstack([np.ones(space.rows), space.dictionary.values(straight)]).T
    residuals = effect - lines @ np.linalg.lstsq(lines, effect)[0]
    return bool(residuals.var() > _BENT * effect.var())


def _shape(space: SearchSpace, claim: Claim) -> Shape:
    """The kind of term that carries most of the first feature's effect."""
    paired = claim.terms["partner"] != NONE
    if claim.parts[paired].sum(0).var() > claim.parts[~paired].sum(0).var():
        return "interaction"
    if space.dataset.schema.feature_encoders[claim.group.features[0]].kind != "numeric":
        return "categories"
    return "curve" if is_bent(space, claim) else "line"


def encoder_of(space: SearchSpace, column: int) -> Encoder:
    return space.dataset.schema.feature_encoders[space.dataset.feature_of[column]]


def level_of(space: SearchSpace, column: int) -> str:
    """The level that a categorical feature's column stands for."""
    first = space.dictionary.columns.of(space.dataset.feature_of[column])[0]
    return level_names(encoder_of(space, column))[column - first]


def in_file_units(space: SearchSpace, column: int, line: np.ndarray) -> np.ndarray:
    """Values of a column as the file has them, from their standardised form."""
    columns, encoder = space.dictionary.columns, encoder_of(space, column)
    return (
        line.astype(float) * columns.scale[column] + columns.centre[column]
    ) * encoder.scale + encoder.centre


def stored_term(space: SearchSpace, column: int, shape: int, partner: int, profile: int) -> Term:
    """A term of the dictionary, in a form that needs no table."""
    features = [_factor(space, column, shape)]
    if partner != NONE:
        features.append(_factor(space, partner, LINE))
    context = [_context_factor(space, ramp) for ramp in space.dictionary.profiles.ramps[profile]]
    return Term(features=tuple(features), context=tuple(context))


def _factor(space: SearchSpace, column: int, shape: int) -> Factor:
    curves, encoder = space.dictionary.curves, encoder_of(space, column)
    if shape == MISSING:
        return Factor(name=encoder.name, knots=(0.0,), values=(0.0,), missing=1.0)
    knots = values = curves.knots[curves.place[column], [0, -1]]
    if shape >= 0:
        knots, first = np.unique(curves.knots[curves.place[column]], return_index=True)
        values = curves.heights[curves.place[column], shape, first]
    if encoder.kind != "numeric":
        return Factor(
            name=encoder.name, levels=(level_of(space, column),), knots=(0, 1), values=values.tolist()
        )
    stored = np.unique(blurred(knots, space.dictionary.columns.lines[column]))
    values = stored if shape < 0 else np.interp(stored, knots, values)
    return Factor(
        name=encoder.name, knots=in_file_units(space, column, stored).tolist(), values=values.tolist()
    )


def _context_factor(space: SearchSpace, ramp: Ramp) -> Factor:
    pairs = zip(space.dataset.schema.context_encoders, space.context.blocks, strict=True)
    encoder, block = next(pair for pair in pairs if ramp.columns[0] in pair[1])
    if encoder.kind == "numeric":
        knots = tuple(knot * encoder.scale + encoder.centre for knot in ramp.knots)
        return Factor(name=encoder.name, knots=knots, values=ramp.heights)
    levels = tuple(level_names(encoder)[block.index(column)] for column in ramp.columns)
    return Factor(name=encoder.name, levels=levels, knots=ramp.knots, values=ramp.heights)

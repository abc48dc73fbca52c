"""Claims and their terms in the file's own names and units."""

import numpy as np

from cstg.bayes.profiles import Ramp
from cstg.bayes.study import SearchSpace
from cstg.bayes.terms import LINE, MISSING, NONE, distinct
from cstg.data.schema import Encoder
from cstg.discovery.claims import Claim
from cstg.discovery.confirmation import shared
from cstg.discovery.records import Discovery, Factor, Shape, Term
from cstg.discovery.terms import level_names
from cstg.stats.blurring import blurred

_BENT = 0.1  # a line that leaves this share of an effect's variance would mislead


def discovery_of(study: SearchSpace, claim: Claim) -> Discovery:
    """The record of a claim, as yet without its test of a difference."""
    dataset = study.dataset
    terms = np.concatenate([claim.complete, claim.blanks])
    terms["output"] = 0
    partners = study.dictionary.columns.feature_of[partner_columns(study, claim)]
    return Discovery(
        features=tuple(dataset.features[feature] for feature in members(study, claim)),
        representative=dataset.features[claim.group.features[0]],
        contexts=tuple(dataset.contexts.labels[context] for context in np.flatnonzero(claim.contexts)),
        q=claim.q,
        differs=False,
        probability=float(claim.probability[claim.contexts].mean()),
        z=claim.deviate,
        shape=_shape(study, claim),
        partners=tuple(dict.fromkeys(dataset.features[feature] for feature in partners)),
        terms=tuple(stored_term(study, *term[:4]) for term in distinct(terms)[0].tolist()),
    )


def members(study: SearchSpace, claim: Claim) -> list[int]:
    """The claim's features, each followed by its exact copies."""
    copies = study.dictionary.columns.copies
    return [one for feature in claim.group.features for one in (feature, *copies.get(feature, ()))]


def partner_columns(study: SearchSpace, claim: Claim) -> np.ndarray:
    """The columns that multiply the claim's first feature, the strongest first."""
    products = shared(claim.terms)[0][list(dict.fromkeys(shared(claim.terms)[1].tolist()))]
    products = products[products["partner"] != NONE]
    mine = study.dictionary.columns.feature_of[products["column"]] == claim.group.features[0]
    return np.array(
        list(dict.fromkeys(np.where(mine, products["partner"], products["column"]).tolist())), int
    )


def is_bent(study: SearchSpace, claim: Claim) -> bool:
    """Whether the first feature's own effect is too far from a line to be given as a slope."""
    terms = claim.terms
    own = terms["partner"] == NONE
    if not (terms["shape"] >= 0).any():
        return False
    straight = terms[own]
    straight["shape"] = straight["shape"].clip(max=LINE)
    effect = claim.parts[own].sum(0)
    lines = np.vstack([np.ones(study.rows), study.dictionary.values(straight)]).T
    residuals = effect - lines @ np.linalg.lstsq(lines, effect)[0]
    return bool(residuals.var() > _BENT * effect.var())


def _shape(study: SearchSpace, claim: Claim) -> Shape:
    """The kind of term that carries most of the first feature's effect."""
    paired = claim.terms["partner"] != NONE
    if claim.parts[paired].sum(0).var() > claim.parts[~paired].sum(0).var():
        return "interaction"
    if study.dataset.schema.feature_encoders[claim.group.features[0]].kind != "numeric":
        return "categories"
    return "curve" if is_bent(study, claim) else "line"


def encoder_of(study: SearchSpace, column: int) -> Encoder:
    return study.dataset.schema.feature_encoders[study.dataset.feature_of[column]]


def level_of(study: SearchSpace, column: int) -> str:
    """The level that a categorical feature's column stands for."""
    first = study.dictionary.columns.of(study.dataset.feature_of[column])[0]
    return level_names(encoder_of(study, column))[column - first]


def in_file_units(study: SearchSpace, column: int, line: np.ndarray) -> np.ndarray:
    """Values of a column as the file has them, from their standardised form."""
    columns, encoder = study.dictionary.columns, encoder_of(study, column)
    return (
        line.astype(float) * columns.scale[column] + columns.centre[column]
    ) * encoder.scale + encoder.centre


def stored_term(study: SearchSpace, column: int, shape: int, partner: int, profile: int) -> Term:
    """A term of the dictionary, in a form that needs no table."""
    features = [_factor(study, column, shape)]
    if partner != NONE:
        features.append(_factor(study, partner, LINE))
    context = [_context_factor(study, ramp) for ramp in study.dictionary.profiles.ramps[profile]]
    return Term(features=tuple(features), context=tuple(context))


def _factor(study: SearchSpace, column: int, shape: int) -> Factor:
    curves, encoder = study.dictionary.curves, encoder_of(study, column)
    if shape == MISSING:
        return Factor(name=encoder.name, knots=(0.0,), values=(0.0,), missing=1.0)
    knots = values = curves.knots[column, [0, -1]]
    if shape >= 0:
        knots, first = np.unique(curves.knots[column], return_index=True)
        values = curves.heights[column, shape, first]
    if encoder.kind != "numeric":
        return Factor(
            name=encoder.name, levels=(level_of(study, column),), knots=(0, 1), values=values.tolist()
        )
    stored = np.unique(blurred(knots, study.dictionary.columns.lines[column]))
    values = stored if shape < 0 else np.interp(stored, knots, values)
    return Factor(
        name=encoder.name, knots=in_file_units(study, column, stored).tolist(), values=values.tolist()
    )


def _context_factor(study: SearchSpace, ramp: Ramp) -> Factor:
    pairs = zip(study.dataset.schema.context_encoders, study.context.blocks, strict=True)
    encoder, block = next(pair for pair in pairs if ramp.columns[0] in pair[1])
    if encoder.kind == "numeric":
        knots = tuple(knot * encoder.scale + encoder.centre for knot in ramp.knots)
        return Factor(name=encoder.name, knots=knots, values=ramp.heights)
    levels = tuple(level_names(encoder)[block.index(column)] for column in ramp.columns)
    return Factor(name=encoder.name, levels=levels, knots=ramp.knots, values=ramp.heights)

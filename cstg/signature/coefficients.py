"""The table of coefficients that a journal prints: one ordinary regression on the panel's columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from cstg.bayes.space import search_space
from cstg.bayes.terms import make_terms
from cstg.data import Dataset
from cstg.data.contexts import ReferenceContexts
from cstg.discovery.designs import EffectDesign, design_of
from cstg.discovery.effects import plain_effect
from cstg.discovery.estimation import DesignFit, Estimator
from cstg.discovery.model import TermRegression
from cstg.discovery.records import OVERALL, Discovery, Effect
from cstg.glm.contrasts import OrdinaryFit
from cstg.glm.hazards import unstratified
from cstg.signature.fitting import LabelledRows


def coefficient_table(
    dataset: Dataset, features: Sequence[str], found: Sequence[Discovery], alpha: float
) -> tuple[Effect, ...]:
    """The effects of the `features`, the contexts and the covariates, each given all the others.

    They are in the file's units, with no penalty and no allowance for the selection. A feature is a curve if its
    discovery among `found` is, and a context or a covariate if that is clearly better than a line.
    """
    space = search_space(_all_as_features(dataset, features))
    names, lines = space.dataset.features, space.dictionary.columns.lines
    curved = {one.features[0] for one in found if one.shape == "curve"}
    empty = TermRegression(space.dictionary, space.target.start(), make_terms(np.zeros(0, int)))
    estimator = Estimator(space, empty)

    def design(place: int) -> EffectDesign:
        others = lines[space.dataset.feature_of != place].astype(float)
        rest = empty.without(())
        rest = rest.adjusted(*estimator.on_every_output(others)) if len(others) else rest
        bent = names[place] in curved if names[place] in features else None
        return design_of(space, place, lambda own: rest.statistic(*estimator.on_every_output(own)), bent=bent)

    varying = np.unique(space.dataset.feature_of[space.dictionary.columns.usable]).tolist()
    designs = {names[place]: design(place) for place in varying}
    if not designs:
        return ()
    joint, owners = _joined(list(designs.values())), [n for n, one in designs.items() for _ in one.contrasts]
    name_of = dict(zip(map(id, joint.contrasts), owners, strict=True))
    fit = DesignFit(
        OrdinaryFit.of(space.target, *estimator.columns_of(joint)), estimator.outputs, slice(None)
    )
    cells = fit.cells(joint.contrasts, profiled=True)
    return tuple(plain_effect(estimator, name_of[id(cell.contrast)], cell, alpha) for cell in cells)


def _joined(designs: Sequence[EffectDesign]) -> EffectDesign:
    """All their columns in one regression."""
    weights = block_diag(
        *(np.reshape([one.weights for one in each.contrasts], (-1, len(each.columns))) for each in designs)
    )
    contrasts = [one for each in designs for one in each.contrasts]
    return EffectDesign(
        np.vstack([each.columns for each in designs]),
        np.vstack([each.nuisance for each in designs]),
        [replace(one, weights=row) for one, row in zip(contrasts, weights, strict=True)],
    )


def _all_as_features(dataset: Dataset, features: Sequence[str]) -> Dataset:
    """A table without contexts and covariates, whose features are the `features` and then those."""
    rows, schema, count = LabelledRows.of(dataset).narrowed(features).rows, dataset.schema, len(dataset.y)
    encoders, blocks = zip(*map(rows.block, [*features, *schema.context, *schema.adjust]), strict=True)
    # A context's missing level was filled with a blend of all levels.
    blocks = tuple(
        block if one.kind == "numeric" else np.where((block % 1 != 0).any(1, keepdims=True), np.nan, block)
        for one, block in zip(encoders, blocks, strict=True)
    )
    design = replace(schema.design, covariates=(), products=(), strata=(), treatment=None)
    everyone = np.zeros((1, 0)), np.array([count]), np.ones(1), np.zeros(count, int)
    return replace(
        dataset,
        x=np.hstack(blocks),
        feature_of=np.repeat(np.arange(len(encoders)), [one.width for one in encoders]),
        features=tuple(one.name for one in encoders),
        columns=tuple(column for one in encoders for column in one.columns),
        y=unstratified(dataset.y) if dataset.task == "survival" else dataset.y,
        z=dataset.z[:, :0],
        w=dataset.w[:, :0],
        contexts=ReferenceContexts((OVERALL,), ({},), *everyone),
        schema=replace(
            schema, feature_encoders=encoders, context_encoders=(), covariate_encoders=(), design=design
        ),
    )

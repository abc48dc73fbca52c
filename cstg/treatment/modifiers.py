"""The features and covariates whose interaction with the treatment is established."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import make_terms
from cstg.data import Dataset
from cstg.data.schema import Encoder
from cstg.glm.inference import Nuisance
from cstg.glm.splines import quantile_splines
from cstg.treatment.adjustment import MOST_LEVELS, in_all_rows, log_p_values
from cstg.treatment.arms import ArmRegression, Arms, standardised
from cstg.treatment.records import Modifier
from cstg.treatment.subgroups import Reporting, interaction_p, within_subgroups

_TESTED = 8  # of the features, the most promising get the full test
_KNOTS = 4  # of a candidate's own effect, whose bend could otherwise pass for an interaction


class _Candidate(NamedTuple):
    """The effect may change `along` (m, n). `encoded` (n, width) is as the dataset has the column, with its gaps."""

    encoder: Encoder
    along: np.ndarray
    encoded: np.ndarray

    def p(self, model: Nuisance, regression: ArmRegression, effect: int) -> float:
        if self.encoder.kind == "numeric":
            model = model.adjusted(*regression.on_each_output(quantile_splines(self.along[0], _KNOTS)))
        return interaction_p(model, regression, effect, self.along)

    def split(self) -> tuple[np.ndarray, list[str]]:
        """Each row's subgroup, or -1, and their labels: the levels, or the two sides of the median."""
        encoder, gaps = self.encoder, np.isnan(self.encoded[:, 0])
        if encoder.kind == "numeric":
            values = self.encoded[:, 0].astype(float) * encoder.scale + encoder.centre
            cut = min(np.nanquantile(values, 0.5, method="lower"), np.unique(values[~gaps])[-2])
            return np.where(gaps, -1, values > cut), [f"{encoder.name} {side} {cut:.4g}" for side in "≤>"]
        if encoder.width == 1:
            labels = [f"{encoder.name}={level}" for level in (*encoder.implied[:1], *encoder.levels)]
            return np.where(gaps, -1, self.encoded[:, 0] > 0), labels
        commonest = np.argsort(-np.nansum(self.encoded, axis=0), kind="stable")[:MOST_LEVELS]
        codes = self.encoded.argmax(1)
        return np.where(~gaps & np.isin(codes, commonest), codes, -1), list(encoder.columns)


def find_modifiers(
    dataset: Dataset,
    space: SearchSpace | None,
    regression: ArmRegression,
    model: Nuisance,
    arms: Arms,
    reporting: Reporting,
) -> list[tuple[Modifier, ...]]:
    """Each effect's modifiers, with Bonferroni's correction for all columns and effects.

    Each is tested given those before it, so a column that only goes with a modifier is none.

    Parameters
    ----------
    dataset, space
        The table, and its features if it has any.
    regression, model
        The adjusted regression and its fit, which has the contexts' interactions if those are established.
    arms, reporting
        For the effects within each modifier's subgroups.
    """
    covariates = _covariates(dataset)
    columns = space.dictionary.columns if space else None
    tests = len(covariates) + (0 if columns is None else len(np.unique(columns.feature_of[columns.usable])))
    candidates = covariates + (_promising(space, regression) if space else [])
    found = []
    for effect in range(regression.effects):
        own, rest, left = [], model, list(candidates)
        while left:
            p_values = [one.p(rest, regression, effect) * tests * regression.effects for one in left]
            if min(p_values) > reporting.alpha:
                break
            best = left.pop(int(np.argmin(p_values)))
            subgroups = within_subgroups(regression, arms, *best.split(), reporting)[effect]
            own.append(Modifier(feature=best.encoder.name, p=min(p_values), subgroups=subgroups))
            rest = with_interactions(rest, regression, [best.along])
        found.append(tuple(own))
    return found


def with_interactions(model: Nuisance, regression: ArmRegression, sets: Sequence[np.ndarray]) -> Nuisance:
    """`model`, with every effect free to change along each of these sets of columns (m, n)."""
    along = np.vstack(sets)
    return model.adjusted(*regression.on_each_output(np.vstack([along, *(regression.arms[:, None] * along)])))


def _covariates(dataset: Dataset) -> list[_Candidate]:
    candidates = []
    for encoder, covariate in zip(
        dataset.schema.covariate_encoders[:-1], dataset.schema.design.covariates, strict=False
    ):
        lines = standardised(covariate.lines(dataset.w).T)
        if lines.any():
            candidates.append(
                _Candidate(encoder, lines[len(lines) > 1 :], dataset.w[:, list(covariate.columns)])
            )
    return candidates


def _promising(space: SearchSpace, regression: ArmRegression) -> list[_Candidate]:
    """The features whose product with the treatment goes most with what the model leaves."""
    columns, dataset, sample = space.dictionary.columns, space.dataset, regression.take(space.used)
    usable, model = np.flatnonzero(columns.usable), sample.fit().nuisance
    products = (arm.astype(np.float32) * columns.lines[usable] for arm in standardised(sample.arms))
    order = usable[np.argsort(np.min([log_p_values(model, one, sample.outputs) for one in products], axis=0))]
    candidates = []
    for feature in list(dict.fromkeys(columns.feature_of[order].tolist()))[:_TESTED]:
        own = columns.of(feature)
        # A category's commonest levels are tested together, against the commonest of all.
        lines = np.delete(own, columns.centre[own].argmax()) if len(own) > 1 else own
        lines = lines[np.argsort(-columns.centre[lines], kind="stable")[:MOST_LEVELS]]
        along = in_all_rows(space, make_terms(lines)).astype(float)
        candidates.append(_Candidate(dataset.schema.feature_encoders[feature], along, dataset.x[:, own]))
    return candidates

"""A warning where hazard ratios clearly change with time, so that one ratio does not describe them."""

import numpy as np
from scipy import special

from cstg.bayes.space import SearchSpace
from cstg.discovery.claims import Claims
from cstg.glm.hazards import EVENT, trend_deviates
from cstg.glm.rates import Cox
from cstg.messages.findings import Finding
from cstg.messages.phrases import first_few, quote

_LEVEL = 0.005  # for the discoveries and covariates together, and again for all other features
_LEAST_CHANGE = 0.3  # in the log hazard ratio for one standard deviation, from the first event to the last
_FEWEST_EVENTS = 10  # that carry a column's variation; with fewer, its deviate is far from normal
_BLOCK = 500


def proportionality_findings(space: SearchSpace, chosen: Claims) -> list[Finding]:
    """Test every feature and covariate, given the model of the discoveries.

    A feature whose hazards cross can have no effect on average, and so be missing from the discoveries.
    """
    family, dataset, columns = space.target.family, space.dataset, space.dictionary.columns
    if not isinstance(family, Cox):
        return []
    w = dataset.w[space.used].T
    lines = np.vstack([columns.lines, (w - w.mean(1, keepdims=True)) / (w.std(1, keepdims=True) + 1e-12)])
    names = [dataset.features[feature] for feature in columns.feature_of]
    names += [encoder.name for encoder in dataset.schema.covariate_encoders for _ in range(encoder.width)]
    claimed = [feature for claim in chosen.claims for feature in claim.group.features]
    in_model = np.append(np.isin(columns.feature_of, claimed), np.ones(len(w), bool))

    predictor = chosen.model.problem.predictor[0]
    blocks = [
        _trends(family, predictor, lines[start : start + _BLOCK]) for start in range(0, len(lines), _BLOCK)
    ]
    deviates, changes = np.hstack(blocks)
    tests = np.where(in_model, in_model.sum(), len(lines))
    clear = (2 * special.ndtr(-np.abs(deviates)) < _LEVEL / tests) & (np.abs(changes) > _LEAST_CHANGE)
    trends: dict[str, str] = {}
    for column in np.flatnonzero(clear)[np.argsort(-np.abs(deviates[clear]))]:
        trends.setdefault(names[column], quote(names[column]))
    if not trends:
        return []
    message = (
        f"The hazards are not proportional: the hazard ratio of {first_few(list(trends.values()), 8)} changes with "
        "time. A ratio given for it is an average over this follow-up, and an effect that changes sign may be "
        "missed. Give a category as --context, where it gets a baseline hazard of its own, or audit a shorter "
        "follow-up."
    )
    return [Finding("hazards_not_proportional", "warning", message)]


def _trends(family: Cox, predictor: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """(2, m) the deviates and changes of standardised `lines` (m, n); 0 for a line that too few events carry."""
    lines = lines.clip(-4, 4)
    deviates, changes = trend_deviates(family.y, predictor, lines)
    of_events = lines[:, family.y[:, EVENT] > 0]
    squares = np.square(of_events - of_events.mean(1, keepdims=True))
    is_carried = squares.sum(1) >= _FEWEST_EVENTS * squares.max(1).clip(1e-6)
    return np.array([deviates / np.sqrt(family.design_effect(predictor)), changes]) * is_carried

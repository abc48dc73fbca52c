"""Whether what the earlier audit found still predicts the target."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from cstg.drift.contrasts import Contrasts
from cstg.drift.pair import Pair
from cstg.glm.sums import least_squares
from cstg.results.comparison import Alarm

_LEVEL = 0.1  # the share of alpha


class _Skills(NamedTuple):
    """The share of the target's variance that is explained, and the standard `error` of its fall."""

    before: float
    after: float
    error: float


def skill_alarm(contrasts: Contrasts) -> Alarm | None:
    """An alarm if the skill fell by `min_change` or more. An audit that had no skill cannot lose it."""
    pair = contrasts.pair
    interval = pair.a.summary.prediction.skill_interval
    if interval is None or interval[0] <= 0:
        return None
    found = set(pair.found_earlier)
    has_errors = all(np.isfinite(one.loss_covariance).all() for one in pair.sketches)
    if has_errors and contrasts.fitting(found, pair.overlap):
        skills, subject = _earlier_model(contrasts, found), "The earlier model has lost skill on the new rows"
    else:
        skills, subject = _held_out(pair), "The features have lost skill on held-out rows"
    if skills is None or skills.before - skills.after < pair.min_change:
        return None
    df = max(min(pair.overlap.units) - 1, 1)
    if special.stdtr(df, (skills.after - skills.before) / skills.error) > pair.alpha * _LEVEL:
        return None
    now = f"{skills.after:.0%}" if skills.after > 0 else "none"
    message = (
        f"{subject}: of the variance that the context leaves"
        if pair.b.summary.data.context
        else f"{subject}: of the target's variance"
    )
    return Alarm(
        feature=None,
        kind="skill",
        contexts=pair.b.contexts,
        message=f"{message}, {now} is explained, against {skills.before:.0%} before.",
    )


def _earlier_model(contrasts: Contrasts, found: set[str]) -> _Skills | None:
    """Fit the `found` features to the earlier table, and score that regression on the new rows.

    Other rows can have less variance to explain, or more noise. The skill has fallen only if the loss rose
    both as it is and as a share of that variance.
    """
    pair, overlap = contrasts.pair, contrasts.pair.overlap
    first, second = pair.sketches
    model = contrasts.fitting(found, overlap)
    earlier, later = (
        [place for one in model for place in one.earlier],
        [place for one in model for place in one.later],
    )
    to_later = np.linalg.pinv(linalg.block_diag(*(one.to_earlier for one in model)))
    grams = [
        gram.astype(float) / one.rows[0]
        for (gram, _), one in zip(contrasts.whole, pair.sketches, strict=True)
    ]

    before, after, noise = np.zeros(2), np.zeros(2), np.zeros((2, 2))  # the loss, and the variance
    for new, old in pair.names.outputs.items():
        old_place, new_place = len(first.column) + old, len(second.column) + new
        slopes = least_squares(grams[0][np.ix_([*earlier, old_place], [*earlier, old_place])], 1)[0]
        unit, weight = (
            contrasts.target_unit(new),
            first.target_sd[old] ** 2 / np.square(first.target_sd).sum(),
        )
        before += weight * _loss_and_variance(grams[0], [*earlier, old_place], np.append(-slopes, 1))
        after += weight * _loss_and_variance(
            grams[1], [*later, new_place], np.append(-to_later @ slopes, unit)
        )
        for side, covariance in enumerate(
            [first.loss_covariance[old], second.loss_covariance[new] * unit**4]
        ):
            share = np.array([1, -min(first.noise[0, old], 1)])
            noise[side] += weight * np.sqrt([covariance[0, 0], max(share @ covariance @ share, 0)])
    if not before[1]:
        return None
    loss, variance = overlap.in_new_rows(before, after)
    # A fit flatters itself, the more so when its terms were picked from many.
    picked = len(earlier) * (1 + np.log(max(len(pair.a.features) / len(model), 1)))
    fair_loss = before[0] * (1 + 2 * picked / max(overlap.units[0] - len(earlier), 1))
    skill = min(1 - fair_loss / before[1], pair.a.summary.prediction.skill or 0)
    if variance <= 0:
        return None
    errors = np.sqrt(overlap.variance(noise[0] ** 2, noise[1] ** 2, (noise[1] / (noise[0] + 1e-12)) ** 2))
    if loss - (1 - skill) * before[1] < max(
        2 * errors[0], contrasts.margins.standardised * before[1] * skill
    ):
        return None
    return _Skills(skill, 1 - loss / variance, errors[1] / min(variance, before[1]) + 1e-12)


def _loss_and_variance(gram: np.ndarray, places: list[int], weights: np.ndarray) -> np.ndarray:
    """The mean squares of a residual, which is `weights` times the terms at `places`, and of its last term."""
    return np.array(
        [weights @ gram[np.ix_(places, places)] @ weights, weights[-1] ** 2 * gram[places[-1], places[-1]]]
    )


def _held_out(pair: Pair) -> _Skills | None:
    """Each audit's own skill, where the earlier model cannot be scored."""
    before, after = pair.a.summary.prediction, pair.b.summary.prediction
    if pair.changed_settings or before.skill is None or after.skill is None:
        return None
    if before.skill_interval is None or after.skill_interval is None or after.skill_interval[0] > 0:
        return None
    if pair.overlap.units[1] < pair.overlap.units[0] / 2:
        return None  # fewer rows teach a model less
    widths = [
        (high - low) / 2 / -special.ndtri(audit.config.alpha / 2)
        for (low, high), audit in ((before.skill_interval, pair.a), (after.skill_interval, pair.b))
    ]
    return _Skills(before.skill, max(after.skill, 0), float(np.hypot(*widths)) + 1e-12)

"""The treatment's effect as a difference in risk, or in survival at a stated time.

Each row gets a value whose mean is that share: 0 or 1, or for a survival time its pseudo-value (Andersen, Klein and
Rosthøj 2003). The difference is then by least squares, so it does not rest on proportional odds or hazards.
"""

from typing import Any

import numpy as np

from cstg.data import Dataset
from cstg.glm.hazards import EVENT, TIME
from cstg.glm.incidence import Incidence
from cstg.treatment.arms import ArmFit, ArmRegression, Arms, least_squares
from cstg.treatment.records import AbsoluteDifference, TreatmentContrast
from cstg.treatment.subgroups import Reporting

_STILL_FOLLOWED = 0.25  # of each arm's rows, at the stated time
_COMMON_END = 0.1  # of the rows: a time at which so many end is the study's own


def absolute_differences(
    dataset: Dataset, arms: Arms, plain: ArmRegression, adjusted: ArmRegression, reporting: Reporting
) -> list[AbsoluteDifference | None]:
    """One for each effect, or None where the target is an amount or a count."""
    shares = _shares(dataset, arms, plain.outputs)
    if not shares:
        return [None] * plain.effects
    reporting, by_output = reporting._replace(is_ratio=False), []
    for values, fields in shares:
        as_observed = _differences(plain, values, reporting._replace(widening=1.0))
        # With late entry, a pseudo-value is right only on average over the covariates.
        given_the_rest = None if dataset.schema.design.entry else _differences(adjusted, values, reporting)
        means = (np.bincount(arms.codes, values) / np.bincount(arms.codes)).clip(0, 1).tolist()
        by_output.append(
            [
                AbsoluteDifference(
                    observed=(means[arm + 1], means[0]) if arms.levels else None,
                    plain=contrast,
                    adjusted=given_the_rest[arm] if given_the_rest else None,
                    **fields,
                )
                for arm, contrast in enumerate(as_observed)
            ]
        )
    return [one for of_arm in zip(*by_output, strict=True) for one in of_arm]


def stated_time(y: np.ndarray, codes: np.ndarray) -> float:
    """A round time at which a quarter of each arm's rows are still followed."""
    times = y[:, TIME].astype(float)
    last = min(
        np.quantile(times[codes == code], 1 - _STILL_FOLLOWED, method="lower") for code in np.unique(codes)
    )
    last = max(last, times[y[:, EVENT] > 0].min())
    if not last or (times == last).mean() >= _COMMON_END:
        return float(last)
    digit = 10 ** (np.log10(last) // 1 - 1)
    return float(f"{digit * np.floor(last / digit + 1e-9):.2g}")


def _shares(dataset: Dataset, arms: Arms, outputs: np.ndarray) -> list[tuple[np.ndarray, dict[str, Any]]]:
    """For each output, the rows' values (n,) and what their mean is."""
    y, classes, target = dataset.y, dataset.classes, dataset.schema.target
    if dataset.task == "survival":
        time = stated_time(y, arms.codes)
        incidence = _pseudo_values(dataset, arms.codes, time)
        if dataset.competing is None:
            return [(1 - incidence, {"quantity": "survival", "time": time})]
        return [(incidence, {"quantity": "cumulative_incidence", "time": time})]
    if dataset.task == "ordinal":
        cut = 1 + int(np.abs(np.bincount(y).cumsum()[:-1] - len(y) / 2).argmin())
        return [(1.0 * (y >= cut), {"quantity": "risk", "of": f"{target} ≥ {classes[cut]}"})]
    codes = {"binary": [1], "multiclass": outputs.tolist()}.get(dataset.task, [])
    return [(1.0 * (y == code), {"quantity": "risk", "of": f"{target}={classes[code]}"}) for code in codes]


def _pseudo_values(dataset: Dataset, codes: np.ndarray, time: float) -> np.ndarray:
    """(n,) values whose mean in each arm is its cumulative incidence at `time`."""
    competing = np.zeros(len(codes), bool) if dataset.competing is None else dataset.competing
    values = np.zeros(len(codes))
    for code in np.unique(codes):
        own = codes == code
        incidence, slopes = Incidence(dataset.y[own], competing[own]).at(time)
        values[own] = incidence + own.sum() * slopes
    return values


def _differences(
    regression: ArmRegression, values: np.ndarray, reporting: Reporting
) -> list[TreatmentContrast]:
    whitened = regression.outcome.distribution(regression.y).whitened
    response = regression.response(least_squares(values), values, whitened=whitened)
    fit, contrasts = ArmFit(response, regression.arms, np.zeros(len(regression.arms), int)), []
    for arm in range(len(regression.arms)):
        contrast = reporting.contrast(fit, arm)
        ends = {name: min(max(getattr(contrast, name), -1.0), 1.0) for name in ("estimate", "low", "high")}
        contrasts.append(contrast.replace(**ends))
    return contrasts

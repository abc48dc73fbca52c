"""Survival curves by held-out predicted risk, or for any other groups of rows."""

from collections.abc import Sequence

import numpy as np

from cstg.data import Dataset
from cstg.glm.hazards import EVENT, TIME
from cstg.glm.incidence import event_free
from cstg.selection.jobs import Fit
from cstg.selection.records import RiskGroup, RiskGroups

_LABELS = {1: ["all rows"], 2: ["lower risk", "higher risk"], 3: ["low risk", "middle risk", "high risk"]}
_STEPS = 80


def risk_groups(dataset: Dataset, fits: Sequence[Fit], alpha: float) -> RiskGroups | None:
    """Group the rows by the mean risk that the fits which never saw them predicted.

    Parameters
    ----------
    dataset : Dataset
    fits : sequence of Fit
        Fits of resamples that succeeded.
    alpha : float
        The bands have level 1 - alpha, and take the rows as independent.

    Returns
    -------
    RiskGroups or None
        None for any other task. Rows with the same risk stay together, so there may be fewer than three groups.
    """
    fits = [fit for fit in fits if len(fit.arrays["held_out"])]
    if dataset.schema.design.event is None or not fits:
        return None
    rows, place = np.unique(np.concatenate([fit.arrays["held_out"] for fit in fits]), return_inverse=True)
    # A log hazard has no level of its own, so each fit's are centred.
    centred = [fit.arrays["predictions"] - fit.arrays["predictions"].mean(dtype=float) for fit in fits]
    risk = (np.bincount(place, np.concatenate(centred)) / np.bincount(place)).round(4)
    cuts = np.quantile(risk, [1 / 3, 2 / 3])
    thirds, group_of = np.unique(np.searchsorted(cuts, risk), return_inverse=True)
    competing = None if dataset.competing is None else dataset.competing[rows]
    return survival_curves(dataset.y[rows], competing, group_of, _LABELS[len(thirds)], alpha)


def survival_curves(
    y: np.ndarray, competing: np.ndarray | None, group_of: np.ndarray, labels: Sequence[str], alpha: float
) -> RiskGroups:
    """A curve for the rows at each of `labels`, which `group_of` (n,) indexes. `competing` is as in a Dataset."""
    times = _round_times(float(np.quantile(y[:, TIME], 0.99) or y[:, TIME].max() or 1))
    groups = []
    for code, label in enumerate(labels):
        own, others = y[group_of == code], None if competing is None else competing[group_of == code]
        curve = event_free(own, others, times[times <= own[:, TIME].max()], alpha)
        lists = {name: values.round(4).tolist() for name, values in curve._asdict().items()}
        groups.append(RiskGroup(label=label, rows=len(own), events=int(own[:, EVENT].sum()), **lists))
    estimator = None if competing is None else "aalen_johansen"
    return RiskGroups(times=times.tolist(), groups=groups, estimator=estimator)


def _round_times(last: float) -> np.ndarray:
    """Even steps from 0 to nearly `last`, whose quarters are round numbers."""
    digit = 10.0 ** (np.floor(np.log10(last / 4)) - 1)
    return np.arange(_STEPS + 1) * (4 * digit * np.floor(last / 4 / digit)) / _STEPS

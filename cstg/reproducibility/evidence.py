"""Whether a stable selection is also a real one: disjoint halves, repeated seeds and permutations."""

import math
from typing import Any

import numpy as np

from cstg.errors import InputError
from cstg.reproducibility import checks
from cstg.reproducibility.guarded import dirichlet, failure_share, group, quantile
from cstg.reproducibility.sample import UnitMoments


def _disagreement(Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(M/2,) h between rows 2i and 2i + 1 of Z (M, K, d)."""
    return np.count_nonzero(Z[0::2] != Z[1::2], axis=2) @ weights / (2 * Z.shape[2])


def half_agreement(Z: Any, alpha: float = 0.05, *, weights: Any = None) -> dict[str, Any]:
    """How well the disjoint halves in rows 2i and 2i + 1 agree: 0 by chance, 1 if they always coincide.

    The keys are estimate, interval (guarded, over splits of this table), alpha, pairs and reason.
    """
    alpha = checks.level(alpha)
    selected, weights = checks.by_context(Z, weights, paired=True)
    sample = UnitMoments(selected, weights, paired=True)
    result = {"estimate": None, "interval": None, "alpha": alpha, "pairs": sample.n, "reason": sample.reason}
    if sample.reason:
        return result

    def by_chance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return ((first + second) / 2 - first * second) @ sample.weights

    h, g = _disagreement(selected, weights), by_chance(sample.row_shares[0::2], sample.row_shares[1::2])
    if not g.any():
        reason = "Both halves always selected everything or nothing. Change the penalty or the threshold."
        return result | {"reason": reason}
    ratio = float(h.sum() / g.sum())
    members = group(h - ratio * g)
    counts = members.sum(axis=1, dtype=float)
    unseen, shares = dirichlet(counts, alpha)
    seen_h, seen_g = ((1 - unseen) * (shares @ (members @ part / counts)) for part in (h, g))

    # The unseen pair is at worst a chance or a rival selection beside a usual one, and at best identical.
    failure = by_chance(sample.share, failure_share(sample))
    rival = np.minimum(sample.share, 1 - sample.share) @ sample.weights
    low = min(
        quantile(1 - (seen_h + unseen * bad_h) / (seen_g + unseen * bad_g), alpha / 2)
        for bad_h, bad_g in [(failure, failure), (rival, sample.chance)]
    )
    high = quantile(1 - seen_h / (seen_g + unseen * g.max()), 1 - alpha / 2)
    return result | {
        "estimate": 1 - ratio,
        "interval": [min(max(low, -1.0), 1 - ratio), min(max(high, 1 - ratio), 1.0)],
    }


def false_selection_bound(Z: Any, frequency: float) -> float:
    """Meinshausen and Bühlmann's bound on the expected number of noise features selected this often.

    Z (M, d) comes from half-samples. The bound assumes that noise features are exchangeable and that the
    selector does no worse than guessing.
    """
    selected = checks.as_selection(Z, contexts=False)
    if checks.number("frequency", frequency, 0, 1) <= 0.5:
        raise InputError(f"The bound needs a frequency above 0.5, not {frequency}. Use 0.8, for example.")
    if not len(selected):
        raise InputError("Z has no rows. Pass one row for each half-sample.")
    return float(selected.sum(axis=1).mean() ** 2 / ((2 * frequency - 1) * selected.shape[1]))


def shah_samworth_bound(Z: Any, frequency: float) -> float | None:
    """Bound the expected number of seldom-selected features that reach `frequency` all the same.

    This is Theorem 2 of Shah and Samworth (JRSS B, 2013). It is about features that one half selects no more
    often than the average feature, and assumes that the number of pairs in which both halves select such a
    feature has a unimodal distribution. It needs no exchangeability.

    Parameters
    ----------
    Z : array of shape (M, d)
        Selections from M/2 pairs of complementary halves.
    frequency : float
        The share of the halves at which a feature counts as stable.

    Returns
    -------
    float or None
        None where the theorem does not apply: too low a frequency, or too many features selected.
    """
    selected = checks.as_selection(Z, contexts=False)
    pairs, features = len(selected) // 2, selected.shape[1]
    share = float(selected.mean())
    tau = math.ceil(2 * pairs * frequency - 1e-9) / (2 * pairs)  # frequencies come in steps of one half
    lowest = min(0.5 + share**2, 0.5 + 1 / (2 * pairs) + 0.75 * share**2)
    if share**2 > 1 / 3 or tau <= lowest or tau < 0.5 + 1 / pairs - 1e-9:
        return None
    if tau <= 0.75:
        constant = 1 / (2 * (2 * tau - 1 - 1 / (2 * pairs)))
    else:
        constant = 4 * (1 - tau + 1 / (2 * pairs)) / (1 + 1 / pairs)
    return constant * share**2 * features


def instability_split(Z: Any, Z_again: Any, *, weights: Any = None) -> dict[str, Any]:
    """Splits 1 - stability into the part that a new seed alone causes and the rest, which the data cause.

    Row i of both matrices is the same resample under different training seeds. The keys are total, data
    and seed (total = data + seed), seed_share (None if total is 0), resamples and reason.
    """
    first, shares = checks.by_context(Z, weights)
    second, _ = checks.by_context(Z_again, None)
    if first.shape != second.shape:
        raise InputError(
            f"The two matrices have shapes {np.shape(Z)} and {np.shape(Z_again)}. "
            "Pass the same resamples, in the same order, in both."
        )
    both = np.stack([first, second], axis=1).reshape(-1, *first.shape[1:])
    sample = UnitMoments(both, shares, paired=True)
    result = {"resamples": sample.n, "reason": sample.reason}
    if sample.reason:
        return dict.fromkeys(["total", "data", "seed", "seed_share"]) | result
    total = 1 - sample.estimate
    # Sampling noise can put the seed's part above the whole, of which it is a component.
    seed = min(float(_disagreement(both, shares).mean()) / sample.chance, total)
    share = seed / total if total > 0 else None
    return {"total": total, "data": total - seed, "seed": seed, "seed_share": share} | result


def permutation_p(observed: float | None, null_values: Any) -> float:
    """The share of all values, the observed one included, that are at least the observed one.

    An undefined value (None or NaN) ranks below every number, which keeps the test exact.
    """
    values = np.array([observed, *null_values], dtype=float)
    values[np.isnan(values)] = -np.inf
    return float(np.mean(values >= values[0] - 1e-12))

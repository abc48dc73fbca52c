"""What cannot be adjusted for, because it leaves no rows that are alike in it and differ in the treatment."""

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.errors import InputError
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing, quote
from cstg.treatment.arms import Arms, standardised

_DETERMINED = 0.9  # of a variance. Adjusting would then make the interval over three times as wide
_WORTH_A_LOOK = 0.2  # the correlation of a column, or of its gaps, with the treatment
_MOST_BINS, _ROWS_PER_BIN = 20, 10


def refuse_determined(name: str, arms: Arms, held: np.ndarray) -> None:
    """Raise InputError if the contexts' and covariates' columns `held` (q, n) fix one of the treatment's."""
    for place, column in enumerate(arms.columns):
        others = np.vstack([held, np.delete(arms.columns, place, axis=0)])
        left = column - np.linalg.lstsq(others @ others.T, others @ column, rcond=1e-12)[0] @ others
        if left.var() < 1e-6 * column.var():
            raise InputError(
                f"The contexts and covariates determine the treatment {quote(name)}, so its effect cannot be told "
                "from theirs. If whole sites or subjects were assigned, give that column as --group instead."
            )


def inseparable(space: SearchSpace, arms: Arms) -> np.ndarray:
    """The features that all but determine the treatment or follow from it, such as the dose that was taken."""
    columns, codes = space.dictionary.columns, arms.codes[space.used]
    treatment = np.eye(len(arms.levels))[codes].T if arms.levels else arms.columns[:, space.used]
    against = standardised(treatment).T.astype(np.float32) / space.rows
    gaps = columns.missing.mean(1, keepdims=True)
    of_gaps = (columns.missing @ against) / np.sqrt(gaps * (1 - gaps) + 1e-12)
    closeness = np.maximum(np.abs(columns.lines @ against), np.abs(of_gaps)).max(1)
    is_level = columns.widths > 1
    found = []
    for feature in np.unique(columns.feature_of[columns.usable & (is_level | (closeness > _WORTH_A_LOOK))]):
        own = columns.of(feature)
        lines = columns.lines[own].astype(float)
        bins = (lines > 0).argmax(0) if len(own) > 1 else _bins(lines[0])
        bins = np.where(columns.missing[own[0]], -1, bins)
        if max(_explained(treatment, bins).max(), _explained(lines, codes).min()) > _DETERMINED:
            found.append(feature)
    return np.array(found, int)


def overlap_finding(name: str, features: list[str]) -> Finding:
    message = (
        f"The treatment {quote(name)} can hardly be told from {listing(features)}, for which its effect is "
        "therefore not adjusted. Drop a column that only restates the treatment or follows from it. If one decided "
        "who was treated, this table cannot separate the two."
    )
    return Finding("treatment_overlap", "warning", message, tuple(features))


def _bins(values: np.ndarray) -> np.ndarray:
    count = int(np.clip(len(values) // _ROWS_PER_BIN, 2, _MOST_BINS))
    return np.searchsorted(np.quantile(values, np.arange(count) / count), values)


def _explained(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """(m,) the adjusted R² of each of `values` (m, n) on the codes `bins` (n,)."""
    _, place, counts = np.unique(bins, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(place, row) for row in values]) / counts
    within = np.square(values - means[:, place]).sum(1) / max(len(bins) - len(counts), 1)
    return 1 - within / (values.var(1) + 1e-30) - (values.var(1) == 0)

"""Raw counts of reads whose depth of sequencing goes with the target."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtr

from cstg.data.association import ranks, residuals, unit_columns
from cstg.data.dataset import Dataset
from cstg.data.points import sample_rows
from cstg.data.stops import stop
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote

_FEWEST_COLUMNS = 8
_MANY_COLUMNS = 50  # of counts; other tables seldom have as many


def sequencing_depth(dataset: Dataset, counts: Sequence[str]) -> Iterator[Finding]:
    """Stop if the features are mostly counts that rise and fall together, and their level goes with the target.

    Parameters
    ----------
    dataset
        A table for which `normalize` was not given.
    counts
        Its features of whole numbers that could be counts of reads.
    """
    if len(counts) < max(_FEWEST_COLUMNS, len(dataset.features) / 2) or len(dataset.y) < 12:
        return
    rows, named = sample_rows(len(dataset.y), 2000), set(counts)
    columns = dataset.starts[:-1][[name in named for name in dataset.features]]
    x = np.nan_to_num(dataset.x[np.ix_(rows, columns[sample_rows(len(columns), 2000)])]).astype(float)
    x = x[:, np.argsort(-x.mean(0))[:200]]
    ranked = np.column_stack([ranks(column) for column in x.T])
    # The mean rank is a depth that no single gene can move much.
    depth = ranked.mean(1)
    like_reads = _vary_like_reads(x) and (len(counts) >= _MANY_COLUMNS or _scale_alike(x))
    if like_reads and _rise_together(ranked) and _goes_with_target(dataset, rows, depth):
        message = (
            f"The features look like raw counts of reads, and the rows' totals go with the target "
            f"{quote(dataset.schema.target)}. The depth of sequencing would be taken for biology. Give --normalize "
            "cpm or --normalize clr, or --normalize none if the totals are part of what you measure."
        )
        yield stop("sequencing_depth", message)


def _vary_like_reads(x: np.ndarray) -> bool:
    """Whether the columns vary widely and freely, unlike blood pressures, grades, scores and pixels."""
    tops = x.max(0)
    has_ceiling = np.unique_counts(tops).counts.max() > len(tops) / 2 or np.quantile(tops, 0.25) < 10
    return bool(not has_ceiling and np.median(x.std(0) / x.mean(0).clip(1e-9)) > 0.3)


def _scale_alike(x: np.ndarray) -> bool:
    """Whether twice the depth gives about twice of each count, unlike the sizes of firms, schools or careers.

    Each column's logarithm then has a slope near 1 on the others' mean. Beyond chance, the middle 80% of the slopes
    may span less than that.
    """
    logs = np.log1p(x) - np.log1p(x).mean(0)
    others = (logs.sum(1, keepdims=True) - logs) / (x.shape[1] - 1)
    squares = np.square(others).sum(0) + 1e-12
    slopes = (logs * others).sum(0) / squares
    errors = np.sqrt(np.square(logs - slopes * others).mean(0) / squares)
    return bool(np.ptp(np.quantile(slopes, [0.1, 0.9])) - 2.56 * np.median(errors) < 1)


def _rise_together(ranked: np.ndarray) -> bool:
    """Whether the typical column clearly rises with the others, and hardly any falls."""
    others = ranked.sum(1, keepdims=True) - ranked
    correlations = (unit_columns(ranked) * unit_columns(others)).sum(0)
    error = 1 / np.sqrt(len(ranked))
    return bool(
        np.median(correlations) > 6 / np.sqrt(ranked.size) and np.quantile(correlations, 0.1) > -error
    )


def _goes_with_target(dataset: Dataset, rows: np.ndarray, depth: np.ndarray) -> bool:
    """Whether `depth` is correlated with the target at 1%, beyond the contexts and the covariates."""
    y = dataset.y[rows]
    if dataset.classes:
        targets = [y == label for label in range(len(dataset.classes))][len(dataset.classes) == 2 :]
    elif dataset.task == "count":
        targets = [ranks(y[:, 0] / y[:, 1])]
    else:
        targets = [ranks(column) for column in y.reshape(len(y), -1).T[:2]]
    known = unit_columns(np.hstack([dataset.z[rows], dataset.w[rows]]))
    left = unit_columns(residuals(unit_columns(np.column_stack([depth, *targets])), known))
    correlation = min(np.abs(left[:, 0] @ left[:, 1:]).max(), 1 - 1e-12)
    df = max(len(y) - 2 - known.shape[1], 1)
    p = 2 * stdtr(df, -correlation * np.sqrt(df / (1 - correlation**2)))
    return bool(p * len(targets) < 0.01)

"""Features that give the target away, alone or in a simple sum or product.

A leak is an error only if it is exact and looks like bookkeeping: a copy, a recoding or a total of counts.
Anything else may be a very good feature, and is a warning. Neither stops an audit, because a simulation without
noise looks just the same.
"""

import math
from collections.abc import Iterator

import numpy as np

from cstg.data.association import forward_selection, unexplained, unit_columns
from cstg.data.dataset import Dataset
from cstg.data.points import sample_rows
from cstg.data.spelling import words
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing, quote

_SAMPLE_CELLS = 2_000_000
_MOST_TERMS = 5
_EXACT = 1e-9
_NEAR = 5e-3
_NEAR_CLASSES = 0.05  # of a blind guess's errors
_NEAR_SUM = 2e-4
_ADVICE = "If that is not known before the outcome, leave it out with --drop, and else give --accept {}."


def leak_findings(dataset: Dataset) -> Iterator[Finding]:
    """Search a sample of up to 5,000 rows for leaks.

    Parameters
    ----------
    dataset
        The encoded table.

    Yields
    ------
    The findings `target_leak` and `target_proxy`.
    """
    n, p = dataset.x.shape
    rows = sample_rows(n, max(200, min(5000, _SAMPLE_CELLS // p)))
    x, y = dataset.x[rows].astype(np.float64), dataset.y[rows]
    if len(y) < 20 or y.min() == y.max():
        return
    alone = _alone(dataset, x, y)
    for exact in (True, False):
        if found := [feature for feature, copy in alone.items() if copy == exact]:
            names = [dataset.features[feature] for feature in found]
            how = "a copy or a recoding of" if exact else "enough to all but determine"
            message = f"{listing(names)} {'is' if len(names) == 1 else 'are each'} {how} the target"
            yield _leak(f"{message} {quote(dataset.schema.target)}.", names, exact)
    if dataset.classes:
        yield from _blanks(dataset, x, y)
    else:
        numeric = np.array([encoder.kind == "numeric" for encoder in dataset.schema.feature_encoders])
        usable = np.flatnonzero(numeric[dataset.feature_of] & ~np.isin(dataset.feature_of, list(alone)))
        names, x = [dataset.columns[column] for column in usable], x.take(usable, axis=1)
        yield from _combined(dataset.schema.target, names, x, y)
        yield from _proxies(dataset.schema.target, names, x, y)


def _leak(message: str, names: list[str], exact: bool) -> Finding:
    """The finding about the features `names`."""
    message = f"{message} {_ADVICE.format('target_leak')}"
    return Finding("target_leak", "error" if exact else "warning", message, tuple(names))


def _blanks(dataset: Dataset, x: np.ndarray, y: np.ndarray) -> Iterator[Finding]:
    """Features that are recorded for one class alone, as a cause of death is."""
    blank = np.isnan(x[:, dataset.starts[:-1]]).astype(int)
    names = [
        dataset.features[feature]
        for feature in np.flatnonzero(blank.any(axis=0))
        if unexplained(blank[:, feature], y, True) < _NEAR_CLASSES
    ]
    if names and not _could_be_chance(y, x.shape[1]):
        target = quote(dataset.schema.target)
        yield _leak(f"The blanks in {listing(names)} all but determine the target {target}.", names, False)


def _alone(dataset: Dataset, x: np.ndarray, y: np.ndarray) -> dict[int, bool]:
    """The features that determine the target on their own, each with whether it is an exact copy or recoding."""
    classes = bool(dataset.classes)
    starts = dataset.starts
    found = {}
    suspect = _suspects(x, y, classes)
    for feature, encoder in enumerate(dataset.schema.feature_encoders):
        if encoder.width == 1 and not suspect[starts[feature]]:
            continue
        block = x[:, starts[feature] : starts[feature + 1]]
        present = ~np.isnan(block[:, 0])
        values, known = block[present] @ np.arange(1.0, encoder.width + 1), y[present]
        if len(known) < max(20, len(y) / 4) or known.min() == known.max():
            continue
        levels, codes = np.unique(values, return_inverse=True)
        few = len(levels) <= len(known) / 5
        left = unexplained(codes, known, classes) if few else 1.0
        exact = left < _EXACT and (classes or len(levels) == len(np.unique(known)))
        if classes and encoder.kind == "numeric":
            exact = exact and len(levels) <= 2 * len(dataset.classes)
            left = min(left, _unexplained_by_cuts(codes, known))
        elif encoder.kind == "numeric":
            linear = 1 - float(unit_columns(values) @ unit_columns(known)) ** 2
            ranked = (
                1 - float(unit_columns(codes) @ unit_columns(np.unique(known, return_inverse=True)[1])) ** 2
            )
            exact, left = linear < _EXACT and ranked < _NEAR, min(left, ranked, linear if ranked < 0.1 else 1)
        if left < (_NEAR_CLASSES if classes else _NEAR) and not (
            classes and _could_be_chance(known, x.shape[1])
        ):
            found[feature] = bool(exact)
    return found


def _suspects(x: np.ndarray, y: np.ndarray, classes: bool) -> np.ndarray:
    """A quick screen of all columns at once: in a column's order, does the target seldom jump?"""
    order = np.argsort(np.ascontiguousarray(x.T))
    present = np.arange(1, len(y)) < np.count_nonzero(~np.isnan(x), axis=0)[:, None]
    level = np.unique(y, return_inverse=True)[1].astype(np.int32)

    def jumps(ordered: np.ndarray) -> np.ndarray:
        steps = np.diff(ordered)
        return steps != 0 if classes else np.abs(steps)

    by_chance = jumps(np.random.default_rng(0).permutation(level)).mean()
    # Ties leave rows in their own order, so a table sorted by the target passes, and is settled later.
    return np.asarray((jumps(level[order]) * present).sum(axis=1) <= 0.35 * by_chance * present.sum(axis=1))


def _unexplained_by_cuts(ranks: np.ndarray, y: np.ndarray) -> float:
    """The same for a number cut into one range for each class."""
    present = np.unique(y)
    order = sorted(present, key=lambda label: np.median(ranks[y == label]))
    # best[r] is the most rows of rank below r that the classes so far can get right.
    best = np.zeros(ranks.max() + 2)
    for label in order:
        right = np.concatenate([[0], np.cumsum(np.bincount(ranks[y == label], minlength=ranks.max() + 1))])
        best = right + np.maximum.accumulate(best - right)
    return float((len(y) - best[-1]) / (len(y) - np.bincount(y).max()))


def _could_be_chance(y: np.ndarray, columns: int) -> bool:
    """Whether one of so many noise columns might separate so few rows."""
    log_orders = math.lgamma(len(y) + 1) - sum(math.lgamma(rows + 1) for rows in np.bincount(y))
    return log_orders < math.log(2000 * columns)


def _combined(target: str, names: list[str], x: np.ndarray, y: np.ndarray) -> Iterator[Finding]:
    """A few features whose sum, product or ratio gives the target."""
    if found := _short_sum(x, y):
        terms, weights, left = found
        chosen = [names[term] for term in terms]
        plain = bool(np.allclose(np.abs(weights), 1, atol=1e-2))
        formula = " ".join(
            f"{'-' if weight < 0 else '+'} {'' if plain else f'{abs(weight):.3g} × '}{quote(name)}"
            for weight, name in zip(weights, chosen, strict=True)
        )
        counts = np.nan_to_num(x[:, terms])
        exact = plain and left < _EXACT and bool((counts == np.rint(counts)).all() and (counts >= 0).all())
        message = f"The target {quote(target)} is given away by {formula.removeprefix('+ ')}."
        yield _leak(message, chosen, exact and len(np.unique(y)) > 10)
    elif (y > 0).all():
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.where(x > 0, np.log(x), np.nan)
        if found := _short_sum(logs, np.log(y)):
            chosen = [names[term] for term in found[0]]
            message = f"The target {quote(target)} is a product or ratio of {listing(chosen)}."
            yield _leak(message, chosen, False)


def _short_sum(x: np.ndarray, y: np.ndarray) -> tuple[list[int], np.ndarray, float] | None:
    """A few columns whose weighted sum is all but y, with their weights and the share of variance left."""
    usable = np.flatnonzero(np.isfinite(x).mean(axis=0) >= 0.5)
    most = min(_MOST_TERMS, len(usable), len(y) // 10)
    if most < 2:
        return None
    unit, goal = unit_columns(x.take(usable, axis=1)), unit_columns(y)
    candidates = [forward_selection(unit, goal, most)]
    if len(usable) <= min(500, len(y) / 2):
        # A greedy search misses the difference of two nearly equal columns, which the full fit shows at once.
        weights = np.linalg.solve(unit.T @ unit + 1e-10 * np.eye(len(usable)), unit.T @ goal)
        candidates.append(np.argsort(-np.abs(weights))[:most].tolist())
    for candidate in candidates:
        terms = sorted(usable[candidate].tolist())
        if _fit(x[:, terms], y)[1] > _NEAR_SUM:
            continue
        for term in list(terms):
            fewer = [other for other in terms if other != term]
            if fewer and _fit(x[:, fewer], y)[1] <= max(_EXACT, 2 * _fit(x[:, terms], y)[1]):
                terms = fewer
        if len(terms) > 1:
            terms = _plainest(x, terms, _fit(x[:, terms], y)[0])
            return terms, *_fit(x[:, terms], y)
    return None


def _plainest(x: np.ndarray, terms: list[int], weights: np.ndarray) -> list[int]:
    """Each of a sum's `terms`, or the copy of it in other units whose weight would be nearest to 1."""
    unit, chosen = unit_columns(x), set()
    for term, weight in zip(terms, weights, strict=True):
        copies = np.flatnonzero(np.abs(unit[:, term] @ unit) > 1 - _EXACT)
        if len(copies) > 1:
            sizes = np.abs(weight) * np.nanstd(x[:, term]) / np.nanstd(x[:, copies], axis=0)
            term = int(copies[np.abs(np.log(sizes + 1e-300)).argmin()])
        chosen.add(term)
    return sorted(chosen)


def _fit(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Least-squares weights on the complete rows, and the share of variance that they leave."""
    complete = np.isfinite(x).all(axis=1)
    if complete.sum() < 20 or not x.shape[1]:
        return np.zeros(x.shape[1]), 1.0
    x, y = x[complete] - x[complete].mean(axis=0), y[complete] - y[complete].mean()
    size = np.abs(y).max() or 1.0
    weights = np.linalg.lstsq(x, y / size)[0]
    residual = y / size - x @ weights
    # Medians as well, because one huge row can carry nearly all of the variance.
    spread = np.median(np.abs(y - np.median(y))) / size or 1.0
    left_by_medians = np.median(np.abs(residual - np.median(residual))) / spread
    left_by_squares = float(residual @ residual / (np.square(y / size).sum() or 1e-300))
    return weights * size, max(left_by_squares, left_by_medians**2 / 10)


def _proxies(target: str, names: list[str], x: np.ndarray, y: np.ndarray) -> Iterator[Finding]:
    """Averages of the target itself over some group, such as a district's mean price."""
    for column, name in enumerate(names):
        if not {"average", "avg", "mean", "median"}.intersection(words(name)):
            continue
        present = ~np.isnan(x[:, column])
        values, known = x[present, column], y[present]
        if len(values) < 50 or len(np.unique(values)) > len(values) / 2:
            continue
        correlation = float(unit_columns(values) @ unit_columns(known))
        if correlation > 0.5 and 0.5 * abs(known.mean()) < abs(values.mean()) < 2 * abs(known.mean()):
            message = (
                f"{quote(name)} looks like a group average of the target {quote(target)}: it has the "
                f"same scale, its values repeat, and their correlation is {correlation:.2f}. "
            )
            yield Finding("target_proxy", "warning", message + _ADVICE.format("target_proxy"), (name,))

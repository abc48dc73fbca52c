"""A first, cheap look at the whole dictionary: the terms that are worth an exact look."""

from collections.abc import Iterator

import numpy as np

from cstg.arrays import Array, alike, cells_at_once, fetched, namespace
from cstg.bayes.columns import cells
from cstg.bayes.terms import LINE, MISSING, NONE, PRESENT, Dictionary, distinct, joined, make_terms
from cstg.glm.solver import Whitened

_MOST_LINES = 2000
_BEST = 60  # of each kind of term
_LOCAL = 10  # lines within contexts are cheap to score, and always proposed
_RIVALS = 10
_MOST_FOCUS = 30
_PAIR_OPERATIONS = 4e9
_FEWEST_PAIRED, _MOST_PAIRED = 300, 2500
_PAIRED_AT_ONCE, _CELLS_AT_ONCE = 128, 2**17  # so that the work stays in the cache
_FEW_ENTRIES, _RUN = 8000, 32
_ABOVE_DIAGONAL = 1 - np.tri(_PAIRED_AT_ONCE, dtype=np.float32)


def propose(dictionary: Dictionary, problem: Whitened, likely: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """Terms that go with the residuals, and the variants and rivals of the `likely` terms, likeliest first.

    `hints` (p,) is from 0 to 1, and puts columns first where not all pairs of columns can be tried.
    """
    priority = hints.copy()
    priority[likely["column"]] += 1
    promising = by_score(dictionary, problem, priority, _MOST_LINES, _BEST)
    return dictionary.valid(distinct(_variants(dictionary, likely), promising)[0])


def by_score(
    dictionary: Dictionary, problem: Whitened, priority: np.ndarray, lines: int, others: int
) -> np.ndarray:
    """For each output, the `lines` with the largest score statistics, and about so many `others` of each kind."""
    linear, parts = problem.linear, []
    residuals = (problem.dependence.solve(linear.residuals) * linear.root_weights).astype(np.float32)
    for output in range(dictionary.outputs):
        weights = np.square(linear.root_weights[output], dtype=np.float32)
        parts.append(_promising(dictionary, residuals[output], weights, priority, lines, others))
        parts[-1]["output"] = output
    return dictionary.valid(joined(*parts))


def best(evidence: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The indices of the `count` largest entries, in no order."""
    flat = evidence.ravel()
    if len(flat) > max(_RUN * count, _FEW_ENTRIES):
        # Maxima are far quicker to find than ranks, and nothing below the best few maxima can count.
        peaks = flat[: len(flat) // _RUN * _RUN].reshape(_RUN, -1).max(0)
        places = (~(flat < np.partition(peaks, -count)[-count])).nonzero()[0]
        places = places[flat[places].argpartition(-count)[-count:]]
    else:
        places = flat.argpartition(-count)[-count:] if count < len(flat) else np.arange(len(flat))
    return (places,) if evidence.ndim == 1 else np.unravel_index(places, evidence.shape)


def _promising(
    dictionary: Dictionary,
    residuals: np.ndarray,
    weights: np.ndarray,
    priority: np.ndarray,
    most_lines: int,
    others: int,
) -> np.ndarray:
    """The terms of each kind with the largest score statistics."""
    columns, curves, profiles = dictionary.columns, dictionary.curves, dictionary.profiles
    lines = columns.lines
    evidence = _score_statistics(lines, profiles.values * residuals, profiles.values**2 * weights)
    evidence *= columns.usable[:, None]
    column, profile = best(evidence[:, 1:], 3 * (others or _LOCAL))
    parts = [make_terms(best(evidence[:, 0], most_lines)[0]), make_terms(column, profile=profile + 1)]
    if len(filled := columns.filled.nonzero()[0]):
        where_present = _score_statistics(lines[filled] * ~columns.missing[filled], residuals, weights)
        parts.append(make_terms(filled[best(where_present, others or _LOCAL)], PRESENT))
    if not others:
        return joined(*parts)

    if len(gapped := columns.gapped):
        gaps = dictionary.values(make_terms(gapped, MISSING))
        of_gaps = _score_statistics(gaps, residuals, np.ones_like(weights))
        parts.append(make_terms(gapped[best(of_gaps, others)], MISSING))

    by_curve = np.abs(curves.products(profiles.values[profiles.coarse] * residuals))
    for coarse, products in zip(profiles.coarse, by_curve, strict=True):
        column, shape = best(products, 2 * (others // 4 if coarse else others))
        parts.append(make_terms(column, shape, profile=coarse))
    peak = np.ascontiguousarray(evidence.T).max(0)
    ranking = priority + peak / (peak.max() + 1e-9) / 2
    # A rare level's products with other columns have too few rows to be found by themselves.
    pairable = (columns.usable & (~columns.rare_level | (priority >= 1))).nonzero()[0]
    return joined(*parts, *_products(dictionary, residuals, weights, pairable, ranking[pairable], others))


def _products(
    dictionary: Dictionary,
    residuals: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    ranking: np.ndarray,
    count: int,
) -> Iterator[np.ndarray]:
    """The `count` best products among the `columns` that rank highest, and a few for each coarse profile."""
    lines, profiles, affordable = dictionary.columns.lines, dictionary.profiles, _paired_columns(dictionary)
    chosen = columns[best(ranking, int(affordable))]
    first, second = _best_pairs(lines[chosen], residuals, weights, count)
    yield make_terms(chosen[first], LINE, chosen[second])
    chosen = columns[best(ranking, int(affordable / len(profiles.coarse) ** 0.5))]
    for profile, rows in zip(profiles.coarse[1:], profiles.coarse_rows[1:], strict=True):
        height = profiles.values[profile, rows]
        own = cells(lines, chosen, rows)
        first, second = _best_pairs(own, residuals[rows] * height, weights[rows] * height**2, count // 4)
        yield make_terms(chosen[first], LINE, chosen[second], profile)


def _score_statistics(lines: Array, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(m,) of `lines` (m, n) for `residuals` and `weights` (n,), or (m, P) for P of those (P, n)."""
    goals, masses = alike(residuals.T, lines), alike(weights.T, lines)
    step = cells_at_once(lines, _CELLS_AT_ONCE) // lines.shape[1] + 1
    blocks = [lines[start : start + step] for start in range(0, max(len(lines), 1), step)]
    return np.concatenate([fetched((block @ goals) ** 2 / (block**2 @ masses + 1e-9)) for block in blocks])


def _paired_columns(dictionary: Dictionary) -> float:
    """How many of the most promising columns are tried in pairs.

    A product whose columns show nothing alone is found only if both are among them. With far more features than can
    be paired that is rare at any cost, so the number falls again.
    """
    operations = _PAIR_OPERATIONS / (dictionary.columns.lines.shape[1] * dictionary.outputs)
    most = min(_MOST_PAIRED, operations**0.5)
    return min(max(most * (2 * most / dictionary.candidates) ** 2, _FEWEST_PAIRED), most)


def _best_pairs(
    lines: Array, residuals: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, ...]:
    """The `count` pairs of `lines` (m, n) whose products have the largest score statistics."""
    squares, found = lines * lines, []
    goal, mass, once = (alike(part, lines) for part in (residuals, weights, _ABOVE_DIAGONAL))
    for start in range(0, len(lines) - 1, _PAIRED_AT_ONCE):
        block = slice(start, start + _PAIRED_AT_ONCE)
        statistics = (lines[block] * goal) @ lines[start:].T
        statistics *= statistics
        statistics /= (squares[block] * mass) @ squares[start:].T + 1e-6
        size = len(statistics)
        statistics[:, :size] *= once[:size, :size]
        # The best of them all are among the rows with the best maxima.
        [rows] = best(fetched(namespace(lines).max(statistics, axis=1)), count)
        evidence = fetched(statistics[rows])
        first, second = best(evidence, count)
        found.append((start + rows[first], start + second, evidence[first, second]))
    if len(found) < 2:
        return found[0][:2] if found else (np.zeros(0, int),) * 2
    first, second, evidence = map(np.concatenate, zip(*found, strict=True))
    chosen = best(evidence, count)
    return first[chosen], second[chosen]


def _variants(dictionary: Dictionary, likely: np.ndarray) -> np.ndarray:
    """The likely terms with another curve, profile, output or column, and the products of their columns."""
    parts = [likely]
    correlated = {}
    used = np.setdiff1d(np.append(likely["column"], likely["partner"]), NONE)
    for column, closeness in zip(used, dictionary.columns.correlations(used), strict=True):
        correlated[column] = best(closeness * dictionary.columns.usable, _RIVALS + 1)[0]
    shapes = np.append(PRESENT, np.arange(LINE, dictionary.curves.offered.shape[1]))
    profiles, outputs = np.arange(len(dictionary.profiles.ramps)), np.arange(dictionary.outputs)
    for place, (column, shape, partner, profile, output) in enumerate(likely.tolist()):
        if shape != MISSING:
            parts.append(make_terms(correlated[column], shape, partner, profile, output))
        if partner != NONE:
            parts.append(make_terms(column, shape, correlated[partner], profile, output))
            parts.append(make_terms([[column], [partner]], shapes, NONE, profile, output))
        parts.append(make_terms(column, shape, partner, profile, outputs))
        if place < _MOST_FOCUS:
            parts.append(make_terms(column, shape, partner, profiles, output))
            parts.append(make_terms(column, shapes, NONE, [[0], [profile]], output))
            parts.append(make_terms(column, LINE, likely["column"][:place], profile, output))
    return joined(*parts)

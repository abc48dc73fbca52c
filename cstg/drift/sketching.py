"""Sketch a table, so that its run can be compared with any other when both tables are gone."""

from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cstg.data import Dataset
from cstg.data.fingerprints import fingerprint, subjects_of
from cstg.data.row_hashes import hash_rows, mixed
from cstg.drift.marginals import Marginals, marginals_of
from cstg.drift.sketch import BLANK, Sketch
from cstg.drift.small_cells import merge_rare_values, most_terms, rare_pairs, terms_by_context
from cstg.glm.dependence import clusters_of
from cstg.glm.families import Gaussian
from cstg.glm.penalties import Ridge
from cstg.glm.solver import Response
from cstg.glm.sums import marginal_slopes, product_slopes
from cstg.results.summary import Summary
from cstg.selection.problem import Problem, problem_of
from cstg.stats.blurring import FEWEST_ROWS

_MOST_ROWS, _MOST_CELLS, _FEWEST_SAMPLED = 50_000, 5_000_000, 2000
_MOST_SUMS = 400_000  # in the matrices of all contexts together
_TERMS = 24, 200  # the fewest and the most that there is room for
_MOST_PAIRED = 64
_SMALLEST_CONTEXT = 20  # rows, for sums of its own
_UNKNOWN_ERROR = 1e3  # in SDs of the target
_FOLDS = 10
_DEGREES = {1: 5, 2: 3, 3: 2, 4: 2}  # of the polynomial in so many continuous contexts
_BLOCK = 2**20  # cells that are worked on at a time


class _Sample(NamedTuple):
    """The n rows in use. `y` (n, C) is standardised, and has no part in the context's `basis` (n, b)."""

    x: np.ndarray
    y: np.ndarray
    basis: np.ndarray
    units: np.ndarray
    folds: np.ndarray


class _Terms(NamedTuple):
    """`column` and `power` (m,) as in a Sketch, which are of a feature that was `found`, and which are `paired`."""

    column: np.ndarray
    power: np.ndarray
    found: np.ndarray
    paired: np.ndarray


class _Sums(NamedTuple):
    """The parts of a Sketch that it has for the whole table and for each context."""

    term_means: np.ndarray
    gram: np.ndarray
    meat: np.ndarray
    noise: np.ndarray
    products: np.ndarray
    product_errors: np.ndarray


def sketch_table(dataset: Dataset, summary: Summary) -> Sketch:
    """Sum up the table. What `summary` found decides which features get terms, if there is no room for all."""
    problem, schema = problem_of(dataset), dataset.schema
    hashes = hash_rows(schema.feature_encoders, dataset.x, dataset.y, schema.classes, dataset.pooled)
    rows = _sampled_rows(mixed(hashes.values), dataset.x.shape[1])
    sample, target_mean, target_sd = _sample(dataset, problem, rows, mixed(hashes.values[rows]))
    contexts = _contexts(problem.assignment[rows], len(problem.reference))
    parts = [np.arange(len(rows)), *contexts]

    marginals, slopes = _each_column(sample, sample.x)
    most = int(np.clip(np.sqrt(_MOST_SUMS / len(parts) / (1 + sample.y.shape[1])), *_TERMS))
    subjects = rows if subjects_of(dataset) is None else sample.units
    most = min(most, int(most_terms(len(np.unique(subjects)))))
    terms = _terms(dataset, summary, marginals, np.abs(slopes[0] / slopes[1]).max(0), most)
    cells = [*contexts, np.setdiff1d(parts[0], np.concatenate(contexts))]
    in_contexts, recoded = _merge_rare_values(dataset, sample.x, marginals, terms, cells)
    if len(recoded):
        again, slopes[:, :, recoded] = _each_column(sample, sample.x[:, recoded])
        for name in ("mean", "sd", "kurtosis", "low", "high"):
            getattr(marginals, name)[recoded] = getattr(again, name)

    whole, by_context = _term_values((sample.x[:, terms.column], in_contexts), marginals, terms, cells)
    sizes = np.array([len(np.unique(subjects[cell])) for cell in cells])
    summed = terms_by_context(sizes[:-1], sizes[-1], len(terms.column))
    each_part = _sums(sample, terms, whole, parts[:1])
    each_part += map(partial(_first_terms, terms), _sums(sample, terms, by_context, contexts), summed)
    stacked = _Sums(*(np.array(arrays, np.float32) for arrays in zip(*each_part, strict=True)))
    residuals = _residuals(sample, _less_context(whole[:, terms.found], sample.basis), parts[0])

    centre = np.array([encoder.centre for encoder in schema.feature_encoders])[dataset.feature_of]
    scale = np.array([encoder.scale for encoder in schema.feature_encoders])[dataset.feature_of]
    return Sketch(
        fingerprint=fingerprint(hashes, subjects_of(dataset)),
        rows=np.array([len(part) for part in parts]),
        units=np.array([len(np.unique(sample.units[part])) for part in parts]),
        missing=marginals.missing.astype(np.float32),
        mean=marginals.mean * scale + centre,
        sd=marginals.sd * scale,
        kurtosis=marginals.kurtosis.astype(np.float32),
        top_share=marginals.top_share.astype(np.float32),
        slopes=slopes[0].astype(np.float32),
        slope_errors=slopes[1].astype(np.float32),
        column=terms.column,
        power=terms.power,
        summed=np.append(len(terms.column), summed),
        paired=terms.column[terms.paired],
        target_mean=target_mean,
        target_sd=target_sd,
        loss_covariance=_loss_covariance(sample, residuals),
        **stacked._asdict(),
    )


def _sampled_rows(hashes: np.ndarray, columns: int) -> np.ndarray:
    """The rows with the lowest hashes, so that tables which share rows share them in their samples too."""
    most = int(np.clip(_MOST_CELLS // columns, _FEWEST_SAMPLED, _MOST_ROWS))
    return np.argsort(hashes, kind="stable")[:most]


def _sample(
    dataset: Dataset, problem: Problem, rows: np.ndarray, hashes: np.ndarray
) -> tuple[_Sample, np.ndarray, np.ndarray]:
    """The sample, with the target's mean and its SD beyond the context, both (C,)."""
    encoders = dataset.schema.context_encoders
    continuous = np.repeat([one.kind == "numeric" for one in encoders], [one.width for one in encoders])
    z, continuous = dataset.z[rows], continuous.astype(bool)
    basis = _context_basis(z[:, continuous], np.hstack([z[:, ~continuous], dataset.covariates[rows]]))
    target, mean = _target(problem, rows)
    y = _less_context(target, basis)
    sd = np.sqrt(np.square(y).sum(0) / max(len(y) - basis.shape[1], 1))
    sd[sd <= 1e-7 * np.abs(target).max(0)] = 1
    units = problem.units.of_row[rows]
    folds = units if len(problem.units) < len(dataset.y) else hashes
    sample = _Sample(dataset.x[rows], y / sd, basis, units, folds % _FOLDS)
    return sample, mean, sd


def _target(problem: Problem, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target as amounts (n, C), and their means. One of several columns has only residuals, and no mean."""
    if problem.table.y.ndim > 1:
        return problem.residuals(problem.scored, rows), np.full(problem.outcome.outputs, np.nan)
    target = problem.targets(rows)[:, -problem.outcome.outputs :]
    return target, target.mean(0) + problem.y_offset


def _context_basis(amounts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """An orthonormal basis (n, b) of a polynomial in `amounts` (n, a), and of the columns `others`.

    Its span does not depend on how either is centred or scaled, so it is the same for every table.
    """
    columns = list(others.T)
    for degree in range(1, _DEGREES.get(amounts.shape[1], 1) + 1):
        for factors in combinations_with_replacement(amounts.T.astype(float), degree):
            columns.append(np.prod(factors, axis=0))
    held = np.array(columns, float).reshape(-1, len(amounts))
    held /= np.sqrt(np.square(held).mean(1, keepdims=True)) + 1e-300
    return Response.of(Gaussian(np.zeros((1, len(amounts)))), held=held).start().basis.T


def _less_context(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def _standardised(x: np.ndarray, marginals: Marginals) -> np.ndarray:
    """x (n, p) winsorised and standardised. What is missing stays NaN."""
    return (x.clip(marginals.low, marginals.high) - marginals.mean) / np.where(
        marginals.sd > 0, marginals.sd, 1
    )


def _each_column(sample: _Sample, columns: np.ndarray) -> tuple[Marginals, np.ndarray]:
    """Describe `columns` (n, p), and give (2, C, p) the target's slopes in each alone with their errors."""
    marginals, slopes, dependence = [], [], clusters_of(sample.units)
    step = max(1, _BLOCK // len(columns))
    for start in range(0, columns.shape[1], step):
        x = columns[:, start : start + step]
        marginals.append(marginals_of(x))
        x = _less_context(np.nan_to_num(_standardised(x, marginals[-1])), sample.basis)
        slopes.append(marginal_slopes(x, sample.y, dependence))
    return Marginals(*np.concatenate(marginals, axis=1)), np.concatenate(slopes, axis=2)


def _contexts(assignment: np.ndarray, contexts: int) -> list[np.ndarray]:
    """The places of each context's rows, or none if it is too small."""
    sizes = np.bincount(assignment, minlength=contexts)
    small = (sizes < _SMALLEST_CONTEXT) | (contexts == 1)
    if sizes[small].sum() < _SMALLEST_CONTEXT / 2:
        # Otherwise the whole less the contexts would be the sums of these few rows.
        assignment = np.where(small[assignment], sizes.argmax(), assignment)
    return [np.flatnonzero((assignment == k) & ~small[k]) for k in range(contexts)]


def _terms(
    dataset: Dataset, summary: Summary, marginals: Marginals, evidence: np.ndarray, most: int
) -> _Terms:
    """The found features' terms, and then lines and curves of those with the most `evidence` (p,)."""
    place = {name: j for j, name in enumerate(dataset.features)}
    found = [place[name] for name in summary.found_features]
    curved = {place[name] for name in summary.features_shaped("curve")}
    starts = dataset.starts
    ranked = np.argsort(-np.maximum.reduceat(evidence, starts[:-1]), kind="stable")[:most].tolist()
    lines: list[tuple[int, int]] = []
    bends: list[tuple[int, int]] = []
    for j in dict.fromkeys(found + ranked):
        own = [(column, 1) for column in range(starts[j], starts[j + 1])]
        if 0.02 < marginals.missing[starts[j]] < 0.98:
            own.append((starts[j], BLANK))
        if len(lines) + len(own) > most:
            continue
        lines += own
        if dataset.schema.feature_encoders[j].kind == "numeric":
            (lines if j in curved else bends).extend([(starts[j], 2), (starts[j], 3)])
    spare = max(most - len(lines), 0) // 2 * 2
    column, power = np.array(lines + bends[:spare], int).reshape(-1, 2).T
    is_found = np.isin(dataset.feature_of[column], found) & (np.arange(len(column)) < len(lines))
    is_line = (np.diff(starts)[dataset.feature_of[column]] == 1) & (power == 1)
    return _Terms(column, power, is_found, np.flatnonzero(is_line)[: min(_MOST_PAIRED, most // 3)])


def _merge_rare_values(
    dataset: Dataset, x: np.ndarray, marginals: Marginals, terms: _Terms, cells: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Recode the sample's x (n, p) in place. Gives the terms' columns for the contexts, and those that changed."""
    starts, in_contexts, recoded = dataset.starts, x[:, terms.column], []
    with_terms = set(dataset.feature_of[terms.column].tolist())
    # Any other number is only summed as a line over all rows, which singles out those that lack its commonest value.
    is_rare = (1 - marginals.missing) * (1 - marginals.top_share) * len(x) < FEWEST_ROWS
    for j in with_terms.union(dataset.feature_of[is_rare], np.flatnonzero(np.diff(starts) > 1)):
        own = np.arange(starts[j], starts[j + 1])
        whole, parts = merge_rare_values(x[:, own], cells if j in with_terms else [np.arange(len(x))])
        places = np.flatnonzero(dataset.feature_of[terms.column] == j)
        in_contexts[:, places] = parts[:, terms.column[places] - starts[j]]
        if not np.array_equal(whole, x[:, own], equal_nan=True):
            x[:, own] = whole
            recoded += own.tolist()
    return in_contexts, np.array(recoded, int)


def _term_values(
    columns: tuple[np.ndarray, np.ndarray], marginals: Marginals, terms: _Terms, cells: list[np.ndarray]
) -> np.ndarray:
    """(2, n, m) centred terms for the whole and for the contexts. A missing value counts as the term's mean."""
    values = _standardised(np.array(columns), Marginals(*(array[terms.column] for array in marginals)))
    absent = np.isnan(values)
    values = np.where(absent, 0, values) ** terms.power
    for place in np.flatnonzero(terms.power == BLANK):
        values[:, :, [place]] = merge_rare_values(absent[0][:, [place]].astype(float), cells)
        absent[:, :, place] = False
    values -= values[0].sum(0) / np.maximum((~absent[0]).sum(0), 1)
    values[absent] = 0
    return values


def _residuals(sample: _Sample, found: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Held-out residuals on the terms `found` (n, k), as far as the rows `part` can bear them."""
    most = min(len(part) // 8, len(np.unique(sample.units[part])) // 4)
    x, residuals = np.column_stack([np.ones(len(part)), found[part, :most]]), sample.y[part]
    for fold in np.unique(sample.folds[part]):
        own = sample.folds[part] == fold
        # A ridge of one row keeps a term that only the held-out rows have from being fitted to rounding error.
        residuals[own] -= x[own] @ Ridge(1.0)(x[~own].T, sample.y[part[~own]], None)
    return residuals


def _sums(sample: _Sample, terms: _Terms, values: np.ndarray, parts: list[np.ndarray]) -> list[_Sums]:
    """The sums of the terms' `values` (n, m) over the rows of each of `parts`."""
    m, q, outputs = len(terms.column), len(terms.paired), sample.y.shape[1]
    beyond_context, each = _less_context(values, sample.basis), []
    found = beyond_context[:, terms.found]
    for part in parts:
        meat, products = np.zeros((outputs, m, m)), np.zeros((2, outputs, q, q))
        if not len(part):
            each.append(_Sums(np.zeros(m), np.zeros((m + outputs,) * 2), meat, np.zeros(outputs), *products))
            continue
        both = np.hstack([beyond_context[part], sample.y[part]])
        both -= both.mean(0)
        gram, means, rare = both.T @ both, values[part].mean(0), rare_pairs(values[part])
        dependence, residuals = clusters_of(sample.units[part]), _residuals(sample, found, part)
        noise, paired = np.square(residuals).mean(0), (values[part] - means)[:, terms.paired]
        for output, residual in enumerate(residuals.T):
            scores = dependence.totals(both[:, :m].T * residual)
            meat[output] = np.where(rare, gram[:m, :m] * noise[output], scores @ scores.T)
            products[:, output] = product_slopes(paired, residual, dependence)
        hidden = rare[np.ix_(terms.paired, terms.paired)]
        products[0][:, hidden], products[1][:, hidden] = 0, _UNKNOWN_ERROR
        each.append(_Sums(means, gram, meat, noise, *products))
    return each


def _first_terms(terms: _Terms, own: _Sums, count: int) -> _Sums:
    """The sums without the cross-products of any term after the first `count`."""
    later, squares = slice(count, len(terms.column)), own.gram.diagonal().copy()
    own.gram[later], own.gram[:, later], own.meat[:, later], own.meat[:, :, later] = 0, 0, 0, 0
    np.fill_diagonal(own.gram, squares)
    hidden = np.maximum.outer(terms.paired, terms.paired) >= count
    own.products[:, hidden], own.product_errors[:, hidden] = 0, _UNKNOWN_ERROR
    return own


def _loss_covariance(sample: _Sample, residuals: np.ndarray) -> np.ndarray:
    """(C, 2, 2) the covariance of the mean squared residual and the mean squared target."""
    covariances = []
    for residual, target in zip(residuals.T, sample.y.T, strict=True):
        losses = np.square(np.column_stack([residual, target]))
        totals = clusters_of(sample.units).totals((losses - losses.mean(0)).T) / len(losses)
        covariances.append(totals @ totals.T)
    return np.array(covariances)

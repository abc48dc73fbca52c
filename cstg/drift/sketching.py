"""Sketch a table, so that its run can be compared with any other when both tables are gone."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cstg.data import Dataset
from cstg.data.fingerprints import row_fingerprints
from cstg.drift import sums
from cstg.drift.sketch import BLANK, Sketch
from cstg.results.summary import Summary
from cstg.selection.problem import Problem, problem_of
from cstg.selection.slopes import partial_slopes

_MOST_ROWS, _MOST_CELLS, _FEWEST_SAMPLED = 50_000, 5_000_000, 2000
_MOST_SUMS = 400_000  # in the matrices of all contexts together
_TERMS = 24, 200  # the fewest and the most that there is room for
_MOST_PAIRED = 64
_FEWEST_ROWS = 20  # of a context with sums of its own
_FOLDS = 10
_BLOCK = 2**20  # cells that are worked on at a time


class _Sample(NamedTuple):
    """The n rows in use. `y` (n, C) is standardised, and has no part in the context's `basis` (n, b)."""

    x: np.ndarray
    y: np.ndarray
    basis: np.ndarray
    units: np.ndarray
    folds: np.ndarray


class _Terms(NamedTuple):
    """`column` and `power` (m,) as in a Sketch, `values` (n, m), and which are of a feature that was `found`."""

    column: np.ndarray
    power: np.ndarray
    values: np.ndarray
    found: np.ndarray


class _Sums(NamedTuple):
    """The parts of a Sketch that it has for the whole table and for each context."""

    gram: np.ndarray
    meat: np.ndarray
    noise: np.ndarray
    products: np.ndarray
    product_errors: np.ndarray


def sketch_table(dataset: Dataset, summary: Summary) -> Sketch:
    """Sum up the table. What `summary` found decides which features get terms, if there is no room for all."""
    problem = problem_of(dataset)
    fingerprints = row_fingerprints(dataset.schema, dataset.x, dataset.y)
    rows = _sampled_rows(fingerprints, dataset.x.shape[1])
    sample, target_mean, target_spread = _sample(dataset, problem, rows, fingerprints[rows])
    profile, slopes, slope_errors = _each_column(sample)

    parts = _parts(problem.assignment[rows], len(problem.reference))
    matrices = len(parts) * (1 + sample.y.shape[1])
    room = int(np.clip(np.sqrt(_MOST_SUMS / matrices), *_TERMS))
    terms = _terms(dataset, summary, sample, profile, np.abs(slopes / slope_errors).max(0), room)
    single = np.bincount(dataset.feature_of)[dataset.feature_of[terms.column]] == 1
    paired = np.flatnonzero(single & (terms.power == 1))[: min(_MOST_PAIRED, room // 3)]
    beyond_context = terms._replace(values=_less_context(terms.values, sample.basis))
    each_part = [_sums(sample, beyond_context, terms.values[:, paired], part) for part in parts]
    stacked = _Sums(*(np.array(arrays, np.float32) for arrays in zip(*each_part, strict=True)))

    encoders = dataset.schema.feature_encoders
    centre = np.array([encoder.centre for encoder in encoders])[dataset.feature_of]
    scale = np.array([encoder.scale for encoder in encoders])[dataset.feature_of]
    return Sketch(
        fingerprints=fingerprints[rows],
        context_of=problem.assignment[rows].astype(np.uint16),
        rows=np.array([len(part) for part in parts]),
        units=np.array([len(np.unique(sample.units[part])) for part in parts]),
        missing=profile.missing.astype(np.float32),
        mean=profile.mean * scale + centre,
        spread=profile.spread * scale,
        kurtosis=profile.kurtosis.astype(np.float32),
        top_share=profile.top_share.astype(np.float32),
        slopes=slopes.astype(np.float32),
        slope_errors=slope_errors.astype(np.float32),
        column=terms.column,
        power=terms.power,
        paired=terms.column[paired],
        target_mean=target_mean,
        target_spread=target_spread,
        loss_covariance=_loss_covariance(sample, _residuals(sample, beyond_context, parts[0])),
        **stacked._asdict(),
    )


def _sampled_rows(fingerprints: np.ndarray, columns: int) -> np.ndarray:
    """The rows with the lowest hashes, so that tables which share rows share them in their samples too."""
    most = int(np.clip(_MOST_CELLS // columns, _FEWEST_SAMPLED, _MOST_ROWS))
    return np.argsort(fingerprints, kind="stable")[:most]


def _sample(
    dataset: Dataset, problem: Problem, rows: np.ndarray, fingerprints: np.ndarray
) -> tuple[_Sample, np.ndarray, np.ndarray]:
    """The sample, with the target's mean and its spread beyond the context, both (C,)."""
    encoders = dataset.schema.context_encoders
    continuous = np.repeat([one.kind == "numeric" for one in encoders], [one.width for one in encoders])
    z, continuous = dataset.z[rows], continuous.astype(bool)
    basis = sums.context_basis(z[:, continuous], np.hstack([z[:, ~continuous], dataset.covariates[rows]]))
    target, mean = _target(problem, rows)
    y = _less_context(target, basis)
    spread = np.sqrt(np.square(y).sum(0) / max(len(y) - basis.shape[1], 1))
    spread[spread <= 1e-7 * np.abs(target).max(0)] = 1
    units = problem.units.of_row[rows]
    folds = units if len(problem.units) < len(dataset.y) else fingerprints
    sample = _Sample(dataset.x[rows], y / spread, basis, units, folds % _FOLDS)
    return sample, mean, spread


def _target(problem: Problem, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target as amounts (n, C), and their means. One of several columns has only residuals, and no mean."""
    if problem.table.y.ndim > 1:
        return problem.residuals(problem.scored, rows), np.full(problem.outcome.outputs, np.nan)
    target = problem.targets(rows)[:, -problem.outcome.outputs :]
    return target, target.mean(0) + problem.y_offset


def _less_context(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def _standardised(x: np.ndarray, profile: sums.Marginals) -> np.ndarray:
    """x (n, p) pulled in and standardised. What is missing stays NaN."""
    return (x.clip(profile.low, profile.high) - profile.mean) / np.where(
        profile.spread > 0, profile.spread, 1
    )


def _each_column(sample: _Sample) -> tuple[sums.Marginals, np.ndarray, np.ndarray]:
    """The columns' profile, and the target's slopes (C, p) in each alone with their errors."""
    profiles, slopes = [], []
    step = max(1, _BLOCK // len(sample.x))
    for start in range(0, sample.x.shape[1], step):
        x = sample.x[:, start : start + step]
        profiles.append(sums.profile(x))
        x = _less_context(np.nan_to_num(_standardised(x, profiles[-1])), sample.basis)
        x[:, np.square(x).mean(0) < 1e-8] = 0  # the context says all that these columns do
        slopes.append(partial_slopes(x, sample.y, sample.units, np.arange(x.shape[1]), np.zeros(0, int)))
    values, errors = np.concatenate(slopes, axis=2)
    return sums.Marginals(*np.concatenate(profiles, axis=1)), values, np.maximum(errors, 1e-6)


def _parts(assignment: np.ndarray, contexts: int) -> list[np.ndarray]:
    """The places of all rows, and then of those of each context that is large enough."""
    sizes = np.bincount(assignment, minlength=contexts)
    small = (sizes < _FEWEST_ROWS) | (contexts == 1)
    if sizes[small].sum() < _FEWEST_ROWS / 2:
        # Otherwise the whole less the contexts would be the sums of these few rows.
        assignment = np.where(small[assignment], sizes.argmax(), assignment)
    own = [np.flatnonzero((assignment == k) & ~small[k]) for k in range(contexts)]
    return [np.arange(len(assignment)), *own]


def _terms(
    dataset: Dataset,
    summary: Summary,
    sample: _Sample,
    profile: sums.Marginals,
    evidence: np.ndarray,
    room: int,
) -> _Terms:
    """The found features' terms, and then lines and curves of those with the most `evidence` (p,)."""
    place = {name: j for j, name in enumerate(dataset.features)}
    found = [place[name] for name in summary.found_features]
    curved = {place[name] for name in summary.features_shaped("curve")}
    starts = dataset.starts
    ranked = np.argsort(-np.maximum.reduceat(evidence, starts[:-1]), kind="stable")[:room].tolist()
    lines: list[tuple[int, int]] = []
    bends: list[tuple[int, int]] = []
    for j in dict.fromkeys(found + ranked):
        own = [(column, 1) for column in range(starts[j], starts[j + 1])]
        if 0.02 < profile.missing[starts[j]] < 0.98:
            own.append((starts[j], BLANK))
        if len(lines) + len(own) > room:
            continue
        lines += own
        if dataset.schema.feature_encoders[j].kind == "numeric":
            (lines if j in curved else bends).extend([(starts[j], 2), (starts[j], 3)])
    spare = max(room - len(lines), 0) // 2 * 2
    column, power = np.array(lines + bends[:spare], int).reshape(-1, 2).T
    is_found = np.isin(dataset.feature_of[column], found) & (np.arange(len(column)) < len(lines))
    return _Terms(column, power, _term_values(sample.x, profile, column, power), is_found)


def _term_values(
    x: np.ndarray, profile: sums.Marginals, column: np.ndarray, power: Collection[int]
) -> np.ndarray:
    """(n, m) centred terms. A missing value counts as the term's mean."""
    values = _standardised(x[:, column], sums.Marginals(*(array[column] for array in profile)))
    absent = np.isnan(values)
    values[absent] = 0
    for place, exponent in enumerate(power):
        if exponent == BLANK:
            values[:, place], absent[:, place] = absent[:, place], False
        elif exponent > 1:
            values[:, place] *= values[:, place] ** (exponent - 1)
    values -= values.sum(0) / np.maximum((~absent).sum(0), 1)
    values[absent] = 0
    return values


def _residuals(sample: _Sample, terms: _Terms, part: np.ndarray) -> np.ndarray:
    """Held-out residuals on the found features, as far as the rows `part` can bear them."""
    most = min(len(part) // 8, len(np.unique(sample.units[part])) // 4)
    used = np.flatnonzero(terms.found)[:most]
    return sums.held_out_residuals(terms.values[np.ix_(part, used)], sample.y[part], sample.folds[part])


def _sums(sample: _Sample, terms: _Terms, paired: np.ndarray, part: np.ndarray) -> _Sums:
    """The sums over the rows `part`. `paired` (n, q) has the columns whose products are tried."""
    m, q, outputs = len(terms.column), paired.shape[1], sample.y.shape[1]
    meat, products = np.zeros((outputs, m, m)), np.zeros((2, outputs, q, q))
    if not len(part):
        return _Sums(np.zeros((m + outputs, m + outputs)), meat, np.zeros(outputs), *products)
    both = np.hstack([terms.values[part], sample.y[part]])
    both -= both.mean(0)
    units, residuals = sample.units[part], _residuals(sample, terms, part)
    paired = paired[part] - paired[part].mean(0)
    for output, residual in enumerate(residuals.T):
        scores = sums.unit_totals(both[:, :m] * residual[:, None], units)
        meat[output] = scores.T @ scores
        products[:, output] = sums.product_slopes(paired, residual, units)
    return _Sums(both.T @ both, meat, np.square(residuals).mean(0), *products)


def _loss_covariance(sample: _Sample, residuals: np.ndarray) -> np.ndarray:
    """(C, 2, 2) the covariance of the mean squared residual and the mean squared target."""
    covariances = []
    for residual, target in zip(residuals.T, sample.y.T, strict=True):
        losses = np.square(np.column_stack([residual, target]))
        totals = sums.unit_totals(losses - losses.mean(0), sample.units) / len(losses)
        covariances.append(totals.T @ totals)
    return np.array(covariances)

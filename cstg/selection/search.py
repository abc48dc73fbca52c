"""How likely each column is to matter given the others: a stochastic search over sparse models of the target.

The chain starts on the columns themselves. Between stretches of it, curves, products and terms within contexts are
proposed from what its model leaves unexplained, and the target is linearised again around that model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cstg.model import gibbs
from cstg.selection.posterior import Posterior
from cstg.selection.terms import CURVE, KINDS, LINE, LOCAL, PRODUCT, RANK, Dictionary, Terms, local_evidence

_BURN_IN = 4  # sweeps at the start of each stretch
_SWEEPS, _WIDE_SWEEPS, _LAST_SWEEPS = 8, 60, 60
_MOST_ROUNDS = 3
_NEWS = 0.8  # a column's gain in probability, as one kind of term, that calls for another round
_AMPLE_ROWS = 5  # to a column; with fewer, chance can hide a term for a round, so all rounds are taken
_CARRIED, _CARRIED_LOCAL = 224, 32  # columns of a wide table that go on from the first stretch to the rounds
_PROPOSED, _RIVALS = 16, 8  # new terms of each kind in a round, and rivals for each such term in the model
_PRIOR_COUNTS = np.array([2, 0.5, 1, 0.5, 0.5])  # of each kind, to which the model's own terms are added
_MOST_OUTPUTS = 12  # contrasts between classes; the sampler's weights would underflow with many more
_NEGLIGIBLE = 1e-3  # an inclusion probability


@dataclass(frozen=True)
class SearchTable:
    """What the search sees of one resample."""

    x: np.ndarray  # (columns, rows) float32, standardised
    prior: np.ndarray  # (columns,) each column's share of the prior
    regions: np.ndarray  # (regions, rows) float32, as from `context_regions`
    context: np.ndarray  # (k, rows) what is in every model
    units: np.ndarray  # (rows,) rows with one number are not independent
    row_weight: float  # how many rows of evidence each stands for
    # Outcome.working_response, for these rows of the target
    working_response: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def search(table: SearchTable, rng: np.random.Generator) -> Posterior | None:
    """Sample sparse models of the target.

    Parameters
    ----------
    table : SearchTable
    rng : numpy.random.Generator

    Returns
    -------
    Posterior or None
        None if the context leaves nothing to explain.
    """
    chain = _Chain(table, rng)
    if not chain.run(table.prior, _SWEEPS):
        return None
    promising = np.full(len(table.x), len(table.x) <= _CARRIED + _CARRIED_LOCAL)
    if not promising.all():
        chain.run(table.prior, _WIDE_SWEEPS)
        local = local_evidence(table.x, table.regions, chain.residual)
        promising[_top(chain.inclusion, _CARRIED)] = promising[_top(local, _CARRIED_LOCAL)] = True
    carried = chain.keep(promising)
    chain.terms = chain.terms._replace(column=np.arange(len(carried)))
    dictionary = Dictionary(table.x[carried], table.prior[carried], table.regions)
    columns, rows = table.x.shape
    for _ in range(_MOST_ROUNDS):
        counts = _PRIOR_COUNTS * dictionary.has + np.bincount(chain.terms.kind, chain.inclusion, len(KINDS))
        proposed = _proposals(chain, dictionary)
        before = chain.by_kind_and_column()
        chain.drop_negligible()
        chain.terms = dictionary.extended(chain.terms, proposed)
        if not chain.run(dictionary.prior(chain.terms, counts / counts.sum()), _SWEEPS):
            return None
        if rows >= _AMPLE_ROWS * columns and (chain.by_kind_and_column() - before)[RANK:].max() < _NEWS:
            break
    chain.regression = chain.regression.of_terms(chain.drop_negligible())
    chain.sample(_LAST_SWEEPS)
    terms = chain.terms
    partners = np.where(terms.kind == PRODUCT, terms.partner, terms.column)
    log_prior = np.log(chain.regression.prior)
    return Posterior(
        kind=terms.kind,
        columns=carried[np.array([terms.column, partners])],
        inclusion=chain.inclusion,
        log_odds=log_prior[terms.column] - log_prior,  # the lines come first, in the order of their columns
        regression=chain.regression,
        width=len(table.x),
    )


def _proposals(chain: "_Chain", dictionary: Dictionary) -> list[np.ndarray]:
    """The keys of terms that might join the model, and of rivals that might explain the part of one that is in it."""
    dictionary.set_noise(chain.residual)
    proposed = [dictionary.normal_scores]
    kinds = chain.terms.kind[chain.model]
    for kind in (LOCAL, CURVE, PRODUCT):
        residuals = np.concatenate([chain.residual[None], chain.residual + chain.parts[kinds == kind]])
        proposed.append(dictionary.propose(kind, residuals, [_PROPOSED] + [_RIVALS] * (len(residuals) - 1)))
    return proposed


class _Chain:
    """The sampler's state, and what its last stretch found."""

    regression: gibbs.Regression
    inclusion: np.ndarray  # (terms,)
    parts: np.ndarray  # (terms in the model, outputs, rows) what each explains
    residual: np.ndarray  # (outputs, rows); like the parts, it is multiplied by the weights

    def __init__(self, table: SearchTable, rng: np.random.Generator) -> None:
        self.table, self.rng = table, rng
        self.terms = Terms.lines(table.x)
        self.held = np.full(gibbs.SLOTS, gibbs.EMPTY, np.int32)
        self.context = _orthonormal(table.context)
        self.is_grouped = np.bincount(table.units).max() > 1

    @property
    def model(self) -> np.ndarray:
        return np.bincount(self.held[self.held != gibbs.EMPTY]).nonzero()[0]

    def by_kind_and_column(self) -> np.ndarray:
        """(kinds, columns) the summed inclusion probabilities."""
        width = len(self.table.x)
        places = self.terms.kind * width + self.terms.column
        return np.bincount(places, self.inclusion, len(KINDS) * width).reshape(-1, width)

    def drop_negligible(self) -> np.ndarray:
        """Keep the lines, and those other terms that the last stretch had some use for."""
        return self.keep((self.terms.kind == LINE) | (self.inclusion > _NEGLIGIBLE))

    def keep(self, wanted: np.ndarray) -> np.ndarray:
        """Drop all terms but the `wanted` and the model's, and return the former places of the rest."""
        wanted[self.model] = True
        places = wanted.nonzero()[0]
        filled = self.held != gibbs.EMPTY
        self.held[filled] = np.searchsorted(places, self.held[filled])
        self.terms, self.inclusion = self.terms.take(places), self.inclusion[places]
        return places

    def run(self, prior: np.ndarray, sweeps: int) -> bool:
        """Take one stretch of sweeps. False means that the context leaves nothing to explain."""
        in_model = _unit_length(_without(self.terms.values[self.model], self.context))
        response, weights = self.table.working_response(self.context, in_model)
        root = np.sqrt(weights, dtype=np.float32)
        context, values = self.context, self.terms.values
        if np.any(root != 1):
            context, values = _orthonormal(context * root), values * root
        y = _orthonormal(_without(response * root, context), floor=1e-10 * np.square(response).sum())
        freedom = len(root) - len(context)
        if freedom < 2 or not len(y):
            return False
        y = _with_equal_noise(y[:_MOST_OUTPUTS], in_model)
        values = _unit_length(_without(values, context))
        rows = float(freedom)
        if self.is_grouped:
            rows /= _design_effect(values, self.residual if len(in_model) else y, self.table.units)
        total = float(np.square(y).sum())
        self.regression = gibbs.Regression(values @ values.T, y @ values.T, total, max(rows, 1), prior)
        self.sample(sweeps, _BURN_IN)

        model = self.model
        gram = self.regression.gram[model[:, None], model] + 0.005 * np.eye(len(model), dtype=np.float32)
        coefficients = np.linalg.solve(gram, self.regression.moments[:, model].T)
        self.parts = coefficients[:, :, None] * (values[model] * root)[:, None]
        self.residual = y * root - self.parts.sum(0)
        return True

    def sample(self, sweeps: int, burn_in: int = 0) -> None:
        """Go on with the last stretch's regression, and count only these `sweeps`."""
        regression = self.regression._replace(rows=self.table.row_weight * self.regression.rows)
        self.inclusion = gibbs.sample(regression, self.held, sweeps, self.rng, burn_in)


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:count]


def _without(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What is left of each row of `values` once the orthonormal rows of `basis` are projected out."""
    explained = (values @ basis.T) @ basis
    return np.subtract(values, explained, out=explained)


def _unit_length(values: np.ndarray) -> np.ndarray:
    """Scale the rows in place. Those of which only rounding errors are left become 0."""
    length = np.sqrt(np.vecdot(values, values))
    values *= ((length > 1e-2) / (length + 1e-9))[:, None]
    return values


def _orthonormal(vectors: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Orthonormal float32 rows that span those of `vectors`, strongest first, for sums of squares above `floor`."""
    vectors = vectors.astype(float)
    if len(vectors) == 1:
        squares = np.vecdot(vectors, vectors)
        return (vectors[squares > floor] / np.sqrt(squares)).astype(np.float32)
    strength, directions = np.linalg.eigh(vectors @ vectors.T)
    real = np.flatnonzero(strength > max(1e-9 * strength[-1], floor))[::-1]
    return ((directions[:, real] / np.sqrt(strength[real])).T @ vectors).astype(np.float32)


def _with_equal_noise(y: np.ndarray, in_model: np.ndarray) -> np.ndarray:
    """Mix the orthonormal outputs so that the model leaves about as much of each: the sampler has one variance."""
    if len(y) == 1 or not len(in_model):
        return y
    residual = _without(y, _orthonormal(in_model))
    noise, directions = np.linalg.eigh(residual @ residual.T)
    return (directions / np.sqrt(noise.clip(0.1))).T @ y


def _design_effect(values: np.ndarray, residual: np.ndarray, units: np.ndarray) -> float:
    """How many dependent rows are worth one: the terms' upper quartile of cluster-robust over plain variance."""
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    scores = (values[:: 1 + len(values) // 128] * residual[0])[:, order]
    clustered = np.square(np.add.reduceat(scores, starts, axis=1)).sum(1)
    return max(float(np.quantile(clustered / (np.square(scores).sum(1) + 1e-30), 0.75)), 1.0)

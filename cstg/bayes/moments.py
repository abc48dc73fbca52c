"""All that the sampler needs of the rows: the cross-products of some terms, and of the response."""

from dataclasses import dataclass

import numpy as np

from cstg.arrays import beside, fetched
from cstg.bayes.terms import Dictionary
from cstg.glm.solver import LEAST_VARIANCE, Whitened


@dataclass(frozen=True, eq=False)
class Moments:
    """A regression on T terms of at most unit length. The arrays end with one more term, which is all zero.

    gram: (T + 1, T + 1). products: (T + 1,) with the response, whose squared length is `total`.
    `df` is the residual degrees of freedom before any term, and None if the noise has variance 1.
    """

    gram: np.ndarray
    products: np.ndarray
    total: float
    df: float | None

    def repeated(self, times: float) -> "Moments":
        """As if each row were there so many `times`."""
        df = None if self.df is None else times * self.df
        return Moments(self.gram, self.products * np.sqrt(times), self.total * times, df)

    @property
    def least_unexplained(self) -> float:
        return LEAST_VARIANCE * (self.total + 1)

    def unexplained(self, coefficients: np.ndarray, products: np.ndarray) -> np.ndarray:
        """(B,) the residual sums of squares of models with these coefficients and products, both (B, S)."""
        return np.maximum(self.total - np.vecdot(coefficients, products), 0) + self.least_unexplained

    def log_likelihood(self, coefficients: np.ndarray, products: np.ndarray) -> np.ndarray:
        """(B,) of the same models, up to a constant."""
        unexplained = self.unexplained(coefficients, products)
        return -unexplained / 2 if self.df is None else -self.df / 2 * np.log(unexplained)


def moments_of(dictionary: Dictionary, problem: Whitened, terms: np.ndarray) -> tuple[Moments, np.ndarray]:
    """The regression on the whitened `terms`, and what scaled each of them (T,).

    The baseline is taken out of the cross-products, which is cheaper than taking it out of the terms.
    """
    weighted = problem.weighted(dictionary.values(terms), terms["output"].astype(int))
    whole = fetched(weighted @ weighted.T)
    products = fetched(beside(np.vstack([problem.response, problem.basis]), weighted) @ weighted.T)
    beyond = whole - products[1:].T.copy() @ products[1:]  # the copy avoids a slower, symmetric product
    # An effect of the usual size gives less evidence if it is confined to some of the rows.
    reach = dictionary.profiles.reach[terms["profile"]]
    multipliers = to_unit_length(beyond.diagonal(), whole.diagonal()) * reach
    gram = np.zeros((len(terms) + 1, len(terms) + 1))
    beyond *= multipliers
    np.multiply(beyond, multipliers[:, None], out=gram[:-1, :-1])
    total = float(problem.response @ problem.response)
    return Moments(gram, np.append(products[0] * multipliers, 0.0), total, problem.noise_df), multipliers


def to_unit_length(beyond: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The multipliers of terms with these sums of squares beyond the baseline and in all; 0 for one that it holds."""
    return (beyond > 1e-8 * whole + 1e-12) / np.sqrt(np.maximum(beyond, 1e-300))

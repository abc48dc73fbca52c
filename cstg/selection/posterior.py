"""What a search has learned about each column: how likely it is to matter, and how strongly."""

from dataclasses import dataclass

import numpy as np

from cstg.model.gibbs import Regression

_MOST_TERMS = 64  # that backward elimination begins with
_LEAST_INCLUSION = 0.01  # of such a term


@dataclass(frozen=True)
class Posterior:
    """The terms of the search's last stretch, and how often its models held each."""

    kind: np.ndarray  # (terms,)
    columns: (
        np.ndarray
    )  # (2, terms) the column of each term, and a product's other one or else the same again
    inclusion: np.ndarray  # (terms,)
    log_odds: np.ndarray  # (terms,) the prior log odds of the column's line against the term
    regression: Regression
    width: int  # the number of columns

    def by_column(self, counted: np.ndarray | bool = True) -> np.ndarray:
        """(columns,) the mean number of the `counted` terms that use each column: in effect, a probability."""
        first, second = self.columns
        inclusion = self.inclusion * counted
        as_partner = np.bincount(second, inclusion * (first != second), self.width)
        return np.bincount(first, inclusion, self.width) + as_partner

    def t_statistics(self, among: np.ndarray) -> np.ndarray:
        """The t statistic up to which each column survives backward elimination.

        Parameters
        ----------
        among : ndarray of shape (columns,), bool
            The columns whose likeliest terms make up the model to begin with.

        Returns
        -------
        ndarray of shape (columns,)
            A curve or a product counts for less than a line, since there are more of them to be lucky.
        """
        gram, moments, total, rows, _ = self.regression
        inclusion = self.inclusion * among[self.columns].any(0)
        model = np.argsort(-inclusion, kind="stable")[: min(_MOST_TERMS, int(rows) // 2 + 1)]
        model = model[inclusion[model] > _LEAST_INCLUSION]
        luck = 2 * self.log_odds[model].clip(0) + len(moments) - 1
        moments = moments[:, model]
        inverse = np.linalg.inv(gram[np.ix_(model, model)] + 1e-3 * np.eye(len(model)))
        unexplained = max(total - np.sum(moments @ inverse * moments), 1e-4 * total)
        noise = unexplained / (max(rows - len(model), 1) * len(moments))

        statistics, survived, left = np.zeros(self.width), 0.0, np.arange(len(model))
        while len(left):
            gains = np.square(moments @ inverse[:, left]).sum(0) / inverse[left, left]
            chi_squares = gains / noise - luck[left]
            weakest = left[np.argmin(chi_squares)]
            survived = max(survived, chi_squares.min())
            statistics[self.columns[:, model[weakest]]] = np.sqrt(survived)
            inverse -= np.outer(inverse[weakest], inverse[weakest] / inverse[weakest, weakest])
            left = left[left != weakest]
        return statistics

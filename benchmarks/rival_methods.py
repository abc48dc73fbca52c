"""The selectors that `rivals.py` compares. Each takes standardised columns, and returns those that it lists."""

import numpy as np
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV, lars_path
from sklearn.model_selection import GridSearchCV, KFold

FDR = 0.1


def lasso_model(x, y, seed):
    """Two classes are 0 and 1 to it, as they are to the knockoffs."""
    folds = KFold(5, shuffle=True, random_state=seed)
    return LassoCV(alphas=40, eps=1e-2 if x.shape[1] > len(x) else 1e-4, cv=folds, max_iter=5000).fit(x, y)


def lasso(x, y, seed):
    return np.flatnonzero(lasso_model(x, y, seed).coef_)


def stability_selection(x, y, seed, cutoff=0.6):
    """Meinshausen and Bühlmann (2010): 100 halves, and as many features in each as keep one false one expected."""
    rng, counts = np.random.default_rng(seed), np.zeros(x.shape[1])
    each = round(np.sqrt((2 * cutoff - 1) * x.shape[1]))
    for _ in range(100):
        rows = rng.permutation(len(x))[: len(x) // 2]
        half, target = x[rows] - x[rows].mean(0), y[rows] - y[rows].mean()
        counts[lars_path(half, target / target.std(), max_iter=each)[1]] += 1
    return np.flatnonzero(counts >= 100 * cutoff)


def ipss(x, y, seed):
    from ipss import ipss

    np.random.seed(seed)
    return [column for column, q in ipss(x, y, selector="l1")["q_values"].items() if q <= FDR]


def knockoffs(x, y, seed):
    from hidimstat import ModelXKnockoff

    chosen = ModelXKnockoff(LassoCV(max_iter=5000), random_state=seed)
    chosen.fit_importance(x, y)
    return np.flatnonzero(chosen.fdr_selection(FDR))


def refitted(x, y, new):
    """The predictions of a cross-validated ridge regression, for a selector that has no model of its own."""
    if not x.shape[1]:
        return np.full(len(new), y.mean())
    if len(np.unique(y)) > 2:
        return RidgeCV(np.geomspace(1e-4, 1e3, 15)).fit(x, y).predict(new)
    search = GridSearchCV(LogisticRegression(), {"C": np.geomspace(0.01, 100, 5)}, scoring="neg_log_loss")
    return search.fit(x, y).predict_proba(new)[:, 1]


RIVALS = {"lasso": lasso, "stability selection": stability_selection, "ipss": ipss, "knockoffs": knockoffs}

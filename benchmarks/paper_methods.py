"""The methods that the paper compares. Each takes a Split, and sees its test rows only to be scored."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import paper_training
import torch
from paper_networks import AFS, CEN, INVASE, ContextualLasso, Task
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold, GroupShuffleSplit
from sklearn.neural_network import MLPClassifier, MLPRegressor

import cstg
from cstg.selection.candidates import most_steps


class Outcome(NamedTuple):
    score: float
    features: float | None
    model: Any = None
    choice: Any = None  # what tuning chose, where it is held for the resamples


def _score(split, prediction):
    return (accuracy_score if split.classify else r2_score)(split.test["y"], prediction)


def _columns(split, with_context):
    return [name for name in split.train if name != "y" and (with_context or name not in split.context)]


def _design(split, with_context):
    """Standardised training and test matrices, and the feature of each of their columns."""
    both = pd.concat([split.train, split.test], ignore_index=True)[_columns(split, with_context)]
    levelled = [
        name
        for name in both
        if not pd.api.types.is_numeric_dtype(both[name])
        or name in split.context
        and both[name].nunique() <= 8
    ]
    both = pd.get_dummies(both, columns=levelled, prefix_sep="\0")
    x = both.to_numpy(np.float32, copy=True)
    train = x[: len(split.train)]
    centre, spread = np.nanmean(train, 0), np.nanstd(train, 0, ddof=1)
    x -= centre
    x /= np.where(spread > 0, spread, 1)
    x[np.isnan(x)] = 0
    x.clip(-8, 8, out=x)
    return x[: len(train)], x[len(train) :], np.array([name.partition("\0")[0] for name in both])


def sparse_linear(x, y, classify, seed, groups=None):
    folds = 5 if groups is None else list(GroupKFold(3).split(x, y, groups))
    if not classify:
        return LassoCV(cv=folds).fit(x, y)
    strengths = np.geomspace(0.003, 3, 10 if x.size < 10**6 else 4)
    return LogisticRegressionCV(
        Cs=strengths, l1_ratios=[1], cv=folds, solver="liblinear", scoring="neg_log_loss",
        tol=1e-3, random_state=seed, use_legacy_attributes=False,
    ).fit(x, y)  # fmt: skip


def lasso(split, with_context):
    x, test, feature_of = _design(split, with_context)
    rows = np.random.default_rng(split.seed).permutation(len(x))[: 12_000 if split.classify else None]
    groups = None if split.groups is None else split.groups[rows]
    model = sparse_linear(x[rows], split.train["y"].to_numpy()[rows], split.classify, split.seed, groups)
    return Outcome(_score(split, model.predict(test)), len(set(feature_of[model.coef_.ravel() != 0])))


def network(split, with_context):
    x, test, _ = _design(split, with_context)
    y, large = split.train["y"].to_numpy(), x.size > 10**7
    centre, spread = (0, 1) if split.classify else (y.mean(), y.std())
    model = (MLPClassifier if split.classify else MLPRegressor)(
        hidden_layer_sizes=split.settings.get("hidden", [64, 32]),
        learning_rate_init=0.001 if large else 0.005,
        batch_size=128 if large else 64,
        max_iter=12 if large else 200,
        early_stopping=True,
        random_state=split.seed,
    ).fit(x, y if split.classify else (y - centre) / spread)
    return Outcome(_score(split, model.predict(test) * spread + centre), None)


def baseline_task(split):
    """The training rows as a Task, and the test rows' x and z."""
    x, test, names = _design(split, True)
    is_context = np.isin(names, split.context)
    feature_of = pd.factorize(names[~is_context])[0]
    y = split.train["y"].to_numpy(np.float32)
    y = y if split.classify else (y - y.mean()) / y.std()
    arrays = x[:, ~is_context], x[:, is_context], y, feature_of, test[:, ~is_context], test[:, is_context]
    *training, test_x, test_z = (torch.tensor(np.ascontiguousarray(array)) for array in arrays)
    steps = split.settings.get("steps") or most_steps(len(x))
    task = Task(
        *training,
        split.classify,
        steps,
        tuple(split.settings.get("hidden", Task.hidden)),
    )
    return task, (test_x, test_z)


def baseline(split, kind):
    """One of paper_networks.py."""
    task, test = baseline_task(split)
    choice = paper_training.tune(kind, task, split.groups, split.seed)
    output, selected = paper_training.fit(kind, task, choice, split.seed)(*test)
    y = split.train["y"]
    prediction = output.numpy() > 0 if split.classify else y.mean() + y.std(ddof=0) * output.numpy()
    return Outcome(_score(split, prediction), selected.sum().item() / len(selected), choice=choice)


def _validated_penalty(split, model, X):
    """The penalty with the best score on held-out training groups."""
    y = split.train["y"]
    fit, check = next(GroupShuffleSplit(1, test_size=1 / 7, random_state=0).split(X, groups=split.groups))

    def score(penalty):
        return (
            model.set_params(penalty=penalty)
            .fit(X.iloc[fit], y.iloc[fit])
            .score(X.iloc[check], y.iloc[check])
        )

    return max(sorted(split.penalties, reverse=True), key=score)


def gated(split, contextual, with_context=True, **settings):
    """c-STG if `contextual`; otherwise STG, for which the context is just more features, or absent."""
    kind = cstg.CSTGClassifier if split.classify else cstg.CSTGRegressor
    model = kind(split.context if contextual else None, random_state=split.seed, threads=1)
    model.set_params(**split.settings | settings)
    X, test = (part[_columns(split, with_context)] for part in (split.train, split.test))
    if split.penalties:
        model.set_params(penalty=_validated_penalty(split, model, X))
    model.fit(X, split.train["y"], split.groups)
    features = (model.gates(test) > 0.5).sum(axis=1).mean()
    return Outcome(_score(split, model.predict(test)), features, model, model.penalty_)


_NO_SHORTLIST = {"screen": 10**6}
_AS_PUBLISHED = _NO_SHORTLIST | {"contextual": True, "context_intercept": False, "refit": 0, "pooled": False}
BASELINES = {"CEN": CEN, "contextual lasso": ContextualLasso, "INVASE": INVASE, "AFS": AFS}
DEFAULT = "weighted c-STG"
METHODS = {
    "lasso": partial(lasso, with_context=False),
    "lasso with context": partial(lasso, with_context=True),
    "network": partial(network, with_context=False),
    "network with context": partial(network, with_context=True),
    "STG": partial(gated, contextual=False, with_context=False, **_NO_SHORTLIST),
    "STG with context": partial(gated, contextual=False, **_NO_SHORTLIST),
    **{name: partial(baseline, kind=kind) for name, kind in BASELINES.items()},
    "c-STG as published": partial(gated, weighted=False, **_AS_PUBLISHED),
    "weighted c-STG as published": partial(gated, **_AS_PUBLISHED),
    "c-STG": partial(gated, contextual=True, weighted=False),
    DEFAULT: partial(gated, contextual=True),
}

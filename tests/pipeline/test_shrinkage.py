"""Estimators on many weak effects, which act in one context and in columns that are mostly 0."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cstg
from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.selection.problem import problem_of
from cstg.selection.shrinkage import has_weak_effects

WINDOWS, NEURONS, TUNED = 5, 120, 40


def recording(seed, trials, effect, correlated=False):
    """Counts whose rates differ by window. In window 1, the first TUNED neurons follow the trial's class."""
    rates = np.exp(np.random.default_rng(0).normal(-1.7, 0.8, (WINDOWS, NEURONS)))
    effects = np.zeros_like(rates)
    effects[1, :TUNED] = effect * (-1) ** np.arange(TUNED) / np.sqrt(rates[1, :TUNED].clip(0.1))
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=trials)
    arousal = correlated * rng.normal(size=(trials, 1, 1))
    counts = rng.poisson(rates * np.exp(effects * (2 * y - 1)[:, None, None] + arousal))
    table = pd.DataFrame(counts.reshape(-1, NEURONS)).add_prefix("n")
    trial = np.repeat(np.arange(trials), WINDOWS)
    return table.assign(window=np.tile(np.arange(WINDOWS), trials)), y[trial], trial


def test_weak_effects_in_sparse_counts_are_decoded_by_default():
    X, y, trial = recording(1, 200, 0.14)
    model = cstg.CSTGClassifier(["window"], threads=1).fit(X, y, trial)
    tuned = X["window"] == 1
    lassos = [
        make_pipeline(
            StandardScaler(), LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0)
        )
        for C in (0.1, 0.3, 1)
    ]
    lassos = [lasso.fit(X[tuned], y[tuned]) for lasso in lassos]
    X, y, _ = recording(2, 1000, 0.14)
    chance, tuned = model.predict_proba(X)[:, 1], X["window"] == 1
    assert model.tuning_["shrunk"]
    best_lasso = max(roc_auc_score(y[tuned], lasso.decision_function(X[tuned])) for lasso in lassos)
    assert roc_auc_score(y[tuned], chance[tuned]) > max(best_lasso - 0.02, 0.75)
    assert np.abs(chance[~tuned] - 0.5).mean() < 0.04
    selected = (model.gates({"window": range(WINDOWS)}) > 0.5).to_numpy()
    assert selected[1, :TUNED].mean() > 2 * max(selected[1, TUNED:].mean(), selected[[0, 2, 3, 4]].mean())


def test_an_amount_with_a_continuous_context_categories_and_gaps():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(3600, 80))).add_prefix("x")
    age, diet = rng.uniform(20, 80, len(X)), rng.choice(list("abc"), len(X))
    signal = 0.075 * X.sum(axis=1) * (age > 60) + 0.25 * (diet == "a")
    y = 500 + 30 * (age / 30 + signal + rng.normal(size=len(X)))
    X = X.mask(rng.random(X.shape) < 0.02).assign(age=age, diet=diet)
    model = cstg.CSTGRegressor(["age"], threads=1).fit(X[:1200], y[:1200])
    assert model.tuning_["shrunk"]
    predicted = ((model.predict(X) - 500) / 30 - age / 30)[1200:]
    assert np.mean((predicted - signal[1200:]) ** 2) < 0.85 * signal.var()


@pytest.mark.parametrize("correlated", [False, True])
def test_noise_seldom_passes_for_weak_effects(correlated):
    config, found = AuditConfig(target="y", context=["window"], group="trial"), 0
    for seed in range(10):
        X, y, trial = recording(seed, 100, 0, correlated)
        found += has_weak_effects(problem_of(build_dataset(X.assign(y=y, trial=trial), config, trusted=True)))
    assert found <= 2


def test_one_weak_feature_is_still_selected_alone():
    X, y, trial = recording(4, 200, 0)
    X["n0"] = np.random.default_rng(4).normal(0.5 * y)
    gates = cstg.CSTGClassifier(["window"], threads=1).fit(X, y, trial).gates({"window": range(WINDOWS)})
    assert list(gates.columns[(gates > 0.5).any()]) == ["n0"]

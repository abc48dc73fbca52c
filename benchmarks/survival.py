"""Survival audits against a tuned Cox lasso on scikit-survival's tables, and their cost against a regression.

python benchmarks/survival.py concordance [--tables gbsg2 whas500 ...] [--repeats 1]
python benchmarks/survival.py time
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sksurv import datasets
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

import cstg

TABLES = ["gbsg2", "whas500", "veterans_lung_cancer", "aids", "breast_cancer"]


def concordance(y, risk):
    event, days = y.dtype.names
    return concordance_index_censored(y[event], y[days], risk)[0]


def cox_lasso(x, y, new):
    """The risks of `new` rows, at the penalty with the best five-fold concordance."""
    centre, scale = x.mean(0), np.where(x.std(0) > 0, x.std(0), 1)
    x, new = (x - centre) / scale, (new - centre) / scale
    path = CoxnetSurvivalAnalysis(n_alphas=40, alpha_min_ratio=0.01).fit(x, y)
    scores = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y[y.dtype.names[0]]):
        fold = CoxnetSurvivalAnalysis(alphas=path.alphas_).fit(x[train], y[train])
        scores.append([concordance(y[test], fold.predict(x[test], alpha=alpha)) for alpha in path.alphas_])
    return path.predict(new, alpha=path.alphas_[np.mean(scores, axis=0).argmax()])


def held_out(name, repeats):
    """Each method's concordance in each outer fold. Nothing is tuned on the rows that score it."""
    features, y = getattr(datasets, f"load_{name}")()
    event, days = y.dtype.names
    table = features.assign(days=y[days], event=y[event])
    numbers = pd.get_dummies(features, drop_first=True).to_numpy(float)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)
    for train, test in folds.split(numbers, y[event]):
        audit = cstg.audit(table.iloc[train], target="days", event="event", threads=1)
        estimator = cstg.CSTGSurvival(threads=1).fit(features.iloc[train], y[train])
        risks = {
            "Cox lasso": cox_lasso(numbers[train], y[train], numbers[test]),
            "CSTGSurvival": estimator.predict(features.iloc[test]),
            "audit's model": audit.model.predict(features.iloc[test]),
            "panel": audit.panel.predict(features.iloc[test]) if audit.panel else np.zeros(len(test)),
        }
        yield {method: concordance(y[test], risk) for method, risk in risks.items()}


def compare(tables, repeats):
    for name in tables:
        scores = pd.DataFrame(held_out(name, repeats))
        gaps = scores.sub(scores["Cox lasso"], axis=0)
        cells = [f"{method} {scores[method].mean():.3f} (gap ±{gaps[method].sem():.3f})" for method in scores]
        print(f"{name}: {', '.join(cells)}", flush=True)


def cost(rows=1000, features=50):
    """The same columns and signal, once with a continuous target and once with a censored time."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    table["arm"] = rng.choice(["drug", "placebo"], rows)
    signal = 0.5 * (table.x0 - table.x1 + table.x2 + table.x3 * (table.arm == "drug"))
    event, leaves = rng.exponential(np.exp(-signal)), rng.exponential(2, rows)
    studies = {
        "regression": (table.assign(y=np.log(event)), {}),
        "survival": (table.assign(y=np.minimum(event, leaves), died=event < leaves), {"event": "died"}),
    }
    cstg.audit(studies["regression"][0][:60], target="y", resamples=2, threads=1)  # imports and compiles
    seconds = {}
    for name, (frame, settings) in studies.items():
        start = time.process_time()
        cstg.audit(frame, target="y", context="arm", threads=1, **settings)
        seconds[name] = time.process_time() - start
        print(f"{name}, {rows} rows by {features} features: {seconds[name]:.1f} CPU-seconds", flush=True)
    print(f"ratio {seconds['survival'] / seconds['regression']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["concordance", "time"])
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sksurv")
    if options.what == "time":
        cost()
    else:
        compare(options.tables, options.repeats)


if __name__ == "__main__":
    main()

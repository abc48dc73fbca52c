"""The paper's neural experiment: one c-STG with time as its context, against a classifier for each window.

    python benchmarks/paper_neural.py DATA

The recording is a public stand-in (Steinmetz et al. 2019). Spikes are summed over windows of five bins. All methods
get the same folds of whole trials and tune themselves inside them, and the AUC is taken within each fold and window.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cells import Cells
from paper_methods import sparse_linear
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import GroupKFold, RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

import cstg

WINDOW, SHUFFLES, RESAMPLES = 5, 4, 20
# Each target's column of the recording, and the windows in which it is known to be decodable.
TARGETS = {"right stimulus": ("contrast_right", [2]), "feedback": ("feedback_type", [4, 5, 6])}


def long_table(counts):
    """(trials, windows, neurons) -> a row for each trial and window."""
    trials, windows, neurons = counts.shape
    table = pd.DataFrame(counts.reshape(-1, neurons)).add_prefix("n")
    return table.assign(window=np.tile(np.arange(windows), trials))


def one_model(counts, y, trials, seed):
    windows = counts.shape[1]
    model = cstg.CSTGClassifier(["window"], threads=1, random_state=seed)
    return model.fit(long_table(counts[trials]), np.repeat(y[trials], windows), np.repeat(trials, windows))


def c_stg(counts, y, train, test):
    chances = one_model(counts, y, train, 0).predict_proba(long_table(counts[test]))
    return chances[:, 1].reshape(len(test), -1)


def separate(counts, y, train, test):
    columns = []
    for x in counts.swapaxes(0, 1):
        x = StandardScaler().fit(x[train]).transform(x)
        columns.append(sparse_linear(x[train], y[train], True, 0).decision_function(x[test]))
    return np.column_stack(columns)


def elastic_net(counts, y, train, test):
    """One least-squares fit for all windows, with a slope for each neuron and one for each neuron in each window."""
    trials, windows, _ = counts.shape
    x = (counts - counts[train].mean(0)) / np.maximum(counts[train].std(0), 1e-6)
    x = x.clip(-8, 8)
    own = (x[:, :, None] * np.eye(windows)[:, :, None]).reshape(trials, windows, -1)
    design = np.concatenate([x, own], axis=2, dtype=np.float32)
    groups, rows = np.repeat(train, windows), design[train].reshape(-1, design.shape[2])
    folds = list(GroupKFold(3).split(rows, groups=groups))
    model = ElasticNetCV(l1_ratio=0.1, alphas=8, eps=0.02, cv=folds, tol=1e-3).fit(rows, y[groups])
    return design[test] @ model.coef_


def held_out(method, counts, y):
    """Placements (trials, windows): the share of its fold's other class that a trial is ranked rightly against."""
    placements, start = np.zeros(counts.shape[:2]), time.process_time()
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=SHUFFLES, random_state=100)
    for train, test in folds.split(y, y):
        scores = method(counts, y, train, test)
        pairs = (1 + np.sign(scores[y[test] == 1, None] - scores[y[test] == 0])) / 2
        placements[test[y[test] == 1]] += pairs.mean(1) / SHUFFLES
        placements[test[y[test] == 0]] += pairs.mean(0) / SHUFFLES
    return {
        "placements": placements.tolist(),
        "seconds": (time.process_time() - start) / folds.get_n_splits(),
    }


def auc_text(placements, y):
    """The mean of `placements` (trials,), with DeLong's standard error."""
    classes = [placements[y == label] for label in (0, 1)]
    error = np.sqrt(sum(one.var(ddof=1) / len(one) for one in classes))
    return f"{placements.mean():6.3f} ± {error:.3f}"


def classifier_selections(counts, y):
    """Z (resamples, windows, neurons) of the classifier, tuned anew on each bootstrap of the trials."""
    Z = []
    for seed in range(RESAMPLES):
        trials = np.random.default_rng(seed).integers(len(y), size=len(y))
        Z.append(one_model(counts, y, trials, seed).gates({"window": range(counts.shape[1])}) > 0.5)
    return np.array(Z, int).tolist()


def audit_selections(counts, y):
    """Z of an audit, which lists only the neurons that can be told from chance one by one."""
    trials, windows, neurons = counts.shape
    table = long_table(counts).assign(y=np.repeat(y, windows), trial=np.repeat(np.arange(trials), windows))
    result = cstg.audit(table, target="y", context=["window"], group="trial", resamples=RESAMPLES, threads=1)
    Z = np.zeros((RESAMPLES, windows, neurons), int)
    Z[..., [int(name[1:]) for name in result.features]] = result.Z
    return Z.tolist()


def stability_text(Z):
    result, neurons = cstg.stability(Z), np.sum(Z, 2).mean()
    return "stability {:.2f} ({:.2f} to {:.2f}), {:.1f} selected".format(
        result.estimate, *result.interval, neurons
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    Cells.add_flags(parser)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    cells, recording = Cells(arguments.out, arguments.again), np.load(arguments.data / "neural/steinmetz.npz")
    bins = recording["spikes"].shape[1]
    starts = range(0, bins, WINDOW)
    counts = np.add.reduceat(recording["spikes"].astype(np.float32), starts, axis=1)
    labels = [f"{start}–{min(start + WINDOW, bins) - 1}" for start in starts]

    for name, (column, known) in TARGETS.items():
        y = (recording[column] > 0).astype(int)
        results = [
            cells.get(f"neural, {name}, {method.__name__}", partial(held_out, method, counts, y))
            for method in (separate, elastic_net, c_stg)
        ]
        theirs, net, ours = (np.array(result["placements"]) for result in results)
        titles = "".join(
            f"{title:16}" for title in ("separate L1", "elastic net", "one c-STG", "c-STG less L1")
        )
        print(f"\n{name}: AUC ± standard error\n  {'bins':6}  {titles}")
        lines = {label: [place] for place, label in enumerate(labels)} | {"known": known, "all": slice(None)}
        for label, windows in lines.items():
            texts = (auc_text(one[:, windows].mean(1), y) for one in (theirs, net, ours, ours - theirs))
            print(f"  {label:6}", *texts, sep="  ")
        print("  CPU s ", *(f"{result['seconds']:6.1f}{'':8}" for result in results), sep="  ", flush=True)
        for kind, selections in (("classifier", classifier_selections), ("audit", audit_selections)):
            Z = cells.get(f"neural, {name}, {kind}'s selections", partial(selections, counts, y))
            print(f"  {kind}: {stability_text(Z)} in a window, M = {len(Z)}")


if __name__ == "__main__":
    main()

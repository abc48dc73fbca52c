"""The stability of each method's selection, on the bootstraps and at the reference contexts of one audit.

The table is a case's first training set. Each method is tuned once, on that table. Where the selection differs from
row to row, a context selects the features that most of its rows do, once they are given that context's values.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import paper_training
from paper_methods import BASELINES, baseline_task

import cstg
from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.selection.fitting import draw, fit_batch, tune_table
from cstg.selection.jobs import Job, widened
from cstg.selection.problem import problem_of

ROWS_OF_A_CONTEXT = 200


def stability(split, method, choice):
    """The stability of a baseline or of the default, given what tuning chose for it on `split`."""
    settings = {"target": "y", "context": split.context, "task": "binary" if split.classify else "regression"}
    model = split.settings | ({"penalty": choice} if split.penalties and method not in BASELINES else {})
    table = split.train
    if split.groups is not None:
        table, settings["group"] = table.assign(group=split.groups), "group"
    config = AuditConfig.parse(settings | {"model": model, "threads": 1})
    dataset = build_dataset(table, config, trusted=True)
    jobs = [Job("resample", index) for index in range(20 if len(table) < 10_000 else 5)]
    if method in BASELINES:
        problem = problem_of(dataset)
        resamples = [problem.units.rows(draw(problem, config, job).counts) for job in jobs]
        Z = _baseline_selections(split, BASELINES[method], choice, resamples, dataset.contexts)
    else:
        fits = fit_batch(dataset, config, tune_table(dataset, config), jobs)
        Z = widened(fits, "gates", len(dataset.contexts.labels), len(dataset.features)) > config.threshold
    result = cstg.stability(Z, weights=dataset.contexts.weights)
    return {
        "estimate": result.estimate,
        "interval": result.interval and list(result.interval),
        "resamples": len(Z),
        "features": Z.sum(2).mean(0) @ dataset.contexts.weights,
    }


def _baseline_selections(split, kind, choice, resamples, contexts):
    """Z (resamples, contexts, features)."""
    probes = []
    for place, values in enumerate(contexts.values):
        own = split.train[contexts.assignment == place]
        probes.append(own.sample(min(len(own), ROWS_OF_A_CONTEXT), random_state=0).assign(**values))
    context_of = np.repeat(np.arange(len(probes)), [len(rows) for rows in probes])
    task, probe = baseline_task(replace(split, test=pd.concat(probes)))
    Z = []
    for seed, rows in enumerate(resamples):
        _, selected = paper_training.fit(kind, paper_training.rows_of(task, rows), choice, seed)(*probe)
        Z.append(pd.DataFrame(selected.numpy()).groupby(context_of).mean() > 0.5)
    return np.array(Z)

"""What the default scores on heart if its test rows choose the model, as they do in the authors' notebook.

For each fold, heartdisease_main.ipynb of Mishne-Lab/Conditional-STG keeps the one of 100 epochs and 2 seeds that has
the best test accuracy. Our training cools down and has no epochs, so 100 lengths of the tuned one stand in for them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.selection.fitting import learner_for
from cstg.selection.problem import problem_of
from cstg.selection.tuning import choose

LENGTHS, SEEDS = 100, 2


def peeked_accuracy(split):
    config = AuditConfig(target="y", context=split.context, threads=1)
    table = pd.concat([split.train, split.test])
    dataset = build_dataset(table, config, trusted=True)  # a problem does not keep it alive
    problem = problem_of(dataset)
    learner = learner_for(config, problem)
    is_training = np.arange(len(table)) < len(split.train)
    candidate = choose(problem, learner, config.model.folds, "whole", is_training).candidate
    lengths = np.linspace(0, candidate.steps, LENGTHS + 1, dtype=int)[1:].tolist()
    seeded = [problem.resample(is_training.astype(np.uint16), (split.seed, seed)) for seed in range(SEEDS)]

    def accuracy(fit, resample):
        return np.mean(fit.predict(resample.held_out).argmax(1) == problem.table.y[resample.held_out])

    trials = [(replace(candidate, steps=steps), resample) for steps in lengths for resample in seeded]
    return max(learner.fit(problem, trials, accuracy))

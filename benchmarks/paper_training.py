"""Tune and train a module of paper_networks.py, on training rows only.

Each may train for as many steps as c-STG may, and chooses among more settings and lengths than c-STG tries.
"""

from dataclasses import replace

import numpy as np
import torch
from sklearn.model_selection import GroupShuffleSplit

CHECKS = 8  # moments of a training at which tuning may stop it
WIDE = 100  # features
MOST_VALIDATION_ROWS = 3000


def rows_of(task, rows):
    return replace(task, x=task.x[rows], z=task.z[rows], y=task.y[rows])


def training(kind, task, setting, steps, seed):
    """Train for `steps`, and yield the model at each of the CHECKS."""
    torch.manual_seed(seed)
    steps -= steps % CHECKS
    model = kind(task, setting)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = kind.LEARNING_RATE * min(3 * (1 - step / steps), 1)
        optimiser.zero_grad()
        model.loss(step / steps).backward()
        optimiser.step()
        if (step + 1) % (steps // CHECKS) == 0:
            yield model


def tune(kind, task, groups, seed):
    """The setting and the check with the least loss on a held-out fifth of the rows, or of their groups."""
    groups = np.arange(len(task.y)) if groups is None else groups
    fit, check = next(GroupShuffleSplit(1, test_size=0.2, random_state=seed).split(groups, groups=groups))
    seen, unseen = rows_of(task, fit), rows_of(task, check[:: 1 + len(check) // MOST_VALIDATION_ROWS])
    losses = {}
    for setting in kind.WIDE_SETTINGS if task.features > WIDE else kind.SETTINGS:
        for moment, model in enumerate(training(kind, seen, setting, task.steps, seed)):
            with torch.no_grad():
                output, _ = model(unseen.x, unseen.z)
            # The Brier score, by which c-STG is tuned too.
            losses[setting, moment] = (
                ((output.sigmoid() if task.classify else output) - unseen.y).square().mean()
            )
    return min(losses, key=losses.get)


def fit(kind, task, choice, seed):
    """A model trained on all of the task's rows, with the setting and up to the check that `tune` chose."""
    setting, last = choice
    for moment, model in enumerate(training(kind, task, setting, task.steps, seed)):
        if moment == last:
            return model.requires_grad_(False)

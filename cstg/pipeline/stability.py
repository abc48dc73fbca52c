"""Measure how stable an audit's selection is."""

import numpy as np

from cstg.pipeline.loading import Inputs
from cstg.reproducibility import correlation, records
from cstg.selection.lists import SelectionMatrix
from cstg.selection.matrix import Selection, may_be_nonlinear
from cstg.selection.tuning import Tuning
from cstg.workers.threads import serial_libraries

_MOST_GROUPS = 50


def measure_stability(inputs: Inputs, tuning: Tuning, selection: Selection) -> records.StabilityAnalysis:
    """Nogueira's stability with its intervals, the stable lists, and the features that take turns."""
    dataset, config = inputs.dataset, inputs.config
    groups: list[int | None] = [None] * len(dataset.contexts.labels)
    if dataset.groups is not None:
        assignment = dataset.contexts.assignment
        groups = [len(np.unique(dataset.groups[assignment == k])) for k in range(len(groups))]
    nonlinear = may_be_nonlinear(config.selector_name, tuning.candidate.hidden)
    matrix = SelectionMatrix(selection, config, inputs.table, dataset.columns, groups, nonlinear)
    with serial_libraries():
        found = correlation.correlation_structure(
            matrix.Z, dataset.x, dataset.feature_of, weights=matrix.weights
        )
    interchangeable = []
    for group in found["groups"][:_MOST_GROUPS]:
        names = [dataset.features[j] for j in group["features"]]
        interchangeable.append(records.InterchangeableGroup(**group | {"features": names}))
    return matrix.analyse(found["adjusted"], interchangeable)

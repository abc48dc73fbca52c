"""Measure how stable an audit's selection is."""

import numpy as np

from cstg.discovery.records import Discoveries
from cstg.pipeline.loading import Inputs
from cstg.reproducibility import correlation, records
from cstg.selection.lists import SelectionMatrix
from cstg.selection.matrix import Selection
from cstg.workers.threads import serial_libraries

_MOST_GROUPS = 50


def measure_stability(
    inputs: Inputs, selection: Selection, discoveries: Discoveries
) -> records.StabilityAnalysis:
    """Nogueira's stability with its intervals, the stable lists, and the features that take turns."""
    dataset, config = inputs.dataset, inputs.config
    groups: list[int | None] = [None] * len(dataset.contexts.labels)
    if dataset.groups is not None:
        assignment = dataset.contexts.assignment
        groups = [len(np.unique(dataset.groups[assignment == k])) for k in range(len(groups))]
    differing = {name for one in discoveries.found if one.differs for name in one.features}
    matrix = SelectionMatrix(selection, config, inputs.table, dataset.columns, groups, differing)
    if not dataset.features:
        return matrix.analyse()
    with serial_libraries():
        found = correlation.correlation_structure(
            matrix.Z, dataset.x, dataset.feature_of, weights=matrix.weights
        )
    interchangeable = []
    for group in found["groups"][:_MOST_GROUPS]:
        names = [dataset.features[j] for j in group["features"]]
        interchangeable.append(records.InterchangeableGroup(**group | {"features": names}))
    return matrix.analyse(found["adjusted"], interchangeable)

"""Choosing each column's encoding from the rows in use."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.references import default_level
from cstg.data.schema import Encoder
from cstg.stats.blurring import FEWEST_ROWS, blurred

MOST_FEATURE_LEVELS = 100
MOST_CONTEXTS = 24
MOST_NUMBERED_LEVELS = 10


def feature_encoder(name: str, cells: Cells, min_rows: int, missing: tuple[str, ...] = ()) -> Encoder:
    """Choose how a feature is encoded.

    Parameters
    ----------
    name, cells
        The column, with the rows in use.
    min_rows
        Levels with fewer rows are pooled.
    missing
        The user's codes for a missing value, which new rows may have too.

    Returns
    -------
    One column for numbers or for two levels, and otherwise one for each common level.
    """
    if isinstance(cells, Numbers):
        return Encoder(name, "numeric", *_float32_range(cells), missing=missing, limits=cells.limits)
    encoder = _categorical(name, cells, missing)
    if len(cells.names) <= 2:
        return replace(encoder, levels=tuple(cells.names[-1:]), implied=tuple(cells.names[:-1]))
    commonest = np.argsort(-cells.counts, kind="stable")[:MOST_FEATURE_LEVELS]
    common = commonest[cells.counts[commonest] >= min_rows]
    kept = set((common if len(common) else commonest).tolist())
    levels = tuple(level for index, level in enumerate(cells.names) if index in kept)
    rare = [index for index in range(len(cells.names)) if index not in kept]
    if rare and cells.counts[rare].sum() >= min_rows:
        return replace(encoder, levels=levels, other=True)
    # A column for a pool of a few rows would only let the model memorise them.
    return replace(encoder, levels=levels, implied=tuple(cells.names[index] for index in rare))


def _float32_range(cells: Numbers) -> tuple[float, float]:
    """A centre and a scale: 0 and 1, unless float32 could not tell the values apart without them."""
    if not len(cells.present):
        return 0.0, 1.0
    low, high, bottom, middle, top = cells.spread
    if bottom < top:
        low, high = bottom, top
    spread = high / 2 - low / 2
    if spread == 0:
        return 0.0, 1.0
    exponent = max(-300, math.floor(math.log10(spread)))
    centre = round(middle, -exponent) if spread < 1e-5 * abs(middle) else 0.0
    return centre, 1.0 if -12 <= exponent <= 12 else 10.0**exponent


def has_few_values(cells: Numbers) -> bool:
    """Whether a numeric context is better told by its levels, as 0/1/2/3 is and an hour of the day is not."""
    if len(np.unique(cells.present[:1000])) > MOST_NUMBERED_LEVELS:
        return False
    distinct = len(np.unique(cells.present))
    return distinct <= 2 or distinct <= min(MOST_NUMBERED_LEVELS, len(cells.present) / 4)


def context_encoder(name: str, cells: Cells, wanted: Sequence[Any], missing: tuple[str, ...] = ()) -> Encoder:
    """Past MOST_CONTEXTS levels the rarer ones are pooled, but never those that the user `wanted`."""
    if isinstance(cells, Numbers):
        low, centre, high = np.quantile(cells.present, [0.025, 0.5, 0.975])
        if 0 < np.count_nonzero(cells.present == centre) < FEWEST_ROWS:  # It is stored, and is no row's own.
            centre = blurred(np.array([centre]), cells.present)[0]
        scale = (high - low) / 3.92 or np.abs(cells.present - centre).max() / 3 or 1.0
        return Encoder(name, "numeric", float(centre), float(scale), missing=missing, limits=cells.limits)
    encoder = _categorical(name, cells, missing)
    if len(cells.names) <= MOST_CONTEXTS:
        return replace(encoder, levels=tuple(cells.names))
    keys = {encoder.key(value) for value in wanted}
    commonest = np.argsort(-cells.counts, kind="stable")[: MOST_CONTEXTS - 1]
    kept = set(commonest.tolist()) | {index for index, key in enumerate(cells.keys) if key in keys}
    levels = tuple(cells.names[index] for index in sorted(kept))
    return replace(encoder, levels=levels, other=len(levels) < len(cells.names))


def _categorical(name: str, cells: Levels, missing: tuple[str, ...]) -> Encoder:
    """An encoder that compares levels as `cells` do, and has none yet."""
    return Encoder(
        name,
        "categorical",
        numbered=cells.numbered and not cells.labels,
        codes=tuple(cells.labels),
        labels=tuple(cells.labels.values()),
        case_sensitive=cells.case_sensitive,
        missing=missing,
        ticks=cells.ticks,
        reference=_reference(cells),
    )


def _reference(cells: Levels) -> str:
    """The default reference level, where the names alone do not give it. Of value labels, the codes decide."""
    if len(cells.names) <= 2 and not (cells.labels and cells.names):
        return ""
    spelt = cells.keys if cells.labels else cells.names
    return cells.names[spelt.index(default_level(spelt, cells.counts.tolist()))]

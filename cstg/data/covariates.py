"""Choosing how the covariates are encoded, and how flexible their effect may be."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.design import Covariate, Design
from cstg.data.encoders import context_encoder, has_few_values
from cstg.data.nonfeatures import guess_role
from cstg.data.schema import Encoder
from cstg.data.spelling import words
from cstg.errors import InputError
from cstg.io.text import vocabulary
from cstg.messages.phrases import count, quote
from cstg.stats.blurring import blurred_quantiles

_MOST_LEVELS = 1000
_MOST_ARMS = 20
_MOST_FREE_VALUES = 24
_ROWS_PER_COLUMN = 20
_MOST_COLUMNS = 160  # for curves, and again for products
_LABELS = vocabulary(
    "batch site plate centre center hospital clinic run lab chip lane id study cohort region scanner"
)


def covariate_encoder(
    name: str, cells: Cells, missing: tuple[str, ...], *, declared: bool
) -> tuple[Encoder, Cells]:
    """Choose how a covariate is encoded.

    Parameters
    ----------
    name, cells
        The column, with the rows in use and none missing.
    missing
        The user's codes for a missing value.
    declared
        Whether the user gave its type. If not, whole numbers under a name such as "batch" are labels.

    Returns
    -------
    The encoder, and the cells as it takes them. No level is pooled, since that would leave its effect in.
    """
    rows = len(cells.absent)
    if isinstance(cells, Numbers) and not declared and cells.whole and _LABELS.intersection(words(name)):
        labels = cells.as_levels()
        cells = labels if len(labels.keys) <= min(rows / 5, _MOST_LEVELS) else cells
    encoder = context_encoder(name, cells, (), missing)
    if isinstance(cells, Numbers):
        return encoder, cells
    if len(cells.keys) > min(max(rows / 2, 2), _MOST_LEVELS):
        raise InputError(_too_many_levels(name, cells))
    return replace(encoder, levels=tuple(cells.names), other=False), cells


def treatment_encoder(
    name: str, cells: Cells, missing: tuple[str, ...], *, declared: bool
) -> tuple[Encoder, Cells]:
    """As `covariate_encoder`. A few numbers are arms, as 0/1/2/3 mostly are, unless they were `declared` numeric."""
    if isinstance(cells, Numbers) and not declared and has_few_values(cells):
        cells = cells.as_levels()
    values = len(np.unique(cells.values) if isinstance(cells, Numbers) else cells.keys)
    if values < 2:
        raise InputError(
            f"The treatment {quote(name)} is {quote(cells.as_levels().names[0])} in every usable row, so there is "
            "nothing to compare. If a blank means untreated, fill it in."
        )
    if isinstance(cells, Levels) and values > _MOST_ARMS:
        raise InputError(
            f"The treatment {quote(name)} has {values:,} levels, such as {quote(cells.names[0])}, and at most "
            f"{_MOST_ARMS} can be compared. Merge them, or choose another --treatment."
        )
    return covariate_encoder(name, cells, missing, declared=True)


def _too_many_levels(name: str, cells: Levels) -> str:
    """Why a date or an ID cannot be a covariate, and what to do."""
    fix = "Merge its levels, or give it as --group if it names the subject"
    if guess_role(name, cells) == "date":
        fix = "Add a column with the year, month or days since the start, and adjust for that"
    return (
        f"The covariate {quote(name)} has {len(cells.keys):,} different values in "
        f"{count(len(cells.codes), 'row')}, such as {quote(cells.names[0])}: too many to adjust for. {fix}."
    )


def covariate_design(
    encoders: Sequence[Encoder], w: np.ndarray, contexts: Sequence[Encoder], informative_rows: int
) -> Design:
    """Give the covariates as many degrees of freedom as the table can pay for.

    Whatever they missed of their own effect would go to the features that are tied to them.

    Parameters
    ----------
    encoders, w
        The covariates' encoders, and their columns (n, r).
    contexts
        The contexts' encoders.
    informative_rows
        How many independent rows of a continuous target the table is worth.
    """
    room = min(informative_rows // _ROWS_PER_COLUMN, _MOST_COLUMNS)
    blocks = _blocks([*encoders, *contexts])
    numbers = sum(len(np.unique(w[:, block[0]])) > 2 for block in blocks[: len(encoders)])
    df = int(np.clip(room // max(numbers, 1), 3, max(1.5 * informative_rows ** (1 / 3), 3)))
    covariates = []
    for encoder, block in zip(encoders, blocks, strict=False):
        if encoder.kind == "numeric":
            covariates.append(_curve(block, w[:, block[0]], df, min(room, _MOST_FREE_VALUES)))
        else:
            covariates.append(Covariate(block))
    return Design(covariates=tuple(covariates), products=_products(blocks, len(encoders), room // 2))


def _blocks(encoders: Sequence[Encoder]) -> list[tuple[int, ...]]:
    """The columns of each encoder, side by side."""
    ends = np.cumsum([encoder.width for encoder in encoders], dtype=int).tolist()
    return [tuple(range(end - encoder.width, end)) for end, encoder in zip(ends, encoders, strict=True)]


def _curve(block: tuple[int, ...], values: np.ndarray, df: int, free_values: int) -> Covariate:
    """A number with few values gets an effect for each. Any other gets a spline with `df` coefficients."""
    distinct = np.unique(values)
    if len(distinct) <= max(df + 1, free_values):
        return Covariate(block, tuple(distinct.tolist()))
    knots = np.unique(blurred_quantiles(values, np.linspace(0, 1, df - 1)))
    return Covariate(block, tuple(knots.tolist()), smooth=True)


def _products(blocks: Sequence[tuple[int, ...]], covariates: int, room: int) -> tuple[tuple[int, ...], ...]:
    """Products of a covariate with another or with a context, for as many pairs as there is `room`."""
    # A category's first level is implied by its others.
    free = [block[1:] or block for block in blocks]
    pairs = [pair for pair in combinations(range(len(blocks)), 2) if pair[0] < covariates]
    products: list[tuple[int, ...]] = []
    for first, second in sorted(pairs, key=lambda pair: len(free[pair[0]]) * len(free[pair[1]])):
        if len(products) + len(free[first]) * len(free[second]) <= room:
            products += product(free[first], free[second])
    return tuple(products)

"""The values of stored terms on any rows."""

from collections.abc import Sequence

import numpy as np

from cstg.data.schema import Encoder, Schema
from cstg.discovery.records import Factor, Term


def term_columns(terms: Sequence[Term], schema: Schema, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Evaluate terms.

    Parameters
    ----------
    terms
        From `Discovery.terms`.
    schema
        The one that encoded the rows. It needs only the columns that the terms name, and may be another
        table's, since terms are in the file's own units.
    x, z
        (n, p) features and (n, q) contexts, as `Schema.encode` or a Dataset has them.

    Returns
    -------
    (n, len(terms)), finite.
    """
    features, context = blocks(schema.feature_encoders, x), blocks(schema.context_encoders, z)
    columns = np.ones((len(x), len(terms)))
    for place, term in enumerate(terms):
        for factor in term.features:
            columns[:, place] *= _values(factor, *features[factor.name])
        for factor in term.context:
            columns[:, place] *= _values(factor, *context[factor.name])
    return columns


def blocks(encoders: Sequence[Encoder], matrix: np.ndarray) -> dict[str, tuple[Encoder, np.ndarray]]:
    """Each source column's encoder and encoded columns, by name."""
    blocks, start = {}, 0
    for encoder in encoders:
        blocks[encoder.name] = encoder, matrix[:, start : start + encoder.width]
        start += encoder.width
    return blocks


def _values(factor: Factor, encoder: Encoder, block: np.ndarray) -> np.ndarray:
    """(n,) one factor's values."""
    if encoder.kind == "numeric":
        inputs = block[:, 0].astype(float) * encoder.scale + encoder.centre
    else:
        wanted = {encoder.key(level) for level in factor.levels}
        chosen = [encoder.key(level) in wanted for level in level_names(encoder)]
        inputs = block @ np.array(chosen, float)
        if any(encoder.key(level) in wanted for level in encoder.implied):
            inputs += 1 - block.sum(1)
    return np.where(np.isnan(inputs), factor.missing, np.interp(inputs, factor.knots, factor.values))


def level_names(encoder: Encoder) -> list[str]:
    """The level that each of a categorical encoder's columns stands for."""
    return [column.removeprefix(f"{encoder.name}=") for column in encoder.columns]

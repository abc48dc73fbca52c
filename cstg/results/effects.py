"""The effects of an audit's discoveries as one table."""

from typing import Any

from cstg.discovery.records import Effect, Inference

_FIRST = ["feature", "context", "measure", "estimate", "low", "high"]
COLUMNS = [*_FIRST, *(name for name in Effect.model_fields if name not in _FIRST)]


def effect_rows(inference: Inference | None) -> list[list[Any]]:
    """A row of `COLUMNS` for each effect.

    A curve has no one slope. It gets a row for each of its points: the effect of the value `at` against
    `reference_value`.
    """
    if inference is None:
        return []
    rows = [effect.as_dict() for effect in inference.effects]
    for curve in inference.curves:
        shared = curve.as_dict() | {"reference_value": curve.reference}
        for at, estimate, low, high in zip(curve.x, curve.estimate, curve.low, curve.high, strict=True):
            rows.append(shared | {"at": at, "estimate": estimate, "low": low, "high": high})
    return [[row.get(name) for name in COLUMNS] for row in rows]

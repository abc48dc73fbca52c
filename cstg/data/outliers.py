"""Numbers that stand apart from the rest of their column."""

import numpy as np

_USUAL_CODES = {-9, -99, -200, -888, -999, -9999, -99999, -999.9, -99.9, 99, 888, 999, 9999, 99999, 999999}


def missing_codes(values: np.ndarray) -> list[float]:
    """A usual code that is the lowest or highest of `values`, and recurs past a wide gap or a change of sign."""
    for code in _USUAL_CODES.intersection((values.min(initial=np.inf), values.max(initial=-np.inf))):
        others = values[values != code]
        if len(others) and len(values) - len(others) >= (2 if abs(code) < 999 else 1):
            low, high = others.min(), others.max()
            if max(low - code, code - high) > (high - low) / 2 or code < 0 <= low:
                return [code]
    return []


def extreme_value(values: np.ndarray) -> float | None:
    """The furthest of `values`, if it is over 100 times as far from their middle 90% as that is wide."""
    sample = np.sort(values[:: max(1, len(values) // 1000)])
    if len(sample) < 20:
        return None
    bottom, top = float(sample[len(sample) // 20]), float(sample[-1 - len(sample) // 20])
    low, high = float(values.min()), float(values.max())
    distance, value = max((bottom - low, low), (high - top, high))
    return value if distance > 100 * (top - bottom) > 0 else None

"""Numbers that stand apart from the rest of their column."""

import itertools
import re

import numpy as np

from cstg.data.cells import Numbers

_USUAL_CODES = (-9999, -999, -99, 99, 999, 9999, 99999)
# Surveys code a refusal or "don't know" with digits such as 7, 9, 77, 98, 997 and 999.9.
_HIGH_CODE = re.compile(r"[789]|([5-9])\1+|9+[5-8]|9+\.9+")
_LOW_CODE = re.compile(rf"-(?:{_HIGH_CODE.pattern}|[1-9]00+)")
_MOST_CODES = 5
_EXTREME = 100
_IMPOSSIBLE_GAP = 1.4  # interquartile ranges between 0 and the next value, as for cholesterol or body mass


def certain_codes(cells: Numbers) -> list[float]:
    """Find values that can only stand for a missing one, such as -99 and 999.

    They are written as codes are, and recur further from the other values than half of their range, or below 0
    where no other value is. A single one must be long, and three times that range away.

    Returns
    -------
    The codes in rising order, if there are any.
    """
    if not (_is_long_code(cells.spread.low) or _is_long_code(cells.spread.high)):
        return []
    distinct, counts = np.unique_counts(cells.present)
    bottom = len(list(itertools.takewhile(_is_long_code, distinct[:_MOST_CODES].clip(max=0))))
    top = len(distinct) - len(list(itertools.takewhile(_is_long_code, distinct[::-1][:_MOST_CODES].clip(0))))
    rest = distinct[bottom:top]
    if len(rest) < 2 or _like_prices(rest):
        return []
    low, high = rest[0], rest[-1]
    distance = np.maximum(low - distinct, distinct - high) / (high - low)
    wrong_sign = (distinct < 0) & (low >= 0)
    recurs = (counts >= 2) & ((distance > 0.5) | wrong_sign)
    alone = ((distinct <= -99) | (distinct >= 999)) & ((distance > 3) | wrong_sign)
    return list(distinct[recurs | alone].tolist())


def _is_long_code(value: float) -> bool:
    """Whether a number is written as codes are, and is more than a digit."""
    if value < -6:
        return _LOW_CODE.fullmatch(f"{value:.7g}") is not None
    return value > 9 and _is_high_code(value)


def _like_prices(distinct: np.ndarray) -> bool:
    """Whether most values end in a nine, so that one more which does is nothing special."""
    return 2 * sum(f"{value:.7g}".endswith("9") for value in distinct[-20:]) > len(distinct[-20:])


def missing_codes(cells: Numbers) -> list[float]:
    """Find values that may stand for a missing one, the certain ones among them.

    They look like codes, and are too many or too far out to be the column's tail, or pile up within its range.

    Returns
    -------
    The codes in rising order, if there are any.
    """
    values, low, high = cells.present, cells.spread.low, cells.spread.high
    may_be_low, may_be_high = _may_be_low_code(low), _is_high_code(high)
    codes = certain_codes(cells)
    codes += [float(code) for code in _USUAL_CODES if low <= code <= high and _piles_up(values, code)]
    if may_be_low or may_be_high:
        distinct, counts = np.unique_counts(values)
        tops = itertools.takewhile(_is_high_code, distinct[::-1][:_MOST_CODES])
        apart = [
            size for size, _ in enumerate(tops, start=1) if _stand_apart(-distinct[::-1], counts[::-1], size)
        ]
        codes += distinct[-max(apart) :].tolist() if apart and not _like_prices(distinct[:-1]) else []
        below = distinct < min((code for code in codes if code > 0), default=np.inf)
        codes += _low_codes(distinct[below], counts[below]) if may_be_low else []
    return sorted(set(codes))


def _may_be_low_code(value: float) -> bool:
    return value <= 0 and value.is_integer()


def _is_high_code(value: float) -> bool:
    """Whether a number is written as codes are."""
    return value > 6 and _HIGH_CODE.fullmatch(f"{value:.7g}") is not None


def _piles_up(values: np.ndarray, code: float) -> bool:
    """Whether `code` is five times as common as any of the ten values on either side of it."""
    if (rows := np.count_nonzero(values == code)) < 8:
        return False
    distinct, counts = np.unique_counts(values[values != code])
    place = int(np.searchsorted(distinct, code))
    near = slice(max(place - 10, 0), place + 10)
    return len(distinct) > 20 and rows >= 5 * counts[near].max() and not _like_prices(distinct[near])


def zero_may_be_real(values: np.ndarray) -> bool:
    """Whether the least of the other `values` is near enough to 0 for that to be the foot of a skewed amount."""
    first, third = np.quantile(values[values != 0], [0.25, 0.75])
    return bool(values[values != 0].min() <= _IMPOSSIBLE_GAP * (third - first))


def _low_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """A few negative whole numbers in a column that is never negative otherwise, or an impossible zero."""
    negative = distinct[distinct < 0]
    if not len(negative):
        # A zero among grades or counts is real, and so is one at the foot of a skewed amount.
        if len(distinct) <= 20 or not 2 <= counts[0] <= counts.sum() / 2:
            return []
        ranks = np.cumsum(counts[1:])
        first, third = distinct[1:][np.searchsorted(ranks, [ranks[-1] / 4, 3 * ranks[-1] / 4])]
        # The logarithms of counts have a gap above zero too, so a narrow one needs many zeros.
        widths = 0.75 if _stand_apart(distinct, counts, 1) else _IMPOSSIBLE_GAP
        return [0.0] if distinct[1] > widths * (third - first) > 0 else []
    is_centred = np.array_equal(distinct, -distinct[::-1])
    if len(negative) > _MOST_CODES or (negative != np.rint(negative)).any() or is_centred:
        return []
    # Next to counts from 0, a -1 leaves no gap. But a tail would be thinner, and would not stop there.
    is_minus_one = negative.tolist() == [-1] and distinct[-1] >= 4 and counts[0] >= max(8, counts[1] / 2)
    return negative.tolist() if is_minus_one or _stand_apart(distinct, counts, len(negative)) else []


def _stand_apart(distinct: np.ndarray, counts: np.ndarray, size: int) -> bool:
    """Whether the lowest `size` of the rising `distinct` values are no tail of the others."""
    rest = distinct[size:]
    if len(rest) < 2 or counts[:size].sum() < 2:
        return False
    step = np.diff(rest[:4]).max()
    gap = rest[0] - distinct[size - 1] - step
    if gap <= 0 or rest[0] - distinct[0] <= 2 * step:
        return False
    # In an exponential tail of this scale, m rows lie beyond the gap with a chance of exp(-m * gap / scale).
    nearest = np.repeat(rest[:20], np.minimum(counts[size:][:20], 20))[:20]
    scale = np.mean(nearest - rest[0]) + step / 2
    return bool(counts[size - 1] * gap / scale > 12)


def extreme_value(cells: Numbers) -> float | None:
    """The furthest value, if it is over 100 times as far from the middle 90% as that is wide."""
    if len(cells.present) < 20:
        return None
    low, high, bottom, _, top = cells.spread
    distance, value = max((bottom - low, low), (high - top, high))
    return value if distance > _EXTREME * (top - bottom) > 0 else None


def may_stand_apart(ordered: np.ndarray, width: np.ndarray) -> np.ndarray:
    """(k,) false for sorted columns (k, n) that have no code and no extreme value. `width` is of their middle 90%."""
    low, high = ordered[:, 0], ordered[:, -1]
    ends = [
        _is_long_code(first) or _may_be_low_code(first) or _is_long_code(last) or _is_high_code(last)
        for first, last in zip(low.tolist(), high.tolist(), strict=True)
    ]
    return np.array(ends, bool) | np.isin(ordered, _USUAL_CODES).any(1) | (high - low > _EXTREME * width)

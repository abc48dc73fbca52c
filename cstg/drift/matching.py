"""Which features, classes and contexts of two audits are the same ones."""

import numpy as np

from cstg.data.spelling import fold
from cstg.results.audit import Audit

_NEAR = 0.6  # of the widest step between neighbouring points of a continuous context


class Names:
    """Each feature's place in either audit, or None. Spaces and letter case do not tell names apart."""

    def __init__(self, a: Audit, b: Audit) -> None:
        earlier = _matching(a.features, b.features)
        self.features: dict[str, tuple[int | None, int | None]] = {
            name: (earlier.get(j), j) for j, name in enumerate(b.features)
        }
        gone = sorted(set(range(len(a.features))) - set(earlier.values()))
        self.features |= {a.features[j]: (j, None) for j in gone}
        self.common = {name for name, places in self.features.items() if None not in places}
        self._later = {a.features[i]: name for name, (i, _) in self.features.items() if i is not None}
        self.reordered = list(earlier.values()) != sorted(earlier.values())
        self.same_order = not gone and not self.reordered
        self.earlier_column = _matching(a.summary.encoded_columns, b.summary.encoded_columns)
        classes = _matching(*(one.summary.data.classes for one in (a, b)))
        shapes = [one.summary.data.outcome.outputs for one in (a, b)]
        self.outputs = classes if min(shapes) > 1 else {0: 0} if max(shapes) == 1 else {}
        self.sign = -1 if max(shapes) == 1 and classes == {0: 1, 1: 0} else 1

    def later_name(self, earlier: str) -> str:
        return self._later[earlier]


def _matching(earlier: list[str], later: list[str]) -> dict[int, int]:
    """For each later name that was there earlier, its earlier place."""
    exact, taken = {name: j for j, name in enumerate(earlier)}, set(later)
    loose = {fold(name): j for j, name in enumerate(earlier) if name not in taken}
    places = {
        j: exact[name] if name in exact else loose.pop(fold(name), None) for j, name in enumerate(later)
    }
    return {j: place for j, place in places.items() if place is not None}


def context_distances(a: Audit, b: Audit) -> tuple[np.ndarray, float]:
    """(earlier, later) between contexts, infinite unless their levels are equal; and how far is still a match."""
    values = [[{fold(k): v for k, v in c.values.items()} for c in one.summary.contexts] for one in (a, b)]
    if values[0][0].keys() != values[1][0].keys():
        return np.full((len(a.contexts), len(b.contexts)), np.inf), 0.0
    kinds = [{fold(name): kind for name, kind in one.summary.data.context_kinds.items()} for one in (a, b)]
    both, split = values[0] + values[1], len(values[0])
    squares = np.zeros((len(both), len(both)))
    for name in both[0]:
        column = [one[name] for one in both]
        numbers = all(isinstance(value, int | float) for value in column)
        if numbers and "numeric" in (kinds[0][name], kinds[1][name]):
            squares += (np.subtract.outer(column, column) / (np.std(column) or 1)) ** 2
        else:
            keys = [fold(str(value)).removesuffix(".0") for value in column]
            squares[np.not_equal.outer(keys, keys)] = np.inf
    distance = np.sqrt(squares)
    np.fill_diagonal(distance, np.inf)
    # Each point stands for the rows up to halfway to the next, so a coarse audit's points reach further.
    steps = np.concatenate([distance[:split, :split].min(1), distance[split:, split:].min(1)])
    return distance[:split, split:], _NEAR * float(steps[np.isfinite(steps)].max(initial=1))

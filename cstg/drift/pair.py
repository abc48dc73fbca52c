"""Two audits side by side: what they have in common, and which features are watched."""

from functools import cached_property

import numpy as np

from cstg.data.fingerprints import shared_rows
from cstg.data.spelling import fold
from cstg.drift.change import Overlap
from cstg.drift.matching import Names, context_distances
from cstg.drift.sketch import Sketch
from cstg.errors import InputError
from cstg.messages.phrases import listing
from cstg.results.audit import Audit

_SETTINGS = "target", "selector", "model", "scheme", "threshold"
_DESIGN = "treatment", "event", "entry", "exposure", "normalize"


class Pair:
    """The earlier audit `a` and the later `b`. Features go by their later names.

    Attributes
    ----------
    matched : list of (int, int)
        Each later context that has an earlier one near it, after that one.
    sketches : (Sketch, Sketch)
    """

    def __init__(self, a: Audit, b: Audit) -> None:
        before, after = a.summary.data, b.summary.data
        if before.outcome.family != after.outcome.family:
            raise InputError(
                f"One audit has a {before.task} target and the other a {after.task} one, so their selections "
                "cannot be compared. Compare audits of one target."
            )
        self.a, self.b, self.alpha, self.min_change = a, b, b.config.alpha, b.config.min_change
        self.distance, self.reach = context_distances(a, b)
        nearest = [(int(column.argmin()), m) for m, column in enumerate(self.distance.T)]
        self.matched = [(k, m) for k, m in nearest if self.distance[k, m] <= self.reach]
        if not self.matched:
            raise InputError(
                f"The audits have no context in common: {listing(a.contexts)} against {listing(b.contexts)}. "
                "Give both the same --context, or repeat the later one with --baseline."
            )
        self.names = Names(a, b)
        if not self.names.common:
            raise InputError(
                "The audits have no feature in common. Compare audits of tables with the same columns."
            )
        self.sketches = Sketch.from_evidence(a.selection.evidence), Sketch.from_evidence(b.selection.evidence)

    @cached_property
    def watched(self) -> list[str]:
        """What either audit found, with the earlier one's first."""
        return list(dict.fromkeys([*self.found_earlier, *self.b.summary.found_features]))

    @cached_property
    def found_earlier(self) -> list[str]:
        return [self.names.later_name(name) for name in self.a.summary.found_features]

    def shaped(self, shape: str) -> set[str]:
        """The features to which a discovery of either audit gives this shape."""
        earlier = map(self.names.later_name, self.a.summary.features_shaped(shape))
        return {*earlier, *self.b.summary.features_shaped(shape)}

    def partners(self, feature: str) -> list[str]:
        """The features with which a discovery of either audit has this one interact."""
        earlier, later = self.names.features[feature]
        names = [] if later is None else self.b.summary.partners_of(feature)
        if earlier is not None:
            names += map(self.names.later_name, self.a.summary.partners_of(self.a.features[earlier]))
        return list(dict.fromkeys(names))

    def columns(self, feature: str) -> list[tuple[int, int]]:
        """The earlier and the later place of each encoded column that the feature has in both tables."""
        _, later = self.names.features[feature]
        own = [] if later is None else self.b.selection.columns_of(later).tolist()
        return [(self.names.earlier_column[c], c) for c in own if c in self.names.earlier_column]

    def around(self, k: int, m: int) -> list[int]:
        """The earlier contexts that the later `m` must differ from, or a slope along the context would be drift."""
        if self.aligned:
            return [k]
        # Even at the same point a context then stands for other rows, since its neighbours moved.
        nearest = np.argsort(self.distance[:, m])[: 2 if self.distance[k, m] else 3]
        return [int(r) for r in nearest if self.distance[r, m] < np.inf]

    @cached_property
    def aligned(self) -> bool:
        """Whether the contexts that both audits have stand for the same kinds of rows."""
        near = self.distance <= self.reach
        return bool(
            (self.distance.min(0)[near.any(0)] == 0).all() and (self.distance.min(1)[near.any(1)] == 0).all()
        )

    def reliable(self, k: int, m: int) -> bool:
        return self.a.summary.contexts[k].reliable and self.b.summary.contexts[m].reliable

    @cached_property
    def shared(self) -> int:
        """How many of the later table's rows the earlier one has."""
        if self.same_table:
            return self.b.summary.data.rows
        shared = shared_rows(*(one.fingerprint for one in self.sketches)) or 0
        if shared == self.a.summary.data.rows == self.b.summary.data.rows:
            # The hashes leave out the contexts, and do not see every change that is the same in all rows.
            return shared if self._unchanged.all() else 0
        # The rows that an edit happened to spare are no sample of the old ones, nor the others of new ones.
        return 0 if self._unchanged.mean() >= 0.5 else shared

    @property
    def new_rows(self) -> int:
        return self.b.summary.data.rows - self.shared

    @cached_property
    def overlap(self) -> Overlap:
        """Of the whole tables, or of the samples that stand for them."""
        sides = zip(self.sketches, (self.a, self.b), strict=True)
        rates = [one.rows[0] / audit.summary.data.rows for one, audit in sides]
        # Samples are drawn by the rows' hashes, which a column that only one table has as a feature shifts.
        rate = min(rates) if len(self.names.common) == len(self.names.features) else np.prod(rates)
        return self._overlap(
            0, 0, min(round(self.shared * rate), int(self.sketches[1].rows[0]) - bool(self.new_rows))
        )

    @cached_property
    def _unchanged(self) -> np.ndarray:
        """For each column of both tables, and the target, whether it seems to hold the very same values."""
        first, second = self.sketches
        earlier, later = list(self.names.earlier_column.values()), list(self.names.earlier_column)
        before = (
            np.append(first.mean[earlier], first.target_mean[0]),
            np.append(first.sd[earlier], first.target_sd[0]),
        )
        after = (
            np.append(second.mean[later], second.target_mean[0]),
            np.append(second.sd[later], second.target_sd[0]),
        )
        return np.isclose(before, after, rtol=1e-6, atol=0, equal_nan=True).all(0) & (
            first.rows[0] == second.rows[0]
        )

    @cached_property
    def testable(self) -> dict[int, list[tuple[int, Overlap]]]:
        """For each later context that has sums of its own, the earlier ones to test it against."""
        (first, second), contexts = self.sketches, {}
        # Which rows are shared is not known, so each context gets its part of them.
        share = self.aligned * self.overlap.shared / min(self.overlap.earlier, self.overlap.later)
        for k, m in self.matched:
            around, rows = self.around(k, m), second.rows[1 + m]
            if self.reliable(k, m) and rows and first.rows[1:][around].all():
                shared = [round(share * min(first.rows[1 + r], rows)) for r in around]
                contexts[m] = [
                    (r, self._overlap(1 + r, 1 + m, own)) for r, own in zip(around, shared, strict=True)
                ]
        return contexts

    def _overlap(self, earlier: int, later: int, shared: int) -> Overlap:
        first, second = self.sketches
        sizes = first.rows[earlier] / first.units[earlier], second.rows[later] / second.units[later]
        return Overlap(int(first.rows[earlier]), int(second.rows[later]), shared, sizes)

    @property
    def is_comparable(self) -> bool:
        """Whether a difference between the audits could be drift."""
        return not (self.same_table or self.other_target or self.other_design)

    @cached_property
    def changed_settings(self) -> list[str]:
        """Those that can change the selection by themselves."""
        first, second = self.a.config.as_dict(), self.b.config.as_dict()
        return [key for key in _SETTINGS if first.get(key) != second.get(key)]

    @cached_property
    def same_table(self) -> bool:
        """Whether both audits read the same rows, though perhaps with other columns dropped."""
        before, after = self.a.summary.data, self.b.summary.data
        if before.digest == after.digest and self.names.same_order:
            return True
        if before.rows != after.rows or before.features == after.features:
            return False
        reasons = {**before.left_out, **after.left_out}
        apart = [name for name in self.names.features if name not in self.names.common]
        if not apart or any(reasons.get(name) != "dropped" for name in apart):
            return False
        first, second = self.sketches
        earlier, later = list(self.names.earlier_column.values()), list(self.names.earlier_column)
        return bool(self._unchanged.all()) and np.allclose(
            first.slopes[0, earlier], second.slopes[0, later], atol=1e-5
        )

    @property
    def other_design(self) -> list[str]:
        """The settings that differ, and that change what an effect is."""
        roles = [
            {role: [getattr(data, role) or ""] for role in _DESIGN}
            | {"adjust": data.adjust or [], "order": [" < ".join(data.classes) * (data.task == "ordinal")]}
            for data in (self.a.summary.data, self.b.summary.data)
        ]
        return [role for role in roles[0] if set(map(fold, roles[0][role])) != set(map(fold, roles[1][role]))]

    @property
    def target_renamed(self) -> bool:
        return fold(self.a.summary.data.target) != fold(self.b.summary.data.target)

    @cached_property
    def other_target(self) -> bool:
        """Whether a table has both targets, so that they are not one column under two names."""
        targets = {fold(one.summary.data.target) for one in (self.a, self.b)}
        tables = ({fold(column.name) for column in one.summary.data.columns} for one in (self.a, self.b))
        return len(targets) == 2 and any(targets <= columns for columns in tables)

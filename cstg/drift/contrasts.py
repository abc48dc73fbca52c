"""Each feature's effect in the two tables, from what their runs stored. Sizes are in spreads of the target."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from cstg.drift.change import Difference, EffectEstimate, Overlap, coefficients
from cstg.drift.pair import Pair
from cstg.drift.sketch import BLANK, Sketch

_ROWS_PER_TERM, _UNITS_PER_TERM = 6, 4
_FEWEST_AT_A_LEVEL = 5
_LEAST_VARIANCE = 0.1  # of a term in one context, as a share of that in the whole table
_UNLIKE_ADJUSTMENT = 0.25  # how far a slope may move because each run held other features fixed


class Aspect(NamedTuple):
    """One thing to test about a feature: in the `whole` table, and by later context.

    A context between two earlier ones has a contrast with each. `partner` names the other side of a product.
    """

    whole: Difference
    contexts: dict[int, list[Difference]]
    output: int
    partner: str | None = None


class MatchedTerms(NamedTuple):
    """The places of a feature's terms in either sketch. `to_earlier` turns later coefficients into earlier ones."""

    earlier: list[int]
    later: list[int]
    to_earlier: np.ndarray


@dataclass(frozen=True, eq=False)
class Contrasts:
    """`allowance` is the share by which effects may differ since the rows are others.

    The later target is divided by `target_factor`, if its units changed.
    """

    pair: Pair
    allowance: float
    target_factor: float = 1.0

    def adjusted(self, feature: str, held: Collection[str]) -> list[Aspect]:
        """The feature's effect with the features `held` fixed in both tables, where the sketches allow."""
        if feature not in self.terms:
            return list(self._stored_slopes(feature))
        aspects = []
        for output in self.pair.names.outputs:
            whole = self._regression(feature, held, output, None, self.pair.overlap)
            contexts = {
                m: [self._regression(feature, held, output, (k, m), overlap) for k, overlap in earlier]
                for m, earlier in self._contexts.items()
                if min(self._room(overlap) for _, overlap in earlier) >= len(self.terms[feature].later)
                and all(self._varying(self.terms[feature], k, m).any() for k, _ in earlier)
            }
            aspects.append(Aspect(whole, contexts, output))
        return aspects

    def alone(self, feature: str) -> list[Aspect]:
        """The slope in each of the feature's columns, given only the context."""
        if self.pair.sketches is None:
            return []
        (first, second), aspects = self.pair.sketches, []
        for new, old in self.pair.names.outputs.items():
            for earlier, later in self.pair.columns(feature):
                if first.spread[earlier] and second.spread[later]:
                    unit = self.target_unit(new) * first.spread[earlier] / second.spread[later]
                    before = EffectEstimate.of(first.slopes[old, earlier], first.slope_errors[old, earlier])
                    after = EffectEstimate.of(
                        unit * second.slopes[new, later], unit * second.slope_errors[new, later]
                    )
                    aspects.append(Aspect(self._contrast(before, after, self.pair.overlap), {}, new))
        return aspects

    def products(self, feature: str) -> list[Aspect]:
        """The feature's interactions that either audit discovered."""
        aspects = []
        for partner in self.pair.partners(feature):
            columns = self.pair.columns(feature) + self.pair.columns(partner)
            if self.pair.sketches is None or len(columns) != 2:
                continue
            places = [
                np.flatnonzero(np.isin(one.paired, own))
                for one, own in zip(self.pair.sketches, np.transpose(columns), strict=True)
            ]
            for output in self.pair.names.outputs if len(places[0]) == len(places[1]) == 2 else ():
                whole = self._product(places, output, 0, 0, self.pair.overlap)
                contexts = {
                    m: [self._product(places, output, 1 + k, 1 + m, overlap) for k, overlap in earlier]
                    for m, earlier in self._contexts.items()
                }
                aspects.append(Aspect(whole, contexts, output, partner))
        return aspects

    def target_unit(self, output: int) -> float:
        """What turns a later output's spreads into the earlier one's."""
        assert self.pair.sketches
        (first, second), names = self.pair.sketches, self.pair.names
        ratio = second.target_spread[output] / first.target_spread[names.outputs[output]]
        return float(names.sign * ratio / self.target_factor)

    @cached_property
    def terms(self) -> dict[str, MatchedTerms]:
        """Of each watched feature that both sketches have terms for, strongest first."""
        if self.pair.sketches is None:
            return {}
        first, second = self.pair.sketches
        places = [
            {
                key: place
                for place, key in enumerate(zip(one.column.tolist(), one.power.tolist(), strict=True))
            }
            for one in (first, second)
        ]
        terms, strength = {}, {}
        for feature in self.pair.watched:
            keys = [
                (earlier, later, power)
                for earlier, later, power in self._wanted(feature)
                if (earlier, power) in places[0] and (later, power) in places[1]
            ]
            if keys:
                own = (
                    [places[0][i, power] for i, _, power in keys],
                    [places[1][j, power] for _, j, power in keys],
                )
                terms[feature] = MatchedTerms(*own, _conversion(first, second, keys))
                strength[feature] = max((one.whole.strength for one in self.alone(feature)), default=0)
        return {feature: terms[feature] for feature in sorted(terms, key=lambda name: -strength[name])}

    def _wanted(self, feature: str) -> list[tuple[int, int, int]]:
        """The earlier column, the later one and the power of each term that the feature should have."""
        assert self.pair.sketches
        first, second = self.pair.sketches
        columns = [(i, j) for i, j in self.pair.columns(feature) if first.spread[i] and second.spread[j]]
        powers = [1]
        if len(columns) > 1:
            rows = {
                (i, j): min(first.mean[i] * first.rows[0], second.mean[j] * second.rows[0])
                for i, j in columns
            }
            # The commonest level is the reference, and the rarest go with it.
            common = sorted(
                (one for one in columns if rows[one] >= _FEWEST_AT_A_LEVEL), key=lambda one: -rows[one]
            )
            columns = common[1 : 1 + self._room(self.pair.overlap)]
        elif feature in self.pair.shaped("curve"):
            powers += [2, 3]
        wanted = [(i, j, power) for i, j in columns for power in powers]
        if columns and feature in self.pair.shaped("missing"):
            wanted.append((*self.pair.columns(feature)[0], BLANK))
        return wanted

    def fitting(self, features: Collection[str], overlap: Overlap) -> list[MatchedTerms]:
        """The terms of as many of `features` as the rows can bear."""
        chosen, room = [], self._room(overlap)
        for feature, terms in self.terms.items():
            if feature in features and len(terms.later) <= room:
                chosen.append(terms)
                room -= len(terms.later)
        return chosen

    @staticmethod
    def _room(overlap: Overlap) -> int:
        units = min(overlap.earlier / overlap.unit_sizes[0], overlap.later / overlap.unit_sizes[1])
        return max(int(min(min(overlap.earlier, overlap.later) / _ROWS_PER_TERM, units / _UNITS_PER_TERM)), 1)

    @cached_property
    def _contexts(self) -> dict[int, list[tuple[int, Overlap]]]:
        """For each later context that can be tested, the earlier ones to test it against."""
        assert self.pair.sketches
        pair, (first, second), contexts = self.pair, self.pair.sketches, {}
        for k, m in pair.matched:
            around = pair.around(k, m)
            if pair.reliable(k, m) and second.rows[1 + m] and first.rows[1:][around].all():
                contexts[m] = [(r, pair.overlap_in(r, m)) for r in around]
        return contexts

    @cached_property
    def whole(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each table's gram and meat, with the contexts that both have weighted alike."""
        assert self.pair.sketches
        same = [(k, m) for m, [(k, _), *_] in self._contexts.items() if self.pair.aligned]
        slabs = 1 + np.array(same, int).reshape(-1, 2).T
        rows = np.array([one.rows[own] for one, own in zip(self.pair.sketches, slabs, strict=True)], float)
        common = 1 / (1 / rows).sum(0)
        sums = []
        for sketch, own, sizes in zip(self.pair.sketches, slabs, rows, strict=True):
            weights = common / sizes * sizes.sum() / max(common.sum(), 1)
            gram = sketch.gram[0] + np.tensordot(weights - 1, sketch.gram[own], 1)
            sums.append((gram, sketch.meat[0] * (1 + sizes @ (weights**2 - 1) / sketch.rows[0])))
        return sums

    def _varying(self, terms: MatchedTerms, k: int, m: int) -> np.ndarray:
        """Which terms vary in both contexts. That of a level which a context lacks is mere rounding there."""
        assert self.pair.sketches
        shares = []
        for sketch, places, slab in zip(self.pair.sketches, terms[:2], (1 + k, 1 + m), strict=True):
            whole, own = (sketch.gram[one].diagonal()[places] / sketch.rows[one] for one in (0, slab))
            shares.append(own / (whole + 1e-30))
        return np.minimum(*shares) > _LEAST_VARIANCE

    def _regression(
        self,
        feature: str,
        held: Collection[str],
        output: int,
        context: tuple[int, int] | None,
        overlap: Overlap,
    ) -> Difference:
        assert self.pair.sketches
        own = self.terms[feature]
        model = [own, *self.fitting([name for name in held if name != feature], overlap)]
        outputs, size, estimates = (self.pair.names.outputs[output], output), len(own.later), []
        for side, sketch in enumerate(self.pair.sketches):
            slab = 1 + context[side] if context else 0
            gram, meat = (sketch.gram[slab], sketch.meat[slab]) if context else self.whole[side]
            places = [place for terms in model for place in (terms.earlier, terms.later)[side]]
            both = [*places, len(sketch.column) + outputs[side]]
            own_meat, noise = meat[outputs[side]][np.ix_(places, places)], sketch.noise[slab, outputs[side]]
            estimates.append(coefficients(gram[np.ix_(both, both)], own_meat, noise, sketch.rows[slab], size))
        first = self.pair.sketches[0]
        if context:
            varying = self._varying(own, *context)
            estimates = [one.without(~varying, 1 / overlap.earlier) for one in estimates]
        variances = first.gram[0][np.ix_(own.earlier, own.earlier)].astype(float) / first.rows[0]
        strength, directions = np.linalg.eigh(variances)
        # Powers of a column with few values are not all distinct.
        distinct = strength >= 1e-4 * strength[-1]
        metric = (directions * np.sqrt(strength.clip(1e-12)))[:, distinct | (strength == strength[-1])].T
        metric *= np.sign(metric[:, :1])
        after = estimates[1].mapped(self.target_unit(output) * metric @ own.to_earlier)
        return self._contrast(estimates[0].mapped(metric), after, overlap)

    def _product(
        self, places: list[np.ndarray], output: int, earlier: int, later: int, overlap: Overlap
    ) -> Difference:
        assert self.pair.sketches
        first, second = self.pair.sketches
        ratio = first.spread[first.paired[places[0]]].prod() / (
            second.spread[second.paired[places[1]]].prod() or 1
        )
        unit = self.target_unit(output) * ratio
        old, new = (earlier, self.pair.names.outputs[output], *places[0]), (later, output, *places[1])
        before = EffectEstimate.of(first.products[old], first.product_errors[old])
        after = EffectEstimate.of(unit * second.products[new], unit * second.product_errors[new])
        return self._contrast(before, after, overlap)

    def _contrast(self, before: EffectEstimate, after: EffectEstimate, overlap: Overlap) -> Difference:
        return Difference.of(before, after, overlap, self.allowance)

    def _stored_slopes(self, feature: str) -> Iterator[Aspect]:
        """Every run has a slope for each column in each context, adjusted for what it selected there."""
        pair = self.pair
        for new, old in pair.names.outputs.items():
            for earlier, later in pair.columns(feature):
                before, after = (
                    np.array(
                        [
                            one.selection.evidence[name][:, output, column]
                            for name in ("slopes", "slope_errors")
                        ]
                    )
                    for one, output, column in ((pair.a, old, earlier), (pair.b, new, later))
                )
                after *= np.array([[pair.names.sign], [1]]) / self.target_factor
                if aspect := self._stored_aspect(before, after, new):
                    yield aspect

    def _stored_aspect(self, before: np.ndarray, after: np.ndarray, output: int) -> Aspect | None:
        """From the slopes and their errors (2, K) of one column. Shared rows only make this cautious."""
        pair = self.pair
        known = [(k, m) for k, m in pair.matched if np.isfinite(before[1, k] + after[1, m]) and before[1, k]]
        if not known:
            return None
        earlier, later = np.transpose(known)
        rows = [np.array([one.rows for one in audit.summary.contexts]) for audit in (pair.a, pair.b)]
        # An error times the root of its rows is the noise's spread over the column's.
        unexplained = 1 - np.clip(pair.a.summary.prediction.skill or 0, 0, 0.99)
        unit = np.sqrt(unexplained) / np.median(before[1, earlier] * np.sqrt(rows[0][earlier].clip(max=4096)))

        def contrast(first: np.ndarray, second: np.ndarray) -> Difference:
            weights = 1 / (1 / rows[0][first] + 1 / rows[1][second])
            estimates = []
            for (values, errors), own in ((before, first), (after, second)):
                shares = np.bincount(own, weights / weights.sum() * unit)[np.unique(own)]
                own = np.unique(own)
                estimates.append(
                    EffectEstimate.of(shares @ values[own], float(np.linalg.norm(shares * errors[own])))
                )
            overlap = Overlap(
                rows[0][np.unique(first)].sum(), rows[1][second].sum(), 0, pair.overlap.unit_sizes
            )
            return Difference.of(estimates[0], estimates[1], overlap, max(self.allowance, _UNLIKE_ADJUSTMENT))

        contexts = {
            m: [contrast(np.array([r]), np.array([m])) for r in pair.around(k, m)]
            for k, m in known
            if len(known) > 1 and pair.reliable(k, m) and np.isfinite(before[1, pair.around(k, m)]).all()
        }
        return Aspect(contrast(earlier, later), contexts, output)


def _conversion(first: Sketch, second: Sketch, keys: list[tuple[int, int, int]]) -> np.ndarray:
    """Expand each later term, a power of `scale` times the earlier column plus `offset`, in the earlier terms."""
    matrix = np.zeros((len(keys), len(keys)))
    for place, (earlier, later, power) in enumerate(keys):
        scale = first.spread[earlier] / second.spread[later]
        offset = (first.mean[earlier] - second.mean[later]) / second.spread[later]
        matrix[place, place] = scale**power
        for lower in range(1, power):
            matrix[place - power + lower, place] = (
                comb(power, lower) * scale**lower * offset ** (power - lower)
            )
    return matrix

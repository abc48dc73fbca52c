"""Each feature's effect in the two tables, from what their runs stored. Sizes are in SDs of the target."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from cstg.drift.change import EffectEstimate, EffectPair, Overlap
from cstg.drift.mix import Margins
from cstg.drift.pair import Pair
from cstg.drift.sketch import BLANK, Sketch
from cstg.glm.sums import robust_estimate

_ROWS_PER_TERM, _UNITS_PER_TERM = 6, 4
_FEWEST_AT_A_LEVEL = 5
_LEAST_VARIANCE = 0.1  # of a term in one context, as a share of that in the whole table


class Component(NamedTuple):
    """One thing to test about a feature: in the `whole` table, and by later context.

    A context between two earlier ones has a contrast with each. `partner` names the other side of a product.
    """

    whole: EffectPair
    contexts: dict[int, list[EffectPair]]
    output: int
    partner: str | None = None


class MatchedTerms(NamedTuple):
    """The places of a feature's terms in either sketch. `to_earlier` turns later coefficients into earlier ones."""

    earlier: list[int]
    later: list[int]
    to_earlier: np.ndarray


@dataclass(frozen=True, eq=False)
class Contrasts:
    """`whole` has each table's gram and meat, with the contexts weighted alike.

    The later target is divided by `target_factor`, if its units changed.
    """

    pair: Pair
    whole: list[tuple[np.ndarray, np.ndarray]]
    margins: Margins
    target_factor: float = 1.0

    def adjusted(self, feature: str, held: Collection[str]) -> list[Component]:
        """The feature's effect with the features `held` fixed in both tables, where the sketches allow."""
        if feature not in self.terms:
            return []
        components = []
        for output in self.pair.names.outputs:
            whole = self._regression(feature, held, output, None, self.pair.overlap)
            contexts = {
                m: [self._regression(feature, held, output, (k, m), overlap) for k, overlap in earlier]
                for m, earlier in self.pair.testable.items()
                if min(self._max_terms(overlap) for _, overlap in earlier) >= len(self.terms[feature].later)
                and all(self._is_summed(feature, k, m) for k, _ in earlier)
                and all(self._varying(self.terms[feature], k, m).any() for k, _ in earlier)
            }
            components.append(Component(whole, contexts, output))
        return components

    def alone(self, feature: str) -> list[Component]:
        """The slope in each of the feature's columns, given only the context."""
        (first, second), components = self.pair.sketches, []
        for new, old in self.pair.names.outputs.items():
            for earlier, later in self.pair.columns(feature):
                if np.isfinite(first.slope_errors[old, earlier] + second.slope_errors[new, later]):
                    unit = self.target_unit(new) * first.sd[earlier] / second.sd[later]
                    before = EffectEstimate.of(first.slopes[old, earlier], first.slope_errors[old, earlier])
                    after = EffectEstimate.of(
                        unit * second.slopes[new, later], unit * second.slope_errors[new, later]
                    )
                    whole = EffectPair.of(before, after, self.pair.overlap, self.margins.crude)
                    components.append(Component(whole, {}, new))
        return components

    def products(self, feature: str) -> list[Component]:
        """The feature's interactions that either audit discovered."""
        components = []
        for partner in self.pair.partners(feature):
            columns = self.pair.columns(feature) + self.pair.columns(partner)
            if len(columns) != 2:
                continue
            places = [
                np.flatnonzero(np.isin(one.paired, own))
                for one, own in zip(self.pair.sketches, np.transpose(columns), strict=True)
            ]
            for output in self.pair.names.outputs if len(places[0]) == len(places[1]) == 2 else ():
                whole = self._product(places, output, 0, 0, self.pair.overlap)
                contexts = {
                    m: [self._product(places, output, 1 + k, 1 + m, overlap) for k, overlap in earlier]
                    for m, earlier in self.pair.testable.items()
                }
                components.append(Component(whole, contexts, output, partner))
        return components

    def target_unit(self, output: int) -> float:
        """What turns a later output's SDs into the earlier one's."""
        (first, second), names = self.pair.sketches, self.pair.names
        ratio = second.target_sd[output] / first.target_sd[names.outputs[output]]
        return float(names.sign * ratio / self.target_factor)

    @cached_property
    def terms(self) -> dict[str, MatchedTerms]:
        """Of each watched feature that both sketches have terms for, strongest first."""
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
        first, second = self.pair.sketches
        columns = [(i, j) for i, j in self.pair.columns(feature) if first.sd[i] and second.sd[j]]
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
            columns = common[1 : 1 + self._max_terms(self.pair.overlap)]
        elif feature in self.pair.shaped("curve"):
            powers += [2, 3]
        wanted = [(i, j, power) for i, j in columns for power in powers]
        if columns and feature in self.pair.shaped("missing"):
            wanted.append((*self.pair.columns(feature)[0], BLANK))
        return wanted

    def fitting(self, features: Collection[str], overlap: Overlap) -> list[MatchedTerms]:
        """The terms of as many of `features` as the rows can bear."""
        chosen, room = [], self._max_terms(overlap)
        for feature, terms in self.terms.items():
            if feature in features and len(terms.later) <= room:
                chosen.append(terms)
                room -= len(terms.later)
        return chosen

    @staticmethod
    def _max_terms(overlap: Overlap) -> int:
        units = min(overlap.earlier / overlap.unit_sizes[0], overlap.later / overlap.unit_sizes[1])
        return max(int(min(min(overlap.earlier, overlap.later) / _ROWS_PER_TERM, units / _UNITS_PER_TERM)), 1)

    def _is_summed(self, feature: str, k: int, m: int) -> bool:
        """Whether both contexts have the cross-products of all the feature's terms."""
        (first, second), terms = self.pair.sketches, self.terms[feature]
        return bool(max(terms.earlier) < first.summed[1 + k] and max(terms.later) < second.summed[1 + m])

    def _varying(self, terms: MatchedTerms, k: int, m: int) -> np.ndarray:
        """Which terms vary in both contexts. That of a level which a context lacks is mere rounding there."""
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
    ) -> EffectPair:
        own = self.terms[feature]
        others = [name for name in held if name != feature and name in self.terms]
        others = [name for name in others if not context or self._is_summed(name, *context)]
        model = [own, *self.fitting(others, overlap)]
        outputs, size, estimates = (self.pair.names.outputs[output], output), len(own.later), []
        for side, sketch in enumerate(self.pair.sketches):
            slab = 1 + context[side] if context else 0
            gram, meat = (sketch.gram[slab], sketch.meat[slab]) if context else self.whole[side]
            places = [place for terms in model for place in (terms.earlier, terms.later)[side]]
            both = [*places, len(sketch.column) + outputs[side]]
            own_meat, noise = meat[outputs[side]][np.ix_(places, places)], sketch.noise[slab, outputs[side]]
            fit = robust_estimate(gram[np.ix_(both, both)], own_meat, noise, sketch.rows[slab], size)
            estimates.append(EffectEstimate(*fit))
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
        return EffectPair.of(estimates[0].mapped(metric), after, overlap, self.margins.standardised)

    def _product(
        self, places: list[np.ndarray], output: int, earlier: int, later: int, overlap: Overlap
    ) -> EffectPair:
        first, second = self.pair.sketches
        ratio = first.sd[first.paired[places[0]]].prod() / (second.sd[second.paired[places[1]]].prod() or 1)
        unit = self.target_unit(output) * ratio
        old, new = (earlier, self.pair.names.outputs[output], *places[0]), (later, output, *places[1])
        before = EffectEstimate.of(first.products[old], first.product_errors[old])
        after = EffectEstimate.of(unit * second.products[new], unit * second.product_errors[new])
        return EffectPair.of(
            before, after, overlap, self.margins.standardised if later else self.margins.crude
        )


def _conversion(first: Sketch, second: Sketch, keys: list[tuple[int, int, int]]) -> np.ndarray:
    """Expand each later term, a power of `scale` times the earlier column plus `offset`, in the earlier terms."""
    matrix = np.zeros((len(keys), len(keys)))
    for place, (earlier, later, power) in enumerate(keys):
        scale = first.sd[earlier] / second.sd[later]
        offset = (first.mean[earlier] - second.mean[later]) / second.sd[later]
        matrix[place, place] = scale**power
        for lower in range(1, power):
            matrix[place - power + lower, place] = (
                comb(power, lower) * scale**lower * offset ** (power - lower)
            )
    return matrix

"""How stable the selection is: overall, in each context, and for each feature."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cstg.config import AuditConfig
from cstg.config.audit import DEFAULT_MIN_STABILITY
from cstg.data.records import FEWEST_GROUPS, FEWEST_ROWS, TableSummary
from cstg.reproducibility import evidence, nogueira, planning, records
from cstg.selection.matrix import Selection

_NOTICED = 0.2  # a feature selected less often than this is not discussed
_CLEAR_GAP = 0.5  # between a feature's frequencies in two contexts
_MOST_EFFECTS = 100


@dataclass(frozen=True)
class SelectionMatrix:
    """Z at the threshold of `config`, with what it takes to read it. A stored run has all of this.

    `columns` names the encoded columns, and `groups` counts the groups in each context. `differing` names
    the features whose effect is shown to differ between contexts.
    """

    selection: Selection
    config: AuditConfig
    table: TableSummary
    columns: Sequence[str]
    groups: Sequence[int | None]
    differing: Collection[str]

    @cached_property
    def Z(self) -> np.ndarray:
        return self.selection.gates > self.config.threshold

    @property
    def measured(self) -> np.ndarray:
        """Z for the statistics. To them, a table without features is one in which none was ever selected."""
        return self.Z if self.Z.size else np.zeros((*self.Z.shape[:2], 1), bool)

    @cached_property
    def frequency(self) -> np.ndarray:
        return self.Z.mean(0)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.array([context.weight for context in self.table.reference_contexts])

    def analyse(
        self, adjusted: float | None = None, interchangeable: list[records.InterchangeableGroup] | None = None
    ) -> records.StabilityAnalysis:
        """The two arguments take the table's correlations, and are passed on."""
        Z, config, weights = self.measured, self.config, self.weights
        alpha, paired = config.alpha, config.paired
        minimum = DEFAULT_MIN_STABILITY if config.min_stability is None else config.min_stability
        kappa = config.kappa if config.kappa and config.kappa < len(Z) else None  # fits may have failed
        overall = nogueira.stability(
            Z, alpha, weights=weights, paired=paired, kappa=kappa, subsets=config.subsets
        )
        contexts = [self._context(k, stability) for k, stability in enumerate(overall.contexts)]
        accumulation = planning.accumulation(Z, alpha, weights=weights, paired=paired)
        return records.StabilityAnalysis(
            resamples=records.Resamples(
                requested=config.resamples,
                used=len(Z),
                failed=config.resamples - len(Z),
                scheme=config.scheme,
                needed=planning.resamples_needed(Z, minimum, alpha, weights=weights, paired=paired),
            ),
            stability=records.OverallStability(**overall.as_dict(), adjusted=adjusted),
            features=self._feature_lists(contexts),
            contexts=contexts,
            interchangeable=interchangeable,
            criteria=records.Criteria(
                min_stability=minimum, threshold=config.threshold, stable_frequency=config.stable_frequency
            ),
            accumulation=[records.AccumulationPoint(**point) for point in accumulation],
            halves=records.HalfAgreement(**evidence.half_agreement(Z, alpha, weights=weights))
            if paired
            else None,
        )

    def _context(self, k: int, stability: nogueira.Stability) -> records.ContextSummary:
        reference, groups, names = self.table.reference_contexts[k], self.groups[k], self.table.features
        frequency, often = self.frequency[k], self.config.stable_frequency
        reliable = reference.rows >= FEWEST_ROWS and (groups is None or groups >= FEWEST_GROUPS)
        ranked = np.argsort(-frequency, kind="stable")
        stable = ranked[frequency[ranked] >= often] if reliable else []
        noticed = ranked[frequency[ranked] >= _NOTICED][:_MOST_EFFECTS]
        return records.ContextSummary(
            **reference.as_dict(),
            groups=groups,
            reliable=reliable,
            stability=records.StabilityRecord(**stability.as_dict()),
            selected=[names[j] for j in stable],
            frequency=dict(zip(names, frequency.tolist(), strict=True)),
            effects={names[j]: self._effect(k, j) for j in noticed},
            shah_samworth_bound=evidence.shah_samworth_bound(self.measured[:, k], often)
            if self.config.paired
            else None,
            false_selection_bound=evidence.false_selection_bound(self.measured[:, k], often)
            if self.config.paired
            else None,
        )

    def _effect(self, k: int, j: int) -> records.ModelEffect:
        """Feature j's effect in context k, over the resamples that selected it there."""
        effects = self.selection.effects[self.Z[:, k, j], k, j]
        low, size, high = np.quantile(effects, [0.05, 0.5, 0.95]).tolist()
        columns = self.selection.columns_of(j)
        slopes = self.selection.evidence["model_slopes"][k][:, columns]  # (outputs, columns)
        name, outcome = self.table.features[j], self.table.outcome
        labels = [f"higher {name}" if self.columns[c] == name else self.columns[c] for c in columns]
        direction = None
        if len(slopes) > 1:
            output, column = np.unravel_index(slopes.argmax(), slopes.shape)
            detail = f"{labels[column]} goes with {outcome.moved(True, int(output))}"
        elif len(columns) > 1:
            highest, lowest = labels[slopes.argmax()], labels[slopes.argmin()]
            detail = f"{outcome.quantity} is highest with {highest} and lowest with {lowest}"
        elif low > 0 or high < 0:
            direction = "up" if low > 0 else "down"
            detail = f"{labels[0]} goes with {outcome.moved(low > 0)}"
        else:
            direction, detail = "mixed", f"{name} has no consistent direction"
        return records.ModelEffect(size=size, range=(low, high), direction=direction, detail=detail)

    def _feature_lists(self, contexts: list[records.ContextSummary]) -> records.FeatureLists:
        """Sort the features by how far they can be trusted. Contexts with too few rows have no say."""
        reliable = [k for k, context in enumerate(contexts) if context.reliable]
        peak = self.frequency[reliable or slice(None)].max(0)
        ranked = np.lexsort((-self.frequency.mean(0), -peak))
        lists = records.FeatureLists(everywhere=[], somewhere={}, unstable=[], context_dependent=[])
        for j in ranked[peak[ranked] >= _NOTICED]:
            name = self.table.features[j]
            stable_in = [k for k in reliable if self.frequency[k, j] >= self.config.stable_frequency]
            if not stable_in:
                lists.unstable.append(name)
            elif stable_in == reliable:
                lists.everywhere.append(name)
            else:
                lists.somewhere[name] = [contexts[k].label for k in stable_in]
            if pairs := self._differing_contexts(j, reliable):
                more = [contexts[k].label for k in sorted({high for high, _ in pairs})]
                less = [contexts[k].label for k in sorted({low for _, low in pairs})]
                lists.context_dependent.append(
                    records.ContextDependence(feature=name, selected_in=more, not_in=less)
                )
        return lists

    def _differing_contexts(self, j: int, reliable: list[int]) -> list[tuple[int, int]]:
        """The pairs of contexts in whose first feature j is selected clearly more than in the second."""
        if self.table.features[j] not in self.differing:
            return []
        frequency = self.frequency[:, j]
        return [
            (a, b) for a in reliable for b in reliable if frequency[a] - frequency[b] >= _CLEAR_GAP - 1e-9
        ]

"""Every feature in one table, the discoveries' effects in another, and what opening a feature shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cstg.discovery.records import OVERALL, Curve, Effect
from cstg.report import effect_charts, story
from cstg.report.charts import Cell, Grid, Panels, Ranges
from cstg.report.effect_charts import curves_of, effects_of
from cstg.report.effect_text import comparison, figures, p_value
from cstg.report.feature_charts import share_cells
from cstg.report.text import by_context, context_names, percent, places, score, short, some
from cstg.results.audit import Audit
from cstg.results.summary import ListedDiscovery, Summary

_MOST_CARDS = 60
_MOST_COPIES = 5  # rows of a card's grid

# What became of a feature, in the table's order.
STATUSES = {
    "discovery": "It matters, given all the other columns.",
    "in a discovered group": "At least one of its group matters. The rows cannot tell which.",
    "stable": "It is selected again and again.",
    "stable, not discovered": "It is selected again and again, but is not shown to matter given the others.",
    "selected at times": "Some resamples selected it, too few to make it stable.",
    "never selected": "It was offered to the fits, and none selected it.",
    "screened out": "No resample kept it for training, as it showed too little on a first search.",
}


@dataclass(frozen=True)
class FeatureRow:
    """`selected` and `gate` are the highest of any context, and `gates` has the mean gate in each."""

    index: int
    name: str
    status: str
    q: str
    selected: str
    gate: str
    stable_in: str
    copies: str
    gates: str


@dataclass(frozen=True)
class Card:
    """One feature, opened. `discovery` is the one that names it."""

    index: int
    name: str
    discovery: ListedDiscovery | None
    sentences: list[str]
    shapes: list[Panels | Ranges]
    grid: Grid


@dataclass(frozen=True, eq=False)
class FeatureTable:
    result: Audit

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.result.features)}

    @cached_property
    def discovered(self) -> dict[str, ListedDiscovery]:
        """The strongest discovery that names each feature, in their order."""
        found: dict[str, ListedDiscovery] = {}
        for discovery in self.result.summary.discoveries or ():
            for name in discovery.features:
                found.setdefault(name, discovery)
        return found

    @cached_property
    def copies(self) -> dict[int, dict[int, float]]:
        """For each feature, its near copies and their correlations with it."""
        evidence, copies = self.result.selection.evidence, dict[int, dict[int, float]]()
        if "copy_pairs" in evidence:
            for (one, other), r in zip(
                evidence["copy_pairs"].tolist(), evidence["copy_correlations"], strict=True
            ):
                copies.setdefault(one, {})[other] = copies.setdefault(other, {})[one] = float(r)
        return {j: dict(sorted(own.items(), key=lambda pair: -abs(pair[1]))) for j, own in copies.items()}

    @cached_property
    def rows(self) -> list[FeatureRow]:
        """The discoveries first, and then the features that were selected most."""
        result, summary = self.result, self.result.summary
        reliable = [k for k, context in enumerate(summary.contexts) if context.reliable]
        frequency, gates = result.Z.mean(0), result.selection.gates.mean(0)
        peak, widest = (values[reliable or slice(None)].max(0) for values in (frequency, gates))
        stable_in = dict.fromkeys(summary.features.everywhere, "everywhere")
        stable_in |= {name: places(summary, labels) for name, labels in summary.features.somewhere.items()}
        # A fit gives a weight to every feature that it was offered, also to one that it shuts out.
        offered = np.asarray(result.selection.weights.any((0, 1))) | (summary.screened is None)
        selected, opened = frequency.max(0) > 0, gates.max(0) >= 0.005
        ranked = np.lexsort((~offered, -widest, -frequency.mean(0), -peak)).tolist()
        rows = []
        for j in dict.fromkeys([*map(self.index.__getitem__, self.discovered), *ranked]):
            name = result.features[j]
            row = FeatureRow(
                index=j,
                name=name,
                status=self._status(name, name in stable_in, selected[j], offered[j]),
                q=story.q_value(self.discovered[name].q) if name in self.discovered else "",
                selected=percent(peak[j]),
                gate=score(widest[j]),
                stable_in=stable_in.get(name, ""),
                copies=self._copies_text(j),
                gates=" ".join(f"{gate:.2f}" for gate in gates[:, j].tolist()) if opened[j] else "",
            )
            rows.append(row)
        return rows

    @cached_property
    def cards(self) -> dict[int, Card]:
        """By feature index. A group's first feature stands for it, so those come first."""
        firsts = {discovery.features[0] for discovery in self.discovered.values()}
        rows = sorted(self.rows[: 10 * _MOST_CARDS], key=lambda row: row.name not in firsts)
        return {row.index: self._card(row) for row in rows[:_MOST_CARDS]}

    def _status(self, name: str, stable: bool, selected: bool, offered: bool) -> str:
        if discovery := self.discovered.get(name):
            return "discovery" if len(discovery.features) == 1 else "in a discovered group"
        if stable:
            return "stable" if self.result.summary.discoveries is None else "stable, not discovered"
        if selected:
            return "selected at times"
        return "never selected" if offered else "screened out"

    def _copies_text(self, j: int) -> str:
        if j not in self.copies:
            return ""
        names = [f"{short(self.result.features[other])} ({score(r)})" for other, r in self.copies[j].items()]
        return some(names, 3)

    def _card(self, row: FeatureRow) -> Card:
        summary, discovery = self.result.summary, self.discovered.get(row.name)
        sentences = [STATUSES[row.status]]
        if discovery:
            sentences = list(_claim(summary, discovery))
        elif summary.verdict != "fail":
            sentences += _direction(summary, row.name)
        measured: list[Effect | Curve] = [*effects_of(summary, row.name), *curves_of(summary, row.name)]
        if discovery and discovery.differs and {one.context for one in measured} == {OVERALL}:
            sentences.append("The contexts are too many or too small to estimate it in each.")
        if row.copies:
            sentences.append(f"Near copies, with their correlations: {row.copies}.")
        twins = {self.result.features[j] for j in self.copies.get(row.index, ())} & set(self.discovered)
        if discovery and (fixed := sorted(twins - set(discovery.features))):
            sentences.append(
                f"The effect shown holds {some(fixed)} fixed, so it is not that of both together."
            )
        shapes = effect_charts.shapes(summary, row.name)
        return Card(row.index, row.name, discovery, sentences, shapes, self._grid(row.index, discovery))

    def _grid(self, j: int, discovery: ListedDiscovery | None) -> Grid:
        """How often the feature and those like it are selected in each context, and its gates."""
        result, summary = self.result, self.result.summary
        group = [self.index[name] for name in discovery.features] if discovery else []
        for turns in summary.interchangeable or ():
            if result.features[j] in turns.features:
                group += [self.index[name] for name in turns.features]
        alike = list(dict.fromkeys([j, *group, *self.copies.get(j, ())]))
        shown = alike[: _MOST_COPIES + 1]
        names = [result.features[one] for one in shown]
        cells = [share_cells(result, [one]) for one in shown]
        if len(alike) > 1:
            names.append("any of these" if alike == shown else f"any of all {len(alike)}")
            cells.append(share_cells(result, alike))
        if result.config.gated:
            names.append(f"mean gate of {short(result.features[j], 24)}")
            gates = result.selection.gates[:, :, j].mean(0).tolist()
            cells.append([Cell(score(gate), gate, unsigned=True) for gate in gates])
        return Grid("Selected in % of resamples", names, context_names(summary), cells)


def _claim(summary: Summary, discovery: ListedDiscovery) -> Iterator[str]:
    """What a discovery says, and what it does not."""
    subject = "It" if len(discovery.features) == 1 else f"At least one of {some(discovery.features, 12)}"
    partial = len(discovery.contexts) < len(summary.contexts)
    where = f", in {places(summary, discovery.contexts, 24)}" if partial else ""
    q = f"q = {story.q_value(discovery.q)}".replace("= ≤", "≤ ")
    yield f"{subject} matters, given all the other columns{where} ({q})."
    if summary.is_in_doubt(discovery.features):
        yield "This is unconfirmed: see the warnings at the top."
    if len(discovery.features) > 1:
        yield f"The rows cannot tell which, so the effect of {short(discovery.features[0])} stands for them all."
    if discovery.partners:
        yield f"Its effect depends on {some(discovery.partners)}."
    if discovery.differs_p is not None and len(summary.contexts) > 1:
        p = "p < 0.001" if discovery.differs_p < 0.001 else f"p = {discovery.differs_p:.3f}"
        if summary.has_finding("discovery_on_logarithm"):
            p += ", on the target's logarithm"
        if discovery.differs:
            yield f"The effect differs {by_context(summary.data)} (adjusted {p})."
        else:
            unclaimed = ", so it may act in the others too" * partial
            yield f"The effect was not shown to differ {by_context(summary.data)} (adjusted {p}){unclaimed}."
            yield "Each context's figure is drawn towards the overall one."


def _direction(summary: Summary, name: str) -> list[str]:
    """The fits' own slope, where the contexts agree on it."""
    details = {context.effects[name].detail for context in summary.contexts if name in context.effects}
    if len(details) != 1:
        return []
    return [f"In the fits that selected it, {short(details.pop(), 200)}."]


def effect_rows(summary: Summary) -> list[Sequence[str]]:
    """Feature, comparison, context, estimate, low, high, the ordinary low, high and p, and q. Overall ones first."""
    rows = []
    q_values = {one.features[0]: story.q_value(one.q) for one in summary.discoveries or ()}
    for effect in summary.inference.effects if summary.inference else ():
        plain = ["", ""]
        if effect.plain_low is not None and effect.plain_high is not None:
            plain = figures(effect, [effect.plain_low, effect.plain_high])
        q = q_values.get(effect.feature, "") * effect.claimed
        rows.append(
            [
                effect.feature,
                comparison(effect),
                effect.context,
                *figures(effect),
                *plain,
                p_value(effect.p),
                q,
            ]
        )
    return sorted(rows, key=lambda row: row[2] != OVERALL)


def coefficient_rows(result: Audit) -> list[Sequence[str]]:
    """Column, comparison, estimate, low, high and p of the panel's table of coefficients."""
    effects = result.panel.record.coefficients if result.panel else None
    return [[one.feature, comparison(one), *figures(one), p_value(one.p)] for one in effects or ()]

"""What changed between two audits, and whether chance alone would explain it.

It takes only what the two runs stored, so `--baseline` and `cstg compare` are one and the same.
"""

from typing import NamedTuple

from cstg.drift import frequencies, mix, wording
from cstg.drift.columns import ColumnShifts
from cstg.drift.contrasts import Contrasts
from cstg.drift.effects import effect_alarms
from cstg.drift.faults import column_alarms
from cstg.drift.pair import Pair
from cstg.drift.skill import skill_alarm
from cstg.drift.wording import sentences
from cstg.results.audit import Audit
from cstg.results.comparison import (
    Alarm,
    ColumnChanges,
    ComparisonSummary,
    ContextMatches,
    EffectChange,
    Outline,
)

__all__ = ["compare_audits", "sentences"]

_VISIBLE = 16.0  # the chi-square at which a feature's effect shows in the stored sums


class _Evidence(NamedTuple):
    alarms: list[Alarm]
    effects: list[EffectChange]
    notes: list[str]


def compare_audits(a: Audit, b: Audit) -> ComparisonSummary:
    """Compare the later audit `b` with the earlier `a`, at the later one's `alpha` and `min_change`.

    Columns and contexts are matched by name and value.
    """
    pair = Pair(a, b)
    moves = frequencies.moves(pair)
    comparable = not (pair.same_table or pair.other_target or pair.other_design)
    evidence = _evidence(pair, moves) if comparable else _Evidence([], [], [])
    contexts, columns = _contexts(pair), _columns(pair)
    conclusive = bool(evidence.alarms) or not (comparable and wording.lacks_power(pair, evidence.effects))
    return ComparisonSummary(
        format_version=1,
        drifted=bool(evidence.alarms),
        conclusion=wording.conclusion(pair, evidence.alarms, conclusive),
        conclusive=conclusive,
        alarms=evidence.alarms,
        alpha=pair.alpha,
        min_change=pair.min_change,
        before=_outline(a),
        after=_outline(b),
        new_rows=pair.new_rows if pair.sketches else None,
        effects=evidence.effects,
        changes=frequencies.judged(pair, moves, evidence.alarms),
        contexts=contexts,
        columns=columns,
        notes=evidence.notes + wording.layout_notes(pair, contexts, columns),
    )


def _evidence(pair: Pair, moves: list[frequencies.Move]) -> _Evidence:
    """Check the columns, then the effects of those that are sound, and then the skill."""
    columns = ColumnShifts(pair)
    alarms = column_alarms(columns)
    broken = [alarm.feature for alarm in alarms if alarm.feature]
    target_factor, target_alarm = mix.target_units(pair)
    contrasts = Contrasts(pair, mix.allowance(columns, broken), target_factor)
    effects = effect_alarms(contrasts, broken)
    alarms += [columns.explained(alarm) for alarm in effects.alarms]

    named = {alarm.feature for alarm in alarms}
    untested = [
        name for name, strength in effects.strength.items() if strength < _VISIBLE and name not in named
    ]
    alarms += frequencies.flip_alarms(moves, untested)
    alarms += [alarm for alarm in (target_alarm, skill_alarm(contrasts)) if alarm]

    shifted = [name for name in columns.shifted() if name not in named]
    notes = wording.row_notes(pair, shifted, effects.slight, mix.context_shift(pair)[1])
    if not alarms:
        notes = wording.power_notes(pair, effects.changes) + notes
    return _Evidence(alarms, effects.changes, notes)


def _contexts(pair: Pair) -> ContextMatches:
    a, b, near = pair.a, pair.b, pair.distance <= pair.reach
    return ContextMatches(
        matched=[(a.contexts[k], b.contexts[m]) for k, m in pair.matched],
        added=[label for m, label in enumerate(b.contexts) if not near[:, m].any()],
        removed=[label for k, label in enumerate(a.contexts) if not near[k].any()],
    )


def _columns(pair: Pair) -> ColumnChanges:
    places = pair.names.features
    return ColumnChanges(
        added=[name for name, (earlier, _) in places.items() if earlier is None],
        removed=[name for name, (_, later) in places.items() if later is None],
        reordered=pair.names.reordered,
    )


def _outline(audit: Audit) -> Outline:
    summary = audit.summary
    return Outline(
        folder=audit.address,
        target=summary.data.target,
        rows=summary.data.rows,
        digest=summary.data.digest,
        selector=summary.selector,
        verdict=summary.verdict,
        stability=summary.stability,
        prediction=summary.prediction,
        findings=summary.findings,
        selected={context.label: context.selected for context in summary.contexts},
        found=summary.found_features,
    )

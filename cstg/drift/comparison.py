"""What changed between two audits, and whether chance alone would explain it.

It takes only what the runs stored, so `--baseline` and `cstg compare` are one and the same.
"""

from typing import NamedTuple

from cstg.drift import frequencies, mix, power, wording
from cstg.drift.columns import ColumnShifts
from cstg.drift.contrasts import Contrasts
from cstg.drift.effects import effect_alarms
from cstg.drift.faults import column_alarms, lost_rows_alarms
from cstg.drift.line import LineEnd
from cstg.drift.pair import Pair
from cstg.drift.signatures import signature_change
from cstg.drift.skill import skill_alarm
from cstg.drift.wording import heading, sentences
from cstg.results.audit import Audit
from cstg.results.comparison import (
    Alarm,
    ColumnChanges,
    ComparisonSummary,
    ContextMatches,
    EffectChange,
    Outline,
)

__all__ = ["compare_audits", "heading", "sentences"]

_VISIBLE = 16.0  # the chi-square at which a feature's effect shows in the stored sums


class _Evidence(NamedTuple):
    alarms: list[Alarm]
    effects: list[EffectChange]
    p_values: dict[tuple[str, str], float]
    notes: list[str]


def compare_audits(a: Audit, b: Audit) -> ComparisonSummary:
    """Compare the later audit `b` with the earlier `a`, at the later one's `alpha` and `min_change`.

    Columns and contexts are matched by name and value. If `a` ends a line, the alarms against its start are added.
    """
    pair = Pair(a, b)
    signature, moves = signature_change(pair), frequencies.moves(pair)
    evidence = _evidence(pair, moves)
    alarms = evidence.alarms + _since_the_start(a, b, evidence.alarms)
    contexts, columns = _contexts(pair), _columns(pair)
    is_open = not alarms and pair.is_comparable and pair.new_rows > 0
    unchecked = power.unchecked(pair, evidence.effects) if is_open else []
    notes = power.notes(pair, evidence.effects) if is_open else []
    changes = frequencies.judged(pair, moves, alarms, evidence.p_values)
    swapped = {name for both in signature.swapped for name in both} if signature else set()
    if alarms and isinstance(a, LineEnd):
        notes.append(wording.how_to_accept(b))
    return ComparisonSummary(
        format_version=1,
        drifted=bool(alarms),
        conclusion=wording.conclusion(pair, alarms, unchecked),
        conclusive=not (is_open and (unchecked or not pair.found_earlier)),
        signature=signature,
        alarms=alarms,
        alpha=pair.alpha,
        min_change=pair.min_change,
        before=_outline(a),
        after=_outline(b),
        line_start=_outline(a.start) if isinstance(a, LineEnd) else None,
        new_rows=pair.new_rows,
        effects=evidence.effects,
        changes=[one for one in changes if one.significant or one.feature not in swapped],
        contexts=contexts,
        columns=columns,
        notes=notes + evidence.notes + wording.layout_notes(pair, contexts, columns),
    )


def _since_the_start(a: Audit, b: Audit, known: list[Alarm]) -> list[Alarm]:
    """The changes that were too slow to show from one audit to the next."""
    if not isinstance(a, LineEnd) or a.start.summary.run.id == a.summary.run.id:
        return []
    pair, named = Pair(a.start, b), {alarm.feature or alarm.kind for alarm in known}
    return [
        alarm.replace(message=f"Since the start of the line: {alarm.message}", since_start=True)
        for alarm in _evidence(pair, frequencies.moves(pair)).alarms
        if (alarm.feature or alarm.kind) not in named
    ]


def _evidence(pair: Pair, moves: list[frequencies.Move]) -> _Evidence:
    """Check the rows and the columns, then the effects of the columns that are sound, and then the skill."""
    alarms = lost_rows_alarms(pair) if pair.is_comparable else []
    if not (pair.is_comparable and pair.new_rows):
        return _Evidence(alarms, [], {}, [])
    columns, contexts = ColumnShifts(pair), mix.ContextMix(pair)
    alarms += column_alarms(columns)
    broken = [alarm.feature for alarm in alarms if alarm.feature]
    target_factor, target_alarm = mix.target_units(pair)
    contrasts = Contrasts(pair, contexts.sums, mix.margins(columns, contexts, broken), target_factor)
    effects = effect_alarms(contrasts, broken)
    alarms += [columns.explained(alarm) for alarm in effects.alarms]

    named = {alarm.feature for alarm in alarms}
    untested = [
        name for name, strength in effects.strength.items() if strength < _VISIBLE and name not in named
    ]
    alarms += frequencies.flip_alarms(moves, untested)
    alarms += [alarm for alarm in (target_alarm, skill_alarm(contrasts)) if alarm]

    shifted = [name for name in columns.shifted() if name not in named]
    notes = wording.row_notes(pair, shifted, effects.slight, contexts.note)
    return _Evidence(alarms, effects.changes, effects.p_values, notes)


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
        name=summary.run.name,
        started=summary.run.started,
        folder=audit.address or summary.run.folder,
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

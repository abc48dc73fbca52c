"""A comparison in words."""

from cstg.data.spelling import fold
from cstg.drift.pair import Pair
from cstg.messages.phrases import count, first_few, listing, quote
from cstg.results.comparison import (
    Alarm,
    Change,
    ColumnChanges,
    ComparisonSummary,
    ContextMatches,
    EffectChange,
)


def sentences(comparison: ComparisonSummary) -> list[str]:
    """The answer, the alarms, what came and went with them, a word on the other moves, and the notes."""
    lines = [comparison.conclusion, *(alarm.message for alarm in comparison.alarms or [])]
    real: dict[str, list[Change]] = {}
    others: dict[str, list[Change]] = {}
    for change in comparison.changes:
        (real if change.significant else others).setdefault(f"{change.feature} {change.change}", []).append(
            change
        )
    for what, changes in real.items():
        shares = f"selected in {changes[0].before:.0%} of resamples before, {changes[0].after:.0%} now"
        more = f", and likewise in {count(len(changes) - 1, 'other context')}" if changes[1:] else ""
        lines.append(f"{what} ({changes[0].context}): {shares}{more}.")
    if others:
        moves = [
            f"{what} ({at[0].context if len(at) == 1 else f'{len(at)} contexts'})"
            for what, at in others.items()
        ]
        lines.append(f"Moved, but not shown to be drift: {first_few(moves, 8, between='; ')}.")
    return lines + comparison.notes


def conclusion(pair: Pair, alarms: list[Alarm], conclusive: bool) -> str:
    """The answer. Whatever makes the two audits unlike comes first."""
    targets = " and ".join(quote(one.summary.data.target) for one in (pair.a, pair.b))
    if pair.other_target:
        return f"The audits have different targets, {targets}, so what differs between them is not drift."
    if pair.other_design:
        return (
            f"The audits differ in {listing(pair.other_design)}, so what differs between them is not drift."
        )
    if pair.same_table:
        return "No drift: both audits are of the same data, so any difference comes from settings or seeds."
    preface = f"The audits have different targets, {targets}, taken here to be one. " * pair.target_renamed
    if alarms:
        features = list(dict.fromkeys(alarm.feature for alarm in alarms if alarm.feature))
        what = f"{first_few(features, 4)} changed" if features else "the skill fell"
        return f"{preface}Drift: {what} by more than chance would explain."
    if not pair.new_rows:
        return f"{preface}No drift found: every row of the later table was in the earlier one."
    if not pair.found_earlier:
        return f"{preface}No drift found, but the earlier audit found no feature, so no loss could be seen."
    if not conclusive:
        rows = count(pair.new_rows, "new row")
        sizes = f"{pair.a.summary.data.rows:,} earlier and {rows}"
        return f"{preface}No drift found, but the tables are too small to tell: {sizes}."
    return f"{preface}No drift found: what matters differs no more than chance would explain."


def _clearest(pair: Pair, effects: list[EffectChange]) -> EffectChange | None:
    """Of what the earlier audit found, the effect in which a change is easiest to see."""
    found = set(pair.found_earlier)
    return min((one for one in effects if one.feature in found), key=lambda one: one.detectable, default=None)


def lacks_power(pair: Pair, effects: list[EffectChange]) -> bool:
    """Whether the earlier audit found nothing, or even the loss of its clearest effect could well go unseen."""
    clearest = _clearest(pair, effects)
    is_faint = clearest is not None and clearest.detectable > 1
    return (is_faint or not pair.found_earlier) and pair.new_rows > 0


def power_notes(pair: Pair, effects: list[EffectChange]) -> list[str]:
    """What could have been seen."""
    if not pair.watched:
        return ["Neither audit found a feature, so there was no effect to test."]
    clearest = _clearest(pair, effects)
    if clearest is None or not pair.new_rows:
        return []
    share = clearest.detectable
    size = f"{share:.0%} of" if share <= 1 else f"{share:.1f} times"
    seen = f"A change of {size} the effect of {clearest.feature} would have been seen four times in five"
    return [f"{seen}. Smaller ones, or those in weaker features or in one context, can go unseen."]


def row_notes(pair: Pair, shifted: list[str], slight: list[str], contexts: str) -> list[str]:
    """What differs between the rows without being drift. `contexts` is the note on their mix, if any."""
    notes = []
    if pair.overlap.shared and pair.new_rows:
        shared = count(pair.b.summary.data.rows - pair.new_rows, "row")
        notes.append(f"The tables share {shared}, so the test is of the {pair.new_rows:,} that are new.")
    if slight:
        notes.append(f"Changed, but by less than min_change ({pair.min_change:g}): {listing(slight)}.")
    if watched := [name for name in shifted if name in pair.found_earlier]:
        notes.append(f"The mix of rows changed, which by itself is not drift: {listing(watched)} shifted.")
    if others := [name for name in shifted if name not in pair.found_earlier]:
        notes.append(f"Shifted, but not found to matter: {listing(others)}.")
    if contexts:
        notes.append(contexts)
    if pair.sketches is None:
        notes.append(
            "A run of format 1 stores less: curves, interactions and shared rows are not allowed for, and only "
            "large changes show. Audit its table again for the full comparison."
        )
    return notes


def layout_notes(pair: Pair, contexts: ContextMatches, columns: ColumnChanges) -> list[str]:
    """What differs in the settings, the columns and the contexts."""
    a, b = pair.a, pair.b
    lists = {
        "These settings differ, which can change the selection by itself: {}.": pair.changed_settings,
        "Columns added: {}.": columns.added,
        "Columns removed: {}.": columns.removed,
        "New contexts, with nothing to compare them with: {}.": contexts.added,
        "Contexts that are gone: {}.": contexts.removed,
        "Too few rows to judge: {}.": [b.contexts[m] for k, m in pair.matched if not pair.reliable(k, m)],
        "Compared with the nearest earlier point: {}. Audit with --baseline to keep the points fixed.": [
            later for earlier, later in contexts.matched if fold(earlier) != fold(later)
        ],
    }
    notes = [text.format(listing(items)) for text, items in lists.items() if items]
    if columns.reordered:
        notes.append("The columns were reordered, and are matched by name.")
    if min(len(a.Z), len(b.Z)) < 20:
        notes.append("With under 20 resamples, frequencies are rough.")
    return notes

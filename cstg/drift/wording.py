"""A comparison in words."""

from cstg.data.spelling import fold
from cstg.drift.pair import Pair
from cstg.messages.phrases import count, first_few, listing, quote
from cstg.results.audit import Audit
from cstg.results.comparison import (
    Alarm,
    Change,
    ColumnChanges,
    ComparisonSummary,
    ContextMatches,
    Outline,
)


def heading(comparison: ComparisonSummary) -> list[tuple[str, str]]:
    """What each audit is to the comparison, and which one it is."""
    audits = {"Earlier": comparison.before, "Later": comparison.after}
    if (start := comparison.line_start) and start != comparison.before:
        audits = {"Line's start": start} | audits
    return [(role, _described(audit)) for role, audit in audits.items()]


def _described(audit: Outline) -> str:
    facts = [audit.selector, count(audit.rows, "row"), (audit.started or "")[:10], audit.folder]
    return f"{audit.name or audit.target} ({', '.join(filter(None, facts))})"


def how_to_accept(audit: Audit) -> str:
    return (
        "This audit is no baseline. If the change is meant to stay, give the next audits "
        f'new_normal = "{audit.summary.run.id[:12]}".'
    )


def signature_sentence(comparison: ComparisonSummary) -> str | None:
    """What entered and left the signature, and whether an alarm bears that out."""
    change = comparison.signature
    if change is None:
        return None
    swaps = [f"{new} stands for {old}" for old, new in change.swapped]
    copies = f" Near copies are no change: {first_few(swaps, 4)}." * bool(swaps)
    ways = {"entered": change.entered, "left": change.left}
    moves = [f"{first_few(names, 8)} {way} the signature" for way, names in ways.items() if names]
    if not moves:
        return (
            f"The signature is the same.{copies}"
            if change.kept or swaps
            else "Neither audit has a signature."
        )
    named = {alarm.feature for alarm in comparison.alarms or []}
    others = [name for name in change.entered + change.left if name not in named]
    which = "That is" if others == change.entered + change.left else f"For {first_few(others, 8)}, that is"
    return f"{'; '.join(moves)}.{f' {which} not shown to be drift.' * bool(others)}{copies}"


def sentences(comparison: ComparisonSummary) -> list[str]:
    """The answer, the signature, the alarms, what came and went with them, the other moves, and the notes."""
    lines = [comparison.conclusion, *filter(None, [signature_sentence(comparison)])]
    lines += [alarm.message for alarm in comparison.alarms or []]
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


def conclusion(pair: Pair, alarms: list[Alarm], unchecked: list[str]) -> str:
    """The answer. The main features `unchecked` may have changed unseen. What makes the audits unlike comes first."""
    targets = " and ".join(quote(one.summary.data.target) for one in (pair.a, pair.b))
    if pair.other_target:
        return f"The audits have different targets, {targets}, so what differs between them is not drift."
    if pair.other_design:
        return (
            f"The audits differ in {listing(pair.other_design)}, so what differs between them is not drift."
        )
    if pair.same_table and not alarms:
        return "No drift: both audits are of the same data, so any difference comes from settings or seeds."
    preface = f"The audits have different targets, {targets}, taken here to be one. " * pair.target_renamed
    if alarms:
        features = list(dict.fromkeys(alarm.feature for alarm in alarms if alarm.feature))
        what = [f"{first_few(features, 4)} changed"] * bool(features)
        what = what or ["the skill fell"] * any(alarm.kind == "skill" for alarm in alarms)
        what = [f"{one} by more than chance would explain" for one in what]
        lost = ["rows were lost"] * any(alarm.kind == "rows" for alarm in alarms)
        return f"{preface}Drift: {', and '.join(lost + what)}."
    if not pair.new_rows:
        return f"{preface}No drift found: every row of the later table was in the earlier one."
    if not pair.found_earlier:
        return f"{preface}Cannot tell if there is drift: the earlier audit found no feature, so no loss could be seen."
    if unchecked:
        sizes = f"{pair.a.summary.data.rows:,} earlier and {count(pair.new_rows, 'new row')}"
        shuffled = f"whether {first_few(unchecked, 3)} still {'matter' if unchecked[1:] else 'matters'}"
        return f"{preface}Cannot tell if there is drift: with {sizes}, the tables are too small to tell {shuffled}."
    return f"{preface}No drift found: what matters differs no more than chance would explain."


def row_notes(pair: Pair, shifted: list[str], slight: list[str], contexts: str) -> list[str]:
    """What differs between the rows without being drift. `contexts` is the note on their mix, if any."""
    notes = []
    if pair.shared:
        shared = count(pair.shared, "row")
        notes.append(f"The tables share {shared}, so the test is of the {pair.new_rows:,} that are new.")
    if slight:
        notes.append(f"Changed, but by less than min_change ({pair.min_change:g}): {listing(slight)}.")
    if watched := [name for name in shifted if name in pair.found_earlier]:
        notes.append(f"The mix of rows changed, which by itself is not drift: {listing(watched)} shifted.")
    if others := [name for name in shifted if name not in pair.found_earlier]:
        notes.append(f"Shifted, but not found to matter: {listing(others)}.")
    if contexts:
        notes.append(contexts)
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

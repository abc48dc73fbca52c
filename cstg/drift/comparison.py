"""What changed between two audits, and whether chance alone would explain it."""

from typing import Any

import numpy as np

from cstg.data.spelling import fold
from cstg.drift.matching import Names, context_distances
from cstg.errors import InputError
from cstg.messages.phrases import first_few, listing
from cstg.results.audit import Audit
from cstg.results.comparison import ComparisonSummary, Outline
from cstg.stats.drift import FLIP, Side, Slopes, differs, flips_without_slope, slope_p_value

_LISTED_GAP = 0.3  # a smaller move in frequency is not worth a line


def sentences(comparison: ComparisonSummary) -> list[str]:
    """The answer, the significant changes, a word on the others, and the notes."""
    lines = [comparison.conclusion]
    others: dict[str, list[str]] = {}
    for change in comparison.changes:
        what = f"{change.feature} {change.change}"
        if change.significant:
            shares = f"selected in {change.before:.0%} of resamples before, {change.after:.0%} now"
            lines.append(f"{what} ({change.context}): {shares}.")
        else:
            others.setdefault(what, []).append(change.context)
    if others:
        moves = [
            f"{what} ({at[0] if len(at) == 1 else f'{len(at)} contexts'})" for what, at in others.items()
        ]
        lines.append(f"Moved, but not shown to be drift: {first_few(moves, 8, between='; ')}.")
    return lines + comparison.notes


def compare_audits(a: Audit, b: Audit) -> ComparisonSummary:
    """Compare the later audit `b` with the earlier `a`. Columns and contexts are matched by name and value."""
    before, after = a.summary.data, b.summary.data
    if before.outcome.family != after.outcome.family:
        raise InputError(
            f"One audit has a {before.task} target and the other a {after.task} one, so their selections "
            "cannot be compared. Compare audits of one target."
        )
    distance, reach = context_distances(a, b)
    pairs = [(int(column.argmin()), m) for m, column in enumerate(distance.T) if column.min() <= reach]
    if not pairs:
        raise InputError(
            f"The audits have no context in common: {listing(a.contexts)} against {listing(b.contexts)}. "
            "Give both the same --context, or repeat the later one with --baseline."
        )
    names = Names(a, b)
    if not any(None not in places for places in names.features.values()):
        raise InputError(
            "The audits have no feature in common. Compare audits of tables with the same columns."
        )
    changes = _changes(a, b, pairs, distance, names)
    same_data = before.digest == after.digest and names.same_order
    if same_data:
        changes = [one | {"significant": False} for one in changes]
    drifted = any(one["significant"] for one in changes)
    summary = {
        "format_version": 1,
        "drifted": drifted,
        "conclusion": _conclusion(drifted, same_data),
        "alpha": b.config.alpha,
        "before": _outline(a),
        "after": _outline(b),
        "changes": changes,
        "contexts": {
            "matched": [[a.contexts[k], b.contexts[m]] for k, m in pairs],
            "added": [label for m, label in enumerate(b.contexts) if distance[:, m].min() > reach],
            "removed": [label for k, label in enumerate(a.contexts) if distance[k].min() > reach],
        },
        "columns": {
            "added": [name for name, (j, _) in names.features.items() if j is None],
            "removed": [name for name, (_, j) in names.features.items() if j is None],
            "reordered": names.reordered,
        },
    }
    return ComparisonSummary.model_validate(summary | {"notes": _notes(a, b, summary, pairs)})


def _changes(
    a: Audit, b: Audit, pairs: list[tuple[int, int]], distance: np.ndarray, names: Names
) -> list[dict[str, Any]]:
    alpha, cells = b.config.alpha, len(pairs) * len(names.features)
    shares = a.Z.mean(0), b.Z.mean(0)
    # Under other settings, a feature can come or go for no reason that lies in the data.
    nonlinear = [one.may_be_nonlinear and not _changed_settings(a, b) for one in (a, b)]
    common = [places for places in names.features.values() if None not in places]
    cells_before, cells_after = map(np.ix_, zip(*pairs, strict=True), zip(*common, strict=True))
    flips = int((abs(shares[1][cells_after] - shares[0][cells_before]) + 1e-9 >= FLIP).any(0).sum())
    changes, suspects = [], []
    for k, m in pairs:
        reliable = a.summary.contexts[k].reliable and b.summary.contexts[m].reliable
        # A point between two earlier ones must differ from both, or a slope along the context would be drift.
        around = (
            [k]
            if distance[k, m] == 0
            else [r for r in np.argsort(distance[:, m])[:2] if distance[r, m] < np.inf]
        )
        for name, (i, j) in names.features.items():
            before = 0.0 if i is None else float(shares[0][k, i])
            after = 0.0 if j is None else float(shares[1][m, j])
            stable = before >= a.config.stable_frequency, after >= b.config.stable_frequency
            if abs(after - before) < (_LISTED_GAP if stable[0] != stable[1] else 0.5):
                continue
            change: dict[str, Any] = {"context": b.contexts[m], "feature": name}
            change |= {"change": "came" if after > before else "went", "before": before, "after": after}
            changes.append(change)
            if i is None or j is None:
                # No sampling accident adds or removes a column, so a stable feature that did so is a change.
                change |= {"p_value": None, "significant": reliable and any(stable)}
                continue
            sides = [
                (
                    Side(shares[0][r, i], len(a.Z), earlier, nonlinear[0]),
                    Side(after, len(b.Z), later, nonlinear[1]),
                )
                for r in around
                for earlier, later in [_slopes(a, b, r, m, j, names)]
            ]
            moved = reliable and all(
                (after - x.frequency) * np.sign(after - before) >= 0.5 - 1e-9 for x, _ in sides
            )
            change["p_value"] = max(slope_p_value(x.slopes, y.slopes) for x, y in sides)
            change["significant"] = moved and all(differs(x, y, alpha, cells, flips=flips) for x, y in sides)
            if moved:
                suspects.append((change, all(flips_without_slope(x, y) for x, y in sides)))
    # Once drift is established, naming its features need only allow for the few that moved.
    if any(one["significant"] for one, _ in suspects):
        for one, slopeless in suspects:
            one["significant"] = bool(
                one["significant"] or slopeless or one["p_value"] < alpha / len(suspects)
            )
    return sorted(changes, key=lambda one: (not one["significant"], -abs(one["after"] - one["before"])))


def _slopes(a: Audit, b: Audit, k: int, m: int, feature: int, names: Names) -> tuple[Slopes, Slopes]:
    """The slopes of the later audit's `feature`, in the columns and classes that both audits have."""
    own = [
        int(c)
        for c in np.flatnonzero(b.selection.evidence["feature_of"] == feature)
        if c in names.earlier_column
    ]
    earlier = a.selection.slopes(k, np.array([names.earlier_column[c] for c in own], int))
    later = b.selection.slopes(m, np.array(own, int))
    first, second = list(names.outputs.values()), list(names.outputs)
    return Slopes(names.sign * earlier.values[first], earlier.errors[first]), Slopes(
        *(x[second] for x in later)
    )


def _changed_settings(a: Audit, b: Audit) -> list[str]:
    first, second = a.config.as_dict(), b.config.as_dict()
    return [
        key
        for key in ("target", "selector", "model", "scheme", "threshold")
        if first.get(key) != second.get(key)
    ]


def _conclusion(drifted: bool, same_data: bool) -> str:
    if same_data:
        return "No drift: both audits are of the same data, so any difference comes from settings or seeds."
    if drifted:
        return "Drift: the selection changed by more than chance would explain."
    return "No drift found: the selections differ no more than chance would explain."


def _outline(audit: Audit) -> Outline:
    summary = audit.summary
    return Outline(
        folder=None if audit.folder is None else str(audit.folder),
        target=summary.data.target,
        rows=summary.data.rows,
        digest=summary.data.digest,
        selector=summary.selector,
        verdict=summary.verdict,
        stability=summary.stability,
        prediction=summary.prediction,
        findings=summary.findings,
        selected={context.label: context.selected for context in summary.contexts},
    )


def _notes(a: Audit, b: Audit, summary: dict[str, Any], pairs: list[tuple[int, int]]) -> list[str]:
    columns, contexts = summary["columns"], summary["contexts"]
    both = [(a.summary.contexts[k], b.summary.contexts[m]) for k, m in pairs]
    lists = {
        "Columns added: {}.": columns["added"],
        "Columns removed: {}.": columns["removed"],
        "New contexts, with nothing to compare them with: {}.": contexts["added"],
        "Contexts that are gone: {}.": contexts["removed"],
        "Too few rows to judge: {}.": [y.label for x, y in both if not (x.reliable and y.reliable)],
        "Compared with the nearest earlier point: {}. Audit with --baseline to keep the points fixed.": [
            y.label for x, y in both if fold(x.label) != fold(y.label)
        ],
    }
    notes = [text.format(listing(items)) for text, items in lists.items() if items]
    if columns["reordered"]:
        notes.append("The columns were reordered, and are matched by name.")
    if changed := _changed_settings(a, b):
        notes.append(f"These settings differ, which can change the selection by itself: {listing(changed)}.")
    if min(len(a.Z), len(b.Z)) < 20:
        notes.append("With under 20 resamples, frequencies are rough and a real change can be missed.")
    return notes

"""The page that compares two audits."""

from collections.abc import Sequence

from scipy.special import ndtri

from cstg.drift.wording import heading, signature_sentence
from cstg.report.charts import Axis, Range, Ranges
from cstg.report.markup import fill_in
from cstg.report.text import short, some
from cstg.results.comparison import ComparisonSummary

_MOST_ROWS = 300  # of a table
_MOST_EFFECTS = 12

# Each kind of alarm, as a reader sees it. A comparison without alarms has only the last two.
KINDS = {
    "missing": "missing",
    "stuck": "stuck",
    "units": "other units",
    "recoded": "recoded",
    "removed": "removed",
    "added": "new column",
    "lost": "effect lost",
    "weaker": "weaker",
    "stronger": "stronger",
    "reversed": "reversed",
    "new": "new effect",
    "shape": "other shape",
    "skill": "skill lost",
    "rows": "rows lost",
    "came": "came",
    "went": "went",
}


def render_comparison(summary: ComparisonSummary) -> str:
    lists = []
    for earlier, later in summary.contexts.matched:
        lists.append((later, *_split(summary.before.selected[earlier], summary.after.selected[later])))
    everywhere = [later for _, later in summary.contexts.matched] + summary.contexts.added
    return fill_in(
        "comparison.html",
        summary=summary,
        heading=heading(summary),
        signature=signature_sentence(summary),
        alarms=[(one, KINDS[one.kind], where(one.contexts, everywhere)) for one in summary.alarms or []],
        found=_split(summary.before.found or [], summary.after.found or []),
        effects=_effects(summary),
        lists=lists,
        most=_MOST_ROWS,
        subject=subject,
    )


def subject(feature: str | None, kind: str) -> str:
    """What an alarm of this kind, as a reader sees it, is about."""
    return feature or ("the table" if kind == KINDS["rows"] else "the model")


def where(contexts: Sequence[str], everywhere: Sequence[str]) -> str:
    """The contexts of an alarm, in words."""
    return "whole table" if set(contexts) >= set(everywhere) else some(contexts, 4, "; ")


def _split(before: list[str], after: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The names in both lists, in only the first, and in only the second."""
    both = set(before) & set(after)
    went, came = ([name for name in names if name not in both] for names in (before, after))
    return [name for name in after if name in both], went, came


def _effects(summary: ComparisonSummary) -> Ranges | None:
    """Each watched feature's earlier and later effect, those with an alarm first."""
    named = {alarm.feature for alarm in summary.alarms or []}
    effects = sorted(summary.effects or [], key=lambda one: one.feature not in named)
    reach, rows = -ndtri(summary.alpha / 2), []
    for one in effects[:_MOST_EFFECTS]:
        sides = ("before", one.before, one.before_error), ("now", one.after, one.after_error)
        for when, value, error in sides:
            ends = value - reach * error, value + reach * error
            text = f"{value:+z.2f}".replace("-", "−") + " drift" * (when == "now" and one.feature in named)
            rows.append(Range(f"{short(one.feature)}, {when}", value, ends, text, doubtful=when == "before"))
    if not rows:
        return None
    shown = f" ({_MOST_EFFECTS} of {len(effects):,} features)" if effects[_MOST_EFFECTS:] else ""
    ends_in_reach = [max(-2, min(end, 2)) for row in rows for end in row.ends or ()]
    return Ranges(f"Effect in SDs of the target{shown}", Axis.over("", [0, *ends_in_reach]), rows, rule=0)

"""The page that compares two audits."""

from cstg.report.answer import standing
from cstg.report.markup import fill_in
from cstg.results.comparison import ComparisonSummary

_MOST_ROWS = 300  # of a table


def render_comparison(summary: ComparisonSummary) -> str:
    lists = []
    for earlier, later in summary.contexts.matched:
        before, after = summary.before.selected[earlier], summary.after.selected[later]
        both = set(before) & set(after)
        only = ([name for name in side if name not in both] for side in (before, after))
        lists.append((later, [name for name in after if name in both], *only))
    return fill_in("comparison.html", summary=summary, lists=lists, most=_MOST_ROWS, standing=standing)

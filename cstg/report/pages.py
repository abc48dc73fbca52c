"""What goes on each page."""

from collections.abc import Sequence

from cstg.report import history
from cstg.report.answer import answer, standing
from cstg.report.feature_charts import MOST_FEATURES, effect_text
from cstg.report.lists import group_rows, listings
from cstg.report.markup import fill_in
from cstg.report.methods import methods
from cstg.report.pictures import KINDS
from cstg.report.stability_charts import intervals
from cstg.results.audit import Audit
from cstg.results.comparison import ComparisonSummary
from cstg.results.summary import Summary

_MOST_ROWS = 300  # of a table
_MOST_AUDITS = 40  # in a history's pictures


def render(result: Audit) -> str:
    summary = result.summary
    effects = [
        (context.label, name, effect_text(context.effects[name]), context.effects[name])
        for context in summary.contexts
        for name in context.selected
        if name in context.effects
    ]
    # In a wide table, the columns that are not ordinary features are the ones to check.
    columns = summary.data.columns
    if len(columns) > _MOST_ROWS:
        columns = sorted(
            columns,
            key=lambda one: (
                one.role in ("feature", "left out"),
                one.role == "feature",
                not one.missing,
            ),
        )
    return fill_in(
        "report.html",
        summary=summary,
        config=result.config,
        started=history.started(summary),
        answer=answer(summary),
        listings=listings(summary),
        intervals=intervals(summary),
        pictures={name: kind.chart(result) for name, kind in KINDS.items()},
        effects=effects,
        groups=list(group_rows(summary)),
        reread=summary.at_another_threshold,
        anything=result.Z.any(),
        columns=columns,
        methods=methods(summary, result.config),
        most=_MOST_ROWS,
    )


def notebook_view(result: Audit) -> str:
    summary = result.summary
    return fill_in("notebook.html", summary=summary, answer=answer(summary), listings=listings(summary))


def render_comparison(summary: ComparisonSummary) -> str:
    lists = []
    for earlier, later in summary.contexts.matched:
        before, after = summary.before.selected[earlier], summary.after.selected[later]
        both = set(before) & set(after)
        only = ([name for name in side if name not in both] for side in (before, after))
        lists.append((later, [name for name in after if name in both], *only))
    return fill_in("comparison.html", summary=summary, lists=lists, most=_MOST_ROWS, standing=standing)


def render_history(summaries: Sequence[Summary]) -> str:
    """`summaries` are oldest first."""
    recent = summaries[-_MOST_AUDITS:]
    first = len(summaries) - len(recent) + 1
    audits = [
        {"number": number, "started": history.started(one), "standing": standing(one), "summary": one}
        for number, one in enumerate(summaries, 1)
    ]
    if not audits:
        return fill_in("history.html", audits=audits)
    labels = [one.label for one in recent[-1].contexts if one.reliable]
    most = max(3, min(MOST_FEATURES, _MOST_ROWS // max(len(labels), 1)))
    return fill_in(
        "history.html",
        audits=audits[::-1],
        answer=answer(recent[-1]),
        trend=history.trend(recent, first),
        features=history.feature_history(recent, first),
        by_context={
            one: history.feature_history(recent, first, one, most) for one in labels if len(labels) > 1
        },
        most=_MOST_ROWS,
    )

"""What goes on each page."""

from cstg.report import effect_charts, history, selectors, story, treatment
from cstg.report.answer import answer
from cstg.report.feature_charts import effect_text
from cstg.report.feature_table import STATUSES, FeatureTable, coefficient_rows, effect_rows
from cstg.report.lists import group_rows, listings
from cstg.report.markup import fill_in
from cstg.report.methods import methods
from cstg.report.pictures import KINDS
from cstg.report.stability_charts import intervals
from cstg.results.audit import Audit

_MOST_ROWS = 300  # of a table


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
        story=story,
        selectors=selectors,
        treatment=treatment,
        forest=effect_charts.forest(summary),
        table=FeatureTable(result),
        statuses=STATUSES,
        effect_rows=list(effect_rows(summary)),
        coefficients=coefficient_rows(result),
        effects=effects,
        groups=list(group_rows(summary)),
        reread=summary.at_another_threshold,
        crowded=result.Z.any() and result.Z.mean((0, 2)).max() > 0.8,
        anything=result.Z.any(),
        columns=columns,
        methods=methods(summary, result.config),
        most=_MOST_ROWS,
    )


def notebook_view(result: Audit) -> str:
    summary = result.summary
    return fill_in(
        "notebook.html",
        summary=summary,
        story=story,
        treatment=treatment,
        answer=answer(summary),
        listings=listings(summary),
    )

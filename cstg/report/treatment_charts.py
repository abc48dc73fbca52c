"""The treatment's subgroup forest plot, and the survival curves of its arms."""

from cstg.report import treatment
from cstg.report.charts import COLOURS, Axis, Panels, Range, Ranges
from cstg.report.survival_chart import curves_chart
from cstg.report.text import short
from cstg.results.audit import Audit

_MOST_ROWS = 120


def forest(result: Audit) -> Ranges | None:
    """Each effect overall, plain, and in its subgroups. A hollow point is not shown to differ from the overall one."""
    summary = result.summary
    if not summary.treatment:
        return None
    is_ratio, rows = summary.treatment[0].measure != "difference", []
    for effect in summary.treatment:
        entries: list[tuple] = [(treatment.comparison(summary, effect), effect, False)]
        if treatment.adjusted_for(summary):
            entries.append(("not adjusted", effect.plain, True))
        subgroups = [(one, not effect.differs) for one in effect.contexts]
        subgroups += [(one, False) for modifier in effect.modifiers for one in modifier.subgroups]
        entries += [(f"{one.label} (n={one.rows:,})", one, hollow) for one, hollow in subgroups]
        for label, one, hollow in entries:
            rows.append(
                Range(label, one.estimate, (one.low, one.high), treatment.figures(one, is_ratio), hollow)
            )
    rows = rows[:_MOST_ROWS]
    ends, name = [end for row in rows for end in row.ends or ()], treatment.measure_name(summary)
    axis = Axis.of_ratios(name, ends) if is_ratio else Axis.over(name, [0, *ends])
    return Ranges(treatment.heading(summary), axis, rows, rule=float(is_ratio))


def arm_curves(result: Audit) -> Panels | None:
    """A line of steps for each arm, if the target is a survival time and the arms are few enough to tell apart."""
    data, design = result.summary.data, result.summary.treatment_design
    if not design or not design.curves or len(design.arms) > len(COLOURS):
        return None
    return curves_chart(design.curves, short(data.target), short(data.treatment))

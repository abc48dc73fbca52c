"""The kinds of picture that an audit has, in its report and from `AuditResult.plot`."""

from collections.abc import Callable
from typing import NamedTuple

from cstg.report import (
    effect_charts,
    feature_charts,
    selectors,
    signature_charts,
    stability_charts,
    survival_chart,
    treatment_charts,
)
from cstg.report.charts import Chart
from cstg.results.audit import Audit


class Kind(NamedTuple):
    """`chart` gives None where an audit has nothing to show, and `lack` says why that can be."""

    chart: Callable[[Audit], Chart | None]
    lack: str = ""


KINDS = {
    "sizes": Kind(signature_charts.sizes, "it has no signature"),
    "rows": Kind(signature_charts.rows, "it has no signature"),
    "frequency": Kind(feature_charts.frequency),
    "gates": Kind(feature_charts.gate_map),
    "profile": Kind(feature_charts.profile, "it needs one or two continuous context columns"),
    "effects": Kind(feature_charts.effects, "no feature was selected often enough to have an effect"),
    "selections": Kind(feature_charts.selections),
    "stability": Kind(stability_charts.stability),
    "path": Kind(stability_charts.path, "nothing was tuned"),
    "accumulation": Kind(stability_charts.accumulation, "the stability is undefined"),
    "selectors": Kind(selectors.chart, "it needs other_selectors"),
    "forest": Kind(effect_charts.forest_plot, "it has no discovery"),
    "curves": Kind(effect_charts.curves, "no discovery's effect is a curve"),
    "survival": Kind(survival_chart.by_risk, "it has no event"),
    "treatment": Kind(treatment_charts.forest, "it has no treatment"),
    "arms": Kind(treatment_charts.arm_curves, "it needs an event, and a treatment with up to six levels"),
}

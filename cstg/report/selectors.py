"""The selectors side by side: their table, what clearly differs, and the plot of score against stability."""

from cstg.messages.phrases import level
from cstg.report.charts import Axis, Facet, Panels, Point
from cstg.report.text import score, span
from cstg.results.audit import Audit
from cstg.results.selectors import SelectorSummary
from cstg.results.summary import Summary

HEADING = "Selectors on the same resamples"
_ABOVE, _BELOW = 11, -19  # pixels from a point to the foot of its label
# For each difference: its title, and the words for less and for more.
_DIFFERENCES = {
    "stability": ("Stability", "less stable", "more stable"),
    "selected": ("Features in a fit", "fewer features", "more features"),
    "skill": ("Skill of a fit", "fits that predict worse", "fits that predict better"),
    "score": (
        "Score of the signature",
        "a signature that predicts worse",
        "a signature that predicts better",
    ),
}


def compared(summary: Summary) -> list[SelectorSummary]:
    """All of the audit's selectors, if it has several."""
    selectors = summary.selectors or []
    return selectors if len(selectors) > 1 else []


def table(summary: Summary) -> tuple[list[str], list[list[str]]]:
    metric = summary.prediction.metric_name
    header = [
        "Selector",
        "Stability",
        "Selects",
        f"Fit {metric}",
        "Signature",
        f"Its {metric}",
        "Would recur",
    ]
    rows = [
        [
            one.name,
            _figure(one.stability, ".2f"),
            _figure(one.selected, ".1f"),
            _figure(one.held_out, ".3f"),
            str(one.size or "none"),
            _figure(one.score, ".3f"),
            _figure(one.overlap, ".0%"),
        ]
        for one in compared(summary)
    ]
    return header, rows


def differences(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """Each other selector's figures less those of the audit's own."""

    def cell(other: SelectorSummary, name: str) -> str:
        one = other.differences.get(name)
        return f"{one.estimate:+z.2f} ({span(one.interval)})" if one else "–"

    header = [f"Less {summary.selector}", *(title for title, _, _ in _DIFFERENCES.values())]
    return header, [[one.name, *(cell(one, name) for name in _DIFFERENCES)] for one in compared(summary)[1:]]


def sentences(summary: Summary) -> list[str]:
    """The differences whose intervals leave out 0, and what the gates made of their shortlists."""
    selectors, said = compared(summary), []
    for other in selectors[1:]:
        clear = [
            _DIFFERENCES[name][2 if one.estimate > 0 else 1]
            for name, one in other.differences.items()
            if one.interval[0] > 0 or one.interval[1] < 0
        ]
        if other.failure:
            said.append(f"{other.name}: {other.failure}")
        elif clear:
            said.append(f"{other.name} against {summary.selector}: {', '.join(clear)}.")
        else:
            intervals = f"{level(summary.stability.alpha)} interval"
            said.append(f"{other.name} against {summary.selector}: no {intervals} shows a difference.")
    for one in selectors:
        if one.shortlist_kept is not None:
            said.append(f"The gates of {one.name} kept {one.shortlist_kept:.0%} of the shortlisted features.")
    return said


def chart(result: Audit) -> Panels | None:
    summary = result.summary
    placed = sorted(
        (one.stability, one.held_out, one.name)
        for one in compared(summary)
        if one.stability is not None and one.held_out is not None
    )
    if not placed:
        return None
    points = [
        Point(
            stability,
            held_out,
            note=f"{name}: stability {score(stability)}, score {score(held_out, 3)}",
            chosen=name == summary.selector,
            label=name,
            rise=_BELOW if place % 2 else _ABOVE,  # neighbours take turns
        )
        for place, (stability, held_out, name) in enumerate(placed)
    ]
    baseline = summary.prediction.baseline
    scores = [point.y for point in points] + ([] if baseline is None else [baseline])
    x = Axis.over("stability", [point.x for point in points], margin=0.15)
    y = Axis.over(f"{summary.prediction.metric_name} of a fit", scores, margin=0.2)
    return Panels("The score against the stability", [Facet("", x, y, [[one] for one in points], baseline)])


def _figure(value: float | None, form: str) -> str:
    return "–" if value is None else f"{value:z{form}}"

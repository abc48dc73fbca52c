"""The score against the signature's size, and the forecast against the number of rows."""

from cstg.report.charts import Axis, Facet, Panels, Point
from cstg.report.text import score
from cstg.results.audit import Audit


def sizes(result: Audit) -> Panels | None:
    signature = result.summary.signature
    if not (signature and signature.features and signature.sizes):
        return None
    own, measured = len(signature.features), signature.held_out
    points = [
        Point(one.size, one.score, note=f"{one.size}: {score(one.score)}", chosen=one.size == own)
        for one in signature.sizes
    ]
    x = Axis.over("features in the signature", [0, max(5, points[-1].x)], margin=0.03)
    scores = [measured.baseline or measured.chance, *(point.y for point in points)]
    y = Axis.over(f"{measured.metric_name} on new rows", scores)
    return Panels("The score against the size", [Facet("", x, y, [points], measured.baseline)])


def rows(result: Audit) -> Panels | None:
    forecast, own = result.summary.replication, result.summary.data.rows
    if forecast is None:
        return None
    points = [
        Point(
            one.rows,
            one.overlap,
            None,
            f"{one.rows:,} rows: {one.overlap:.0%}",
            one.rows > own,
            one.rows == own,
        )
        for one in forecast.by_rows
    ]
    x = Axis.over("rows in each study", [max(point.x, 1) for point in points], log=True)
    panels = [Facet("The overlap of two studies", x, Axis.over("overlap", [0, 1]), [points], 0.8)]
    if (signature := result.summary.signature) and len(signature.by_rows) > 1:
        scores = [
            Point(one.rows, one.score, note=f"{one.rows:,}: {score(one.score)}") for one in signature.by_rows
        ]
        measured = signature.held_out
        x = Axis.over("rows to learn from", [point.x for point in scores], log=True)
        y = Axis.over(measured.metric_name, [measured.chance, *(point.y for point in scores)])
        panels.append(Facet("The score on new rows", x, y, [scores]))
    return Panels("With more and fewer rows", panels)

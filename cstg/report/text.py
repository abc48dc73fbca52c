"""Names and numbers as a reader should see them."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from cstg.messages.phrases import NORMALIZATIONS, first_few, joined, short

if TYPE_CHECKING:
    from cstg.data.records import TableSummary
    from cstg.reproducibility.records import ContextSummary, GuardedEstimate, Resamples
    from cstg.results.summary import Summary
    from cstg.selection.records import Prediction


def some(names: Sequence[str], most: int = 5, between: str = ", ") -> str:
    return first_few(names, most, lambda name: short(name, 60), between)


def file_name(location: str) -> str:
    """Reports get passed on, and the folders of the machine that made one are no business of the reader's."""
    return re.split(r"[/\\]", location)[-1]


def percent(share: float) -> str:
    """Rounded down, so that a feature under the stable frequency never seems to reach it."""
    return "<1%" if 0 < share < 0.01 else f"{int(100 * share + 1e-6)}%"


def percents(shares: Iterable[float]) -> str:
    ordered = sorted(shares)
    low, high = percent(ordered[0]), percent(ordered[-1])
    return low if low == high else f"{low[:-1]}–{high}"


def score(value: float | None, digits: int = 2) -> str:
    return "undefined" if value is None else f"{value:z.{digits}f}"


def span(interval: Sequence[float] | None) -> str:
    return "undefined" if interval is None else " to ".join(map(score, interval))


def measured(stability: "GuardedEstimate") -> str:
    """Such as "0.82 (0.74 to 0.88)"."""
    if stability.estimate is None:
        return "undefined"
    return f"{score(stability.estimate)} ({span(stability.interval)})"


def amount(value: float, digits: int = 2) -> str:
    """A number in the user's units, which can be of any size."""
    rounded = float(f"{value:.{digits}g}")
    if not rounded:
        return "0"
    plain = 10 ** (digits - 1) <= abs(rounded) < 1e7
    return (f"{rounded:,.0f}" if plain else f"{rounded:#.{digits}g}").replace(".e", "e").replace("-", "−")


def rival(data: "TableSummary") -> str:
    """What the features have to beat."""
    return data.baseline_name or "a guess without features"


def by_context(data: "TableSummary") -> str:
    """Such as "by age or sex"."""
    return "by " + (
        joined([short(name, 30) for name in data.context], "or") if len(data.context) <= 3 else "context"
    )


def context_names(summary: "Summary") -> list[str]:
    if not summary.data.context:
        return ["all rows"]
    return [one.label + ("" if one.reliable else " †") for one in summary.contexts]


def design_pairs(data: "TableSummary") -> list[tuple[str, str]]:
    """A heading and a line for each part of the study's design, such as the event and the covariates."""
    pairs = []
    if data.group:
        pairs.append(("Subjects", f"rows are grouped by {short(data.group)}"))
    if data.time:
        pairs.append(("Time", f"rows are in the order of {short(data.time)}"))
    if data.treatment:
        pairs.append(("Treatment", short(data.treatment)))
    if data.event:
        events = f"{data.events:,}, where {short(data.event)} is {some(data.event_values or [], 12, ' or ')}"
        if data.competing_values:
            events += f"; {data.competing_events:,} competing, where it is {some(data.competing_values, 12, ' or ')}"
        pairs.append(("Events", f"{events}; other rows are censored"))
    if data.entry:
        pairs.append(("Entry", f"a row is at risk after {short(data.entry)}"))
    if data.normalize:
        pairs.append(("Reads", f"{NORMALIZATIONS[data.normalize]} in each row"))
    if data.exposure:
        pairs.append(("Exposure", short(data.exposure)))
    if data.adjust:
        pairs.append(("Covariates", some(data.adjust, 12)))
    return pairs


def held_out(prediction: "Prediction") -> str:
    model, baseline = score(prediction.held_out, 3), score(prediction.baseline, 3)
    return f"{prediction.metric_name} {model}, against {baseline} without the features"


def resamples_used(resamples: "Resamples") -> str:
    return f"{resamples.used} used" + (f", {resamples.failed} failed" if resamples.failed else "")


def stable_in(context: "ContextSummary") -> str:
    return (some(context.selected, 12) or "none") if context.reliable else "(too few rows to say)"


def stable_heading(summary: "Summary") -> str:
    return "Stable features" + ("" if summary.verdict == "pass" else ", unconfirmed")


def warnings_of(summary: "Summary") -> list[str]:
    """The findings that deserve attention, unless the verdict's reasons have said the same."""
    serious = [finding.message for finding in summary.findings if finding.severity != "info"]
    return [message for message in serious if message not in summary.reasons]


def places(summary: "Summary", labels: Sequence[str], most: int = 3) -> str:
    """Some contexts in a few words. Neighbours along a continuous context become a range."""
    contexts, smooth = summary.contexts, summary.data.continuous_context
    parts = list(labels)
    if len(smooth) == 1:
        along, parts = smooth[0], []

        def levels(context: "ContextSummary") -> list[str]:
            return [f"{name}={value}" for name, value in context.values.items() if name != along]

        ordered = sorted(contexts, key=lambda one: (levels(one), one.values[along]))
        for (others, inside), run in groupby(ordered, lambda one: (levels(one), one.label in labels)):
            if inside:
                values = [one.values[along] for one in run]
                reach = f"{values[0]} to {values[-1]}" if len(values) > 1 else values[0]
                parts.append(", ".join([f"{along}={reach}", *others]))
    if len(parts) > most:
        return f"{len(labels)} of {len(contexts)} contexts"
    return some(parts, most, "; ")

"""The signature, its score and its forecast in words, for the terminal, Markdown, the pages and MLflow alike."""

import math
from typing import TYPE_CHECKING

from cstg.discovery.records import Direction
from cstg.messages.phrases import count, first_few, level
from cstg.report import story
from cstg.report.effect_text import comparison
from cstg.report.text import amount, percent, places, rival, score, short, some, span

if TYPE_CHECKING:
    from cstg.results.summary import Summary

_MOST_NAMED = 10


def heading(summary: "Summary") -> str:
    """What stands above the signature, or in its place."""
    if summary.signature is None:
        return "This audit is from a release without signatures. Repeat it to get one."
    if not summary.signature.features:
        return "What to measure: no short list of features clearly predicts"
    others = [*summary.data.context, *(summary.data.adjust or ()), *filter(None, [summary.data.treatment])]
    beside = f", beside {some(others, 4)}" * bool(others)
    doubt = " (unconfirmed)" * bool(summary.doubts)
    return f"What to measure: {count(len(summary.signature.features), 'feature')}{beside}{doubt}"


def table(summary: "Summary") -> tuple[list[str], list[list[str]]]:
    """The titles, and a row for each feature, best first. A column that would say nothing is left out."""
    features = summary.signature.features if summary.signature else []
    is_local = any(len(one.contexts) < len(summary.contexts) for one in features)
    columns = {
        "Feature": [short(one.name, 80) for one in features],
        "For whom": [_where(summary, one.contexts) for one in features] * is_local,
        effect_title(summary): [_direction(summary, one.direction) for one in features],
        "Proved": [_proved(summary, one.name) for one in features],
        "Selected in": [percent(one.frequency) for one in features],
        "Would recur": [_chance(one.recurrence) for one in features],
        "Near copies": [some(one.stands_for, 3) for one in features],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    return list(shown), [list(row) for row in zip(*shown.values(), strict=True)]


def effect_title(summary: "Summary") -> str:
    data, measure = summary.data, summary.data.outcome.measure
    if measure == "difference":
        return f"Change in {short(data.target, 20)}"
    return measure.replace("_", " ").capitalize() + (
        f" of {short(data.target, 20)}={short(data.positive, 20)}" if data.positive else ""
    )


def _direction(summary: "Summary", direction: Direction) -> str:
    """Such as "↑ 1.8 per SD"."""
    step, is_ratio = direction.step, summary.data.outcome.measure != "difference"
    size = amount(math.exp(min(step, 700)), 2 + (abs(step) < 0.1)) if is_ratio else amount(step, 2)
    compared = comparison(direction).replace("standard deviation", "SD")
    arrow = "↕" if direction.either_way else "↑" if step > 0 else "↓"
    return f"{arrow} {size} {'' if compared.startswith('per ') else 'for '}{compared}"


def _where(summary: "Summary", labels: list[str]) -> str:
    return "all" if len(labels) == len(summary.contexts) else places(summary, labels)


def _proved(summary: "Summary", name: str) -> str:
    for discovery in summary.discoveries or ():
        if name in discovery.features:
            size = len(discovery.features)
            proof = "yes" if size == 1 else f"as a group of {size:,}"
            return proof + ", but see the warning" * summary.is_in_doubt(discovery.features)
    return "no"


def _chance(chance: float) -> str:
    """To the nearest 5%, which is as fine as the forecast is."""
    return f"{5 * min(max(round(20 * chance), 1), 19)}%"


def score_sentences(summary: "Summary") -> list[str]:
    """How well the panel predicts, first."""
    signature, alpha = summary.signature, summary.stability.alpha
    if signature is None or signature.score is None:
        return []
    measured, own = signature.held_out, len(signature.features)
    interval = f" ({level(alpha)} interval {span(signature.interval)})" * bool(signature.interval)
    sentences = [
        f"On new rows, expect {measured.metric_name} {score(signature.score)}{interval}, "
        f"against {score(measured.baseline)} for {rival(summary.data)}."
    ]
    if others := [one for one in signature.sizes if one.size in (1, 5, 10, 20) and one.size != own]:
        sizes = ", ".join(f"{score(one.score)} for {one.size}" for one in others)
        sentences.append(f"With another panel size: {sizes}.")
    if signature.nonlinear:
        sentences.append("The panel is nonlinear, since that clearly predicted better.")
    return sentences


def forecast_sentences(summary: "Summary") -> list[str]:
    """Whether a new study would agree, first."""
    forecast = summary.replication
    if forecast is None:
        return []
    low, high = (f"{end:.0%}" for end in forecast.interval)
    interval = f" ({low} to {high})" * (low != high)
    copies = f", or {forecast.with_copies:.0%} counting near copies"
    sentences = [
        f"A new study of this size would find about {forecast.overlap:.0%} of these features again"
        f"{interval}{copies * (forecast.with_copies - forecast.overlap >= 0.01)}."
    ]
    if forecast.rows_needed is None:
        most = forecast.by_rows[-1].rows
        sentences.append(f"These rows cannot tell how many would give 80%. It may take more than {most:,}.")
    elif forecast.rows_needed > summary.data.rows:
        sentences.append(
            f"Two studies of about {int(float(f'{forecast.rows_needed:.2g}')):,} rows would agree on 80%."
        )
    return sentences


def in_short(summary: "Summary") -> list[tuple[str, str, str]]:
    """The four questions, each with the ID of its part of the page and its answer. None without a signature."""
    signature, found = summary.signature, summary.discoveries or []
    if not (signature and signature.features and summary.inference):
        return []
    listed = []
    for one in signature.features[:_MOST_NAMED]:
        is_local = len(one.contexts) < len(summary.contexts)
        listed.append(short(one.name) + f" (for {places(summary, one.contexts, 2)})" * is_local)
    more = f" and {len(signature.features) - _MOST_NAMED:,} more" * bool(signature.features[_MOST_NAMED:])
    proved = first_few(
        found, _MOST_NAMED, story.names, "; " if any(one.features[1:] for one in found) else ", "
    )
    rate = f"at a false discovery rate of {100 * summary.inference.fdr:g}%"
    doubt = " Unconfirmed." * bool(summary.doubts)
    return [
        ("signature", "What to measure", f"{', '.join(listed)}{more}.{doubt}"),
        ("panel", "How well it predicts", "".join(score_sentences(summary)[:1]) or "Too few rows to tell."),
        ("discoveries", "What is proved", f"{proved or 'No single feature or group'}, {rate}.{doubt}"),
        ("forecast", "Would a new study agree?", "".join(forecast_sentences(summary)[:1])),
    ]


def method_sentences(summary: "Summary") -> list[str]:
    """For the methods paragraph."""
    signature, forecast = summary.signature, summary.replication
    if not (signature and signature.features and forecast):
        return []
    size = summary.run.settings.get("panel_size")
    rule = (
        "as fixed beforehand"
        if size
        else "the fewest that kept the cross-validated skill, with every discovery"
    )
    waves = ", with random Fourier features (Rahimi and Recht, 2007)" * signature.nonlinear
    measured = signature.held_out
    interval = f" ({level(summary.stability.alpha)} interval {span(signature.interval)})" * bool(
        signature.interval
    )
    return [
        "Features were ranked by how often the resamples selected them, with near copies sharing a place. "
        f"The signature had {count(len(signature.features), 'feature')}, {rule}.",
        f"Its panel, a ridge-penalised model ({summary.data.outcome.link} link){waves}, had a cross-validated "
        f"{measured.metric_name} of {score(signature.score)}{interval} on {count(measured.rows, 'row')}, "
        "with the ranking, the discoveries and the choice of size repeated in each fold.",
        f"An empirical Bayes model of the selection frequencies (Efron, 2011) forecast that a new study of this "
        f"size would share {forecast.overlap:.0%} of the signature.",
    ]

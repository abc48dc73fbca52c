"""The discoveries in rows and sentences, so that the terminal, Markdown, the pages and MLflow tell one story."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cstg.messages.phrases import count, level
from cstg.report.text import amount, percents, places, short, some

if TYPE_CHECKING:
    from cstg.discovery.records import Effect
    from cstg.results.summary import ListedDiscovery, Summary

_FEW = 3  # with fewer discoveries, the reader is told what the table could have shown


@dataclass(frozen=True)
class DiscoveryRow:
    """One discovery as text. `stability` is the share of the resamples that selected it, where it is claimed."""

    features: str
    where: str
    q: str
    stability: str
    effect: str


def heading(summary: "Summary") -> str:
    """What stands above the discoveries, or in their place."""
    if summary.discoveries is None or summary.inference is None:
        return "This audit is from a release without discoveries. Repeat it to get them."
    rate = f"at a false discovery rate of {100 * summary.inference.fdr:g}%"
    if not summary.discoveries:
        return f"What is proved: no discovery {rate}"
    found = "1 discovery" if len(summary.discoveries) == 1 else f"{len(summary.discoveries):,} discoveries"
    return f"What is proved: {found} {rate}" + ", unconfirmed" * bool(summary.doubts)


def header(summary: "Summary") -> list[str]:
    """The titles of the fields of a DiscoveryRow."""
    return ["Feature", "Where", "q", "Selected in", f"Effect ({level(summary.stability.alpha)} interval)"]


def rows(summary: "Summary") -> list[DiscoveryRow]:
    """The discoveries, strongest first."""
    table = []
    for discovery in summary.discoveries or ():
        everywhere = len(discovery.contexts) == len(summary.contexts)
        is_marked = summary.is_in_doubt(discovery.features) and not summary.doubts
        table.append(
            DiscoveryRow(
                features=names(discovery) + " (unconfirmed)" * is_marked,
                where="everywhere" if everywhere else places(summary, discovery.contexts),
                q=q_value(discovery.q),
                stability=percents(discovery.frequency.values()),
                effect=leading_effect(summary, discovery)[0],
            )
        )
    return table


def names(discovery: "ListedDiscovery") -> str:
    first, *others = discovery.features
    if len(others) < _FEW:
        return some(discovery.features, _FEW, " or ")
    return f"{short(first, 60)} or one of {len(others):,} like it"


def q_value(q: float) -> str:
    return "≤0.001" if q <= 0.001 else f"{q:.3f}"


def effect_figures(effect: "Effect") -> list[str]:
    """The estimate and the ends of its interval. A ratio near 1 gets the digits that tell it from 1."""
    values = effect.estimate, effect.low, effect.high
    if effect.measure != "difference" and 0 < (reach := max(abs(value - 1) for value in values)) < 0.1:
        return [f"{value:.{min(2 - math.floor(math.log10(reach)), 12)}f}" for value in values]
    return [amount(value, 3) for value in values]


def effect_text(effect: "Effect") -> str:
    """Such as "odds ratio 4.1 (1.4 to 8.7) per unit"."""
    figures = "{} ({} to {})".format(*effect_figures(effect))
    measure = "" if effect.measure == "difference" else effect.measure.replace("_", " ") + " "
    step = (
        "per unit"
        if effect.level is None
        else f"for {short(effect.level)} against {short(effect.reference_level)}"
    )
    of_class = "" if effect.target_class is None else f", of {short(effect.target_class)}"
    return f"{measure}{figures} {step}{of_class}"


def leading_effect(summary: "Summary", discovery: "ListedDiscovery") -> "tuple[str, tuple[Effect, ...]]":
    """One effect where one figure is fair to it, and else its kind: the words, and what they quote."""
    assert summary.inference is not None
    if discovery.shape == "curve":
        return "a curve" + (" that differs between contexts" if discovery.differs else ""), ()
    if discovery.shape == "interaction":
        return f"depends on {some(discovery.partners, 3)}", ()
    claimed = [
        each for each in summary.inference.effects if each.feature == discovery.features[0] and each.claimed
    ]
    # An effect at one value of a partner would be misread here, where that value is not named.
    claimed = [each for each in claimed if each.partner is None]
    overall = [each for each in claimed if each.context == "overall"]
    local = [each for each in claimed if each.context != "overall"]
    if local and (discovery.differs or len(discovery.contexts) < len(summary.contexts)):
        clearest = max(local, key=_signal_to_noise)
        alike = [
            one for one in local if (one.level, one.target_class) == (clearest.level, clearest.target_class)
        ]
        low, high = min(alike, key=lambda each: each.estimate), max(alike, key=lambda each: each.estimate)
        if discovery.differs and low.context != high.context:
            ends = [f"{effect_text(each)} at {short(each.context)}" for each in (low, high)]
            return f"differs: from {ends[0]} to {ends[1]}", (low, high)
        overall = local
    if not overall:
        return f"depends on {some(discovery.partners, 3)}" if discovery.partners else "", ()
    clearest = max(overall, key=_signal_to_noise)
    at = f" at {short(clearest.context)}" if clearest in local and len(discovery.contexts) > 1 else ""
    of = f"{short(clearest.feature)}: " if len(discovery.features) > 1 else ""
    return of + effect_text(clearest) + at, (clearest,)


def _signal_to_noise(effect: "Effect") -> float:
    size = effect.estimate if effect.measure == "difference" else math.log(max(effect.estimate, 1e-300))
    return abs(size) / (effect.standard_error or math.inf)


def contexts_sentence(summary: "Summary") -> str:
    """Whether the effects differ between contexts. It is empty where there is nothing to compare."""
    if len(summary.contexts) < 2 or not summary.discoveries:
        return ""
    differing = [names(discovery) for discovery in summary.discoveries if discovery.differs]
    if differing:
        return f"The effect differs between contexts for {some(differing)}."
    return "No effect was shown to differ between contexts, which does not show that they are alike."


def power_sentences(summary: "Summary") -> list[str]:
    """Where little was found, what this table could have shown, and whether more signal is left in it."""
    inference, sentences = summary.inference, []
    if inference is None:
        return []
    sentences += [finding.message for finding in summary.findings if finding.code == "discovery_limit"]
    if inference.spread_thin:
        others = "The other features carry signal too" if summary.discoveries else "The features carry signal"
        sentences.append(f"{others}, but spread too thin for any one to be named.")
    if len(summary.discoveries or ()) < _FEW and (detectable := inference.detectable):
        size = f"{detectable.measure.replace('_', ' ')} of {amount(detectable.per_sd_typical)}"
        sentences.append(
            f"With {count(inference.rows, 'row')}, {'an' if size[0] == 'o' else 'a'} {size} for one standard "
            "deviation of a feature would be found four times in five. Smaller effects can go unseen."
        )
    return sentences


def sentences(summary: "Summary") -> list[str]:
    """All that is said under the discoveries."""
    return [*filter(None, [contexts_sentence(summary)]), *power_sentences(summary)]

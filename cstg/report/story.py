"""The discoveries in rows and sentences, so that the terminal, Markdown, the pages and MLflow tell one story."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cstg.messages.phrases import count, level
from cstg.report.effect_text import leading_effect
from cstg.report.text import amount, by_context, percents, places, short, some

if TYPE_CHECKING:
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
    return [
        "Feature",
        "Proved for",
        "q",
        "Selected in",
        f"Effect ({level(summary.stability.alpha)} interval)",
    ]


def rows(summary: "Summary") -> list[DiscoveryRow]:
    """The discoveries, strongest first."""
    table = []
    for discovery in summary.discoveries or ():
        is_marked = summary.is_in_doubt(discovery.features) and not summary.doubts
        table.append(
            DiscoveryRow(
                features=names(discovery) + " (unconfirmed)" * is_marked,
                where=_where(summary, discovery),
                q=q_value(discovery.q),
                stability=percents(discovery.frequency.values()),
                effect=leading_effect(summary, discovery)[0],
            )
        )
    return table


def _where(summary: "Summary", discovery: "ListedDiscovery") -> str:
    others = [context.label for context in summary.contexts if context.label not in discovery.contexts]
    if len(others) == 1 and len(discovery.contexts) > 2:
        return f"all but {short(others[0])}"
    return places(summary, discovery.contexts) if others else "all"


def names(discovery: "ListedDiscovery") -> str:
    first, *others = discovery.features
    if len(others) < _FEW:
        return some(discovery.features, _FEW, " or ")
    return f"{short(first, 60)} or one of {len(others):,} like it"


def q_value(q: float) -> str:
    return "≤0.001" if q <= 0.001 else f"{q:.3f}"


def contexts_sentence(summary: "Summary") -> str:
    """Whether the effects differ between contexts. It is empty where there is nothing to compare."""
    if len(summary.contexts) < 2 or not summary.discoveries:
        return ""
    differing = [names(discovery) for discovery in summary.discoveries if discovery.differs]
    if differing:
        return f"The effect of {some(differing)} differs {by_context(summary.data)}."
    return f"No effect was shown to differ {by_context(summary.data)}, which does not show that none does."


def blanks_sentences(summary: "Summary") -> list[str]:
    return [finding.message for finding in summary.findings if finding.code == "blanks_matter"]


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
    return [
        *filter(None, [contexts_sentence(summary)]),
        *blanks_sentences(summary),
        *power_sentences(summary),
    ]

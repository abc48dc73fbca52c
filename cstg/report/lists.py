"""The features, sorted by how far they can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cstg.report.text import percent, percents, places, short, some
from cstg.reproducibility.records import ContextSummary, ModelEffect
from cstg.results.summary import Summary

_MOST_LISTED = 300


@dataclass(frozen=True)
class Entry:
    name: str
    shares: str
    direction: str = ""
    where: str = ""
    elsewhere: str = ""
    differs: bool = False
    twins: str = ""


@dataclass(frozen=True)
class Listing:
    key: str
    title: str
    meaning: str
    count: int
    entries: Sequence[Entry]


def listings(summary: Summary) -> list[Listing]:
    found, contexts = summary.features, summary.contexts
    reliable = [one for one in contexts if one.reliable]
    often = f"{100 * summary.criteria.stable_frequency:g}%"
    # Where there are discoveries, they alone speak of directions and of differences between contexts.
    alone = summary.discoveries is None
    differing = {one.feature for one in found.context_dependent if alone}
    groups = {name: one.features for one in summary.interchangeable or () for name in one.features}

    def entry(name: str, key: str) -> Entry:
        twins = some([other for other in groups.get(name, ()) if other != name], 3)
        if key == "unstable":
            shares = percents(one.frequency[name] for one in reliable or contexts)
            return Entry(name, shares, differs=name in differing, twins=twins)
        labels = found.somewhere.get(name)
        own = [one for one in reliable if labels is None or one.label in labels]
        where = elsewhere = ""
        if labels:
            where = places(summary, labels)
            elsewhere = percents(one.frequency[name] for one in reliable if one.label not in labels)
        shares = percents(one.frequency[name] for one in own)
        direction = _direction(name, own) if alone else ""
        return Entry(name, shares, direction, where, elsewhere, name in differing, twins)

    several = len(contexts) > 1
    title, scope = ("Stable everywhere", " in every context") if several else ("Stable", "")
    if several and len(reliable) < len(contexts):
        title = "Stable wherever there are enough rows"
        scope += f" but the {len(contexts) - len(reliable)} with too few"
    pooled = " The fits pulled the contexts towards one list." if summary.tuning.pooled else ""
    names = {"everywhere": found.everywhere, "somewhere": list(found.somewhere), "unstable": found.unstable}
    kinds = {
        "everywhere": (title, f"Selected in at least {often} of resamples{scope}.{pooled}"),
        "somewhere": (
            "Stable only in some contexts",
            f"Selected in at least {often} there, and less elsewhere.",
        ),
        "unstable": (
            "Not to be trusted" if alone else "Not stable",
            f"Sometimes selected, but under {often} of the time{' in every context' * several}."
            if reliable
            else "Selected, but on too few rows to judge.",
        ),
    }
    return [
        Listing(key, *words, len(names[key]), [entry(name, key) for name in names[key][:_MOST_LISTED]])
        for key, words in kinds.items()
        if several or key != "somewhere"
    ]


def _direction(name: str, contexts: Sequence[ContextSummary]) -> str:
    effects = [one.effects[name] for one in contexts if name in one.effects]
    if len(effects) < len(contexts):
        return ""
    if len({one.detail for one in effects}) == 1:
        return _words(name, effects[0])
    directions = [one.direction for one in effects]
    if {"up", "down"} <= set(directions):
        return "raises the target in some contexts and lowers it in others"
    if clear := [one for one in effects if one.direction in ("up", "down")]:
        return f"{_words(name, clear[0])} (clear in {len(clear)} of {len(effects)} contexts)"
    return "no single direction to report"


def _words(name: str, effect: ModelEffect) -> str:
    return short(effect.detail.replace(name, short(name)), 160)


def group_rows(summary: Summary) -> Iterator[tuple[str, float, str, str]]:
    """Each interchangeable group's names and correlation, and how often it and its best member are selected.

    The shares are those of the context where the group gains most over that member.
    """
    contexts = summary.contexts
    for group in summary.interchangeable or ():
        together, alone = group.any_frequency, [max(shares) for shares in group.frequency]
        k = max(range(len(alone)), key=lambda k: (contexts[k].reliable, together[k] - alone[k]))
        where = f" in {short(contexts[k].label, 60)}" if len(contexts) > 1 else ""
        names = some(group.features, 20)
        yield names, group.correlation, percent(together[k]) + where, percent(alone[k])

"""Pass, fail or inconclusive, and why."""

from cstg.config.audit import DEFAULT_MIN_STABILITY
from cstg.messages.findings import LEAKS
from cstg.messages.phrases import count, level, short
from cstg.results.summary import Summary
from cstg.results.verdict import Checks, Verdict

_MOST_FAILED = 0.05
_WORST_FIRST = ("fail", "inconclusive", "pass")

Judgement = tuple[Verdict, str]


def with_verdict(summary: Summary) -> Summary:
    """The worst of the checks decides.

    The first reason says what fell short and what may be reported. The others are the checks that did not pass,
    or else all of them.
    """
    skill, stability = (
        _worst(_skill(summary), *_permutation(summary)),
        _worst(_stability(summary), *_forecast(summary)),
    )
    if not summary.data.features:
        skill = stability = [("inconclusive", "")]
    checks = [*_soundness(summary), *skill, *stability]
    outcomes = Checks(stability=stability[0][0], skill=skill[0][0])
    verdict = _worst(*checks)[0][0]
    reasons = [reason for outcome, reason in checks if reason and (verdict == "pass" or outcome != "pass")]
    summary = summary.replace(verdict=verdict, checks=outcomes)
    return summary.replace(reasons=[_first_line(summary), *reasons])


def _worst(*checks: Judgement) -> list[Judgement]:
    return sorted(checks, key=lambda check: _WORST_FIRST.index(check[0]))


def _first_line(summary: Summary) -> str:
    signature, found, checks = summary.signature, len(summary.discoveries or ()), summary.checks
    target = f"“{short(summary.data.target)}”"
    proved = f"the {found:,} discoveries" if found > 1 else "the discovery" * found
    if not summary.data.features:
        return "The table has no feature to select, so there is only the treatment to report."
    if any(one.code in LEAKS for one in summary.doubts):
        return f"A feature seems to give {target} away, so nothing may be reported until that is settled."
    if summary.doubts:
        return "The table has a flaw, so nothing may be reported."
    if checks.skill != "pass":
        if signature and signature.spread_thin:
            rest = f"Report that{f', and {proved}' * bool(found)}."
            return f"The skill of a short list fell short: the signal for {target} is spread thin. {rest}"
        if signature and signature.features:
            rest = (
                f"Report {proved}, and take the signature for a lead"
                if found
                else "Take the signature for a lead"
            )
            return f"The skill fell short: the panel is not shown to predict {target}. {rest}."
        return f"The skill fell short: the features do not clearly predict {target}, so there is no list to report."
    if checks.stability != "pass" and _signature_is_steady(summary):
        return (
            "The stability fell short, though the resamples agree on the signature. "
            f"That and its score may still be reported{f', and {proved}' * bool(found)}."
        )
    if checks.stability != "pass":
        return (
            "The stability fell short: another sample might give other features. "
            f"The panel and its score may still be reported{f', and {proved}' * bool(found)}."
        )
    if summary.verdict != "pass":
        return "Neither the skill nor the stability fell short, but the fits leave too much out to be sure."
    subject = f"A signature of {count(len(signature.features), 'feature')}" if signature else "The selection"
    return f"{subject} predicts {target}, and the resamples agree on it."


def _signature_is_steady(summary: Summary) -> bool:
    """Whether each of its features is stable, so that only the selection beyond it comes and goes."""
    features = summary.signature.features if summary.signature else []
    often = summary.criteria.stable_frequency
    return bool(features) and all(one.frequency >= often for one in features) and not _forecast(summary)


def _skill(summary: Summary) -> Judgement:
    """Of the panel, or of the fits in a run that has no signature."""
    signature = summary.signature
    measured = signature.held_out if signature else summary.prediction
    if measured.skill_interval is None or measured.held_out is None or measured.baseline is None:
        return "inconclusive", "Too few rows were held out to tell whether the features predict the target."
    rival = summary.data.baseline_name or "guessing the average"
    score = (
        f"{measured.metric_name} {measured.held_out:z.2f} against {measured.baseline:z.2f} on held-out rows"
    )
    is_listed = bool(signature.features if signature else summary.found_features)
    if is_listed and measured.is_clear:
        return "pass", f"The features predict clearly better than {rival} ({score})."
    if signature and (ridge := signature.spread_thin):
        outcome: Verdict = "inconclusive" if signature.features else "fail"
        return outcome, (
            f"A ridge regression on all {count(len(summary.data.features), 'feature')} has {ridge.metric_name} "
            f"{ridge.held_out:z.2f}, against {ridge.baseline:z.2f} for {rival}, but no short list keeps that."
        )
    advice = "More rows can help; more resamples cannot."
    if signature and signature.features:
        return "inconclusive", f"The panel's gain over {rival} is within chance ({score}). {advice}"
    return (
        "fail",
        f"The best features that could be picked beat {rival} by no more than chance ({score}). {advice}",
    )


def _forecast(summary: Summary) -> list[Judgement]:
    """Resamples share the table's accidents, so they can agree where a new study would not."""
    forecast, minimum = summary.replication, summary.criteria.min_stability
    if forecast is None:
        return []
    if (
        forecast.with_copies >= min(minimum, DEFAULT_MIN_STABILITY)
        and forecast.with_copies_interval[1] >= minimum
    ):
        return []
    share = f"{forecast.with_copies:.0%} of the signature again, even counting near copies"
    return [("inconclusive", f"A new study of this size would find only about {share}.")]


def _stability(summary: Summary) -> Judgement:
    stability, minimum = summary.judged_stability, summary.criteria.min_stability
    if stability.estimate is None or stability.interval is None:
        if summary.nothing_selected:
            return "fail", "No feature was selected in any resample, so the stability is undefined."
        return "inconclusive", f"The stability is undefined. {summary.stability.reason or ''}"
    low, high = stability.interval
    # Enough digits that an end never looks equal to a minimum that it misses.
    digits = 2 if min(abs(low - minimum), abs(high - minimum)) >= 0.005 else 4
    merged = ", with near copies as one," * (stability is not summary.stability)
    measured = (
        f"The stability{merged} is {stability.estimate:.{digits}f} "
        f"({level(summary.stability.alpha)} interval {low:.{digits}f} to {high:.{digits}f})"
    )
    if low >= minimum:
        return "pass", f"{measured}, clear of the minimum of {minimum:g}."
    if high < minimum:
        return "fail", f"{measured}, under the minimum of {minimum:g}."
    needed = summary.resamples.needed if stability is summary.stability else None
    advice = (
        f"About {needed} resamples should settle it."
        if needed
        else "More resamples are unlikely to settle it."
    )
    return "inconclusive", f"{measured}, which spans the minimum of {minimum:g}. {advice}"


def _permutation(summary: Summary) -> list[Judgement]:
    test, alpha = summary.permutation, summary.stability.alpha
    if test is None or 1 / (test.permutations + 1) > alpha:  # too few shuffles to reach significance
        return []
    if test.p_value <= alpha:
        return [("pass", f"The held-out skill beats that on shuffled targets (p = {test.p_value:.3g}).")]
    return [("fail", f"Shuffled targets give about as much held-out skill (p = {test.p_value:.3g}).")]


def _soundness(summary: Summary) -> list[Judgement]:
    checks: list[Judgement] = [
        ("fail" if one.severity == "error" else "inconclusive", one.message) for one in summary.doubts
    ]
    failed, requested = summary.resamples.failed, summary.resamples.requested
    if failed > _MOST_FAILED * requested:
        checks.append(
            ("inconclusive", f"{failed} of {requested} fits failed, and the rest may not be typical.")
        )
    if sum(context.weight for context in summary.contexts if context.reliable) < 0.5:
        checks.append(("inconclusive", "Most rows are in contexts that are too small for a confident claim."))
    return checks

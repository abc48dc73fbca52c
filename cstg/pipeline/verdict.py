"""Pass, fail or inconclusive, and why."""

from cstg.messages.phrases import level
from cstg.results.summary import Summary
from cstg.results.verdict import Checks, Verdict

_MOST_FAILED = 0.05
_WORST_FIRST = ("fail", "inconclusive", "pass")
_NOTHING_TO_REPORT = (
    "The fits predict and partly agree, but no feature is discovered or stable, so there is nothing to report. "
    "More rows can help; more resamples cannot."
)

Judgement = tuple[Verdict, str]


def with_verdict(summary: Summary) -> Summary:
    """The worst of the checks decides. The reasons are the checks that did not pass, or else all of them."""
    stability, skill = _stability(summary), _skill(summary)
    checks = [*_soundness(summary), stability, skill, *_permutation(summary)]
    checks.sort(key=lambda check: _WORST_FIRST.index(check[0]))
    if checks[0][0] == "pass" and not (summary.discoveries or summary.features.stable):
        checks = [("inconclusive", _NOTHING_TO_REPORT)]
    verdict, _ = checks[0]
    reasons = [reason for outcome, reason in checks if verdict == "pass" or outcome != "pass"]
    return summary.replace(
        verdict=verdict, reasons=reasons, checks=Checks(stability=stability[0], skill=skill[0])
    )


def _skill(summary: Summary) -> Judgement:
    prediction = summary.prediction
    if prediction.skill_interval is None or prediction.held_out is None or prediction.baseline is None:
        return "inconclusive", "Too few rows were held out to tell whether the features predict the target."
    rival = summary.data.baseline_name or "guessing the average"
    score = f"held-out {prediction.metric_name} {prediction.held_out:z.2f} against {prediction.baseline:z.2f}"
    low, high = prediction.skill_interval
    # The skill may be of another target than the score is.
    changed = " on the clipped target" if summary.has_finding("target_clipped") else ""
    changed += " in what is new at each time" if summary.data.time else ""
    interval = f"{level(summary.stability.alpha)} interval {low:z.1%} to {high:z.1%}"
    cut = f"they cut its {summary.data.outcome.loss_name}{changed} by {prediction.skill:z.1%}, {interval}"
    if low > 0 and changed:
        return (
            "pass",
            f"The selected features predict clearly better than {rival}: {cut}. On the raw target: {score}.",
        )
    if low > 0 and prediction.held_out >= prediction.baseline:
        return "pass", f"The selected features predict clearly better than {rival} ({score})."
    # Quote whichever of the two decided.
    evidence = score if low > 0 else cut
    if summary.nothing_selected:
        return "fail", f"The fits predict no better than {rival} ({evidence})."
    return "fail", (
        f"The selected features do not predict clearly better than {rival} ({evidence}), so even a stable "
        "selection may be an accident of this table. More rows can help; more resamples cannot."
    )


def _stability(summary: Summary) -> Judgement:
    stability, minimum = summary.stability, summary.criteria.min_stability
    if stability.estimate is None or stability.interval is None:
        if summary.nothing_selected:
            return "fail", "No feature was selected in any resample, so the stability is undefined."
        return "inconclusive", f"The stability is undefined. {stability.reason}"
    low, high = stability.interval
    # Enough digits that an end never looks equal to a minimum that it misses.
    digits = 2 if min(abs(low - minimum), abs(high - minimum)) >= 0.005 else 4
    measured = (
        f"The stability is {stability.estimate:.{digits}f} "
        f"({level(stability.alpha)} interval {low:.{digits}f} to {high:.{digits}f})"
    )
    if low >= minimum:
        return "pass", f"{measured}, clear of the minimum of {minimum:g}."
    if high < minimum:
        return "fail", f"{measured}, under the minimum of {minimum:g}."
    needed = summary.resamples.needed
    advice = (
        f"About {needed} resamples should settle it."
        if needed
        else "It is too close for more resamples to settle."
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
    checks: list[Judgement] = [("fail", one.message) for one in summary.findings if one.severity == "error"]
    failed, requested = summary.resamples.failed, summary.resamples.requested
    if failed > _MOST_FAILED * requested:
        checks.append(
            ("inconclusive", f"{failed} of {requested} fits failed, and the rest may not be typical.")
        )
    if sum(context.weight for context in summary.contexts if context.reliable) < 0.5:
        checks.append(("inconclusive", "Most rows are in contexts that are too small for a confident claim."))
    return checks

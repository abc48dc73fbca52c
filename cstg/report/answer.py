"""The verdict in plain words, how far the lists can be relied on, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from cstg.messages.findings import Finding
from cstg.report import story
from cstg.report.text import short
from cstg.results.summary import Summary
from cstg.results.verdict import Judged

_LEAKS = {"target_leak", "target_proxy"}
_VALIDATE = "These are associations in one table. Test them on new data with `cstg validate RUN NEW_DATA`."


@dataclass(frozen=True)
class Answer:
    """`caveat` heads the feature lists, and is empty only when they can be reported as they stand."""

    tone: str
    badge: str
    headline: str
    caveat: str
    warnings: list[Finding]
    steps: list[str]


def standing(summary: Judged) -> tuple[str, str]:
    """The tone and the words of the verdict's badge."""
    words = summary.qualified_verdict
    return words if words == summary.verdict else "inconclusive", words.capitalize()


def answer(summary: Summary) -> Answer:
    doubtful = summary.doubts
    caveat = {
        "pass": "Provisional: not confirmed until the warnings above are dealt with." if doubtful else "",
        "inconclusive": "Provisional: the audit is inconclusive, so none of these features is confirmed.",
        "fail": "Not confirmed: the audit failed, so even a feature that keeps coming back is no finding.",
    }[summary.verdict]
    if caveat and _discoveries_stand(summary):
        caveat = "Not confirmed: these lists come from the resampled fits, which had no clean pass."
    warnings = [
        one for one in summary.findings if one.severity != "info" and one.message not in summary.reasons
    ]
    warnings.sort(key=lambda one: (one.code not in _LEAKS, one not in doubtful))
    return Answer(*standing(summary), _headline(summary), caveat, warnings, list(_steps(summary)))


def _errors(summary: Summary) -> set[str]:
    return {one.code for one in summary.findings if one.severity == "error"}


def _discoveries_stand(summary: Summary) -> bool:
    return bool(summary.discoveries) and not story.discoveries_in_doubt(summary)


def _headline_of_discoveries(summary: Summary) -> str:
    found = len(summary.discoveries or ())
    lead = f"{found:,} {'discovery' if found == 1 else 'discoveries'} for “{short(summary.data.target)}”"
    if summary.verdict == "pass" and summary.doubts:
        return f"{lead}. The checks pass, but a warning puts the resampled fits in doubt."
    if summary.verdict == "pass":
        return f"{lead}, and the selection repeats and predicts."
    if summary.verdict == "inconclusive":
        return f"{lead}, but the checks of the selection are not settled."
    if summary.nothing_selected:
        return f"{lead}, but the resampled fits selected nothing."
    if summary.checks.skill == "fail":
        return f"{lead}, but the resampled fits do not clearly predict."
    if summary.checks.stability == "fail":
        return f"{lead}, but the selection changes too much between resamples."
    return f"{lead}, but the resampled fits cannot be told from chance."


def _headline(summary: Summary) -> str:
    if _discoveries_stand(summary):
        return _headline_of_discoveries(summary)
    target, stable = f"“{short(summary.data.target)}”", len(summary.features.stable)
    if summary.verdict == "fail":
        if errors := _errors(summary):
            flaw = f"The table gives {target} away" if "target_leak" in errors else "The table has a flaw"
            return f"{flaw}, so this audit cannot say which features matter."
        if summary.nothing_selected:
            return f"No feature was selected for {target}."
        if summary.checks.skill == "fail":
            return f"The features do not clearly predict {target}, so there is no list to report."
        if summary.checks.stability == "fail":
            return f"The features selected for {target} change too much from one resample to the next."
        return f"The selection for {target} cannot be told from chance."
    if summary.verdict == "inconclusive":
        return f"This audit cannot yet say whether the selection for {target} can be trusted."
    if any(one.code in _LEAKS for one in summary.doubts):
        return f"The checks pass, but a feature may be giving {target} away."
    if summary.doubts:
        return f"The checks pass, but a warning puts the selection for {target} in doubt."
    if not stable:
        return f"The selection predicts {target} and partly repeats, but no single feature is stable."
    if summary.discoveries is not None:
        return f"The selection repeats and predicts {target}, but no feature is shown to matter on its own."
    count = "1 feature is" if stable == 1 else f"{stable:,} features are"
    return f"{count} selected again and again, and the selection predicts {target}."


def _steps(summary: Summary) -> Iterator[str]:
    """Backticks mark what the reader would type. No user's text gets in here."""
    codes = {one.code for one in summary.doubts}
    if summary.verdict != "pass" and _discoveries_stand(summary) and not summary.at_another_threshold:
        yield "Report the discoveries with their q-values and this verdict, and not the stable lists."
        yield _VALIDATE
    elif summary.verdict == "fail" and not summary.nothing_selected:
        yield "Do not publish or build on these lists."
    if codes & _LEAKS:
        yield "Unless the columns named above are known before the target, audit again with `--drop COLUMN`."
    if "repeated_subjects" in codes:
        yield "Audit again with `--group COLUMN`, so that each subject's rows stay together."
    if (
        codes
        - _LEAKS
        - {"repeated_subjects"}
        - ({"threshold_moved"} if summary.at_another_threshold else set())
    ):
        yield "Deal with each warning above, or make sure that it is harmless."
    if summary.at_another_threshold:
        yield "Use this page to see which features survive another threshold."
        yield "Act on the run's own report: a threshold picked after seeing the results is hard to defend."
    elif summary.verdict == "pass":
        yield from _after_a_pass(summary, bool(codes))
    elif not _errors(summary):
        yield from _after_a_miss(summary)


def _after_a_pass(summary: Summary, doubtful: bool) -> Iterator[str]:
    report, discoveries = "Then report" if doubtful else "Report", summary.discoveries
    if discoveries:
        yield f"{report} the discoveries with their q-values. The methods paragraph is ready to paste."
    elif discoveries is not None:
        yield "Treat the stable features as leads. More rows may show that they matter."
    elif summary.features.stable:
        where = ", each with the contexts where it is stable" if summary.features.somewhere else ""
        yield f"{report} the stable features{where}. The methods paragraph below is ready to paste."
    else:
        yield "Name no single feature. More rows may make some stable."
    if summary.features.context_dependent if discoveries is None else any(one.differs for one in discoveries):
        yield "Claim a difference between contexts only for features marked “differs by context”."
    elif len(summary.contexts) > 1:
        yield "Do not say that the contexts differ, or that they are alike: neither was shown."
    if summary.interchangeable if discoveries is None else any(one.features[1:] for one in discoveries):
        yield "Report each group of interchangeable features as one."
    if discoveries:
        yield _VALIDATE
    else:
        yield "These are associations in one table. To see if they hold, audit new data with `--baseline RUN`."


def _after_a_miss(summary: Summary) -> Iterator[str]:
    stability, needed = summary.stability, summary.resamples.needed
    if summary.verdict == "fail":
        skilled = summary.checks.skill == "pass"
        if skilled and summary.nothing_selected:
            yield "The fits do predict, so the gate threshold is too high. Lower `--threshold`."
        elif skilled and summary.checks.stability == "fail":
            if not summary.discoveries:
                yield "You can say that the features carry signal, but not which of them do."
            yield "Add rows, or merge or drop features that say the same. More resamples will not help."
        elif summary.discoveries:
            yield "A model that predicts well takes more rows or other features. More resamples will not help."
        else:
            yield "Check the target and the columns under “How the table was read”."
            yield "If they are right, it takes more rows or other features. More resamples will not help."
        return
    if stability.interval is None:
        yield "Stability needs a choice among features. Add candidates, or make the selector stricter."
    elif stability.interval[0] < summary.criteria.min_stability:
        if needed:
            yield f"Audit again with `--resamples {needed}` or more, to narrow the interval."
        else:
            yield "More resamples are unlikely to settle it. Add rows, or start from fewer features."
    if not all(one.reliable for one in summary.contexts) or not summary.prediction.skill_interval:
        yield "Add rows" + (", or merge small contexts." if summary.data.context else ".")
    if summary.resamples.failed:
        yield "Remove the cause of the failed fits, which the warning above gives."
    if not _discoveries_stand(summary):
        yield "Until then, treat the lists as leads and not as findings."

"""The verdict in plain words, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from cstg.messages.findings import LEAKS, Finding
from cstg.results.summary import Summary

# Backticks mark what the reader would type. No user's text gets into a step.
_VALIDATE = "These are associations in one table. Test them on new data with `cstg validate RUN NEW_DATA`."


@dataclass(frozen=True)
class Advice:
    """`caveat` heads the stable lists, and is empty only when they can be reported as they stand."""

    caveat: str
    warnings: list[Finding]
    steps: list[str]


def answer(summary: Summary) -> Advice:
    is_sound = summary.verdict == "pass" and not summary.doubts
    caveat = (
        "" if is_sound else "Not confirmed: the audit did not pass, so these lists are leads and no findings."
    )
    warnings = [
        one for one in summary.findings if one.severity != "info" and one.message not in summary.reasons
    ]
    warnings.sort(key=lambda one: not one.rules_out_a_pass)
    return Advice(caveat, warnings, list(_steps(summary)))


def _steps(summary: Summary) -> Iterator[str]:
    if not summary.data.features:
        yield "Report the treatment's effect. The methods paragraph is ready to paste."
    elif summary.at_another_threshold:
        yield "Use this page to see which features survive another threshold. The signature is the run's own."
        yield "Act on the run's own report: a threshold picked after seeing the results is hard to defend."
    elif any(one.code in LEAKS for one in summary.doubts):
        yield "Unless the columns named above are known before the target, audit again with `--drop COLUMN`."
    elif summary.doubts:
        yield "Mend the flaw that is named above, and audit again."
    else:
        yield from _reporting(summary)
        yield from _after_a_miss(summary)
        if summary.panel and summary.panel.score:
            yield _VALIDATE


def _reporting(summary: Summary) -> Iterator[str]:
    discoveries = summary.discoveries or []
    if summary.checks.skill == "pass":
        what = "the signature with its score and its forecast" if summary.signature else "the stable features"
        yield f"Report {what}. The methods paragraph is ready to paste."
    if discoveries:
        groups = ", and a group only as a whole" * any(one.features[1:] for one in discoveries)
        yield f"Say that a feature matters only if it is proved{groups}."
    elif summary.checks.skill == "pass" and summary.discoveries is not None:
        yield "Say that these features predict together. None is proved to matter by itself."
    if any(one.differs for one in discoveries):
        yield "Say that an effect differs between groups only where it is marked “differs by context”."
    elif discoveries and len(summary.contexts) > 1:
        yield "Do not say that the effects differ between groups, or that they are alike: neither was shown."


def _after_a_miss(summary: Summary) -> Iterator[str]:
    checks, needed = summary.checks, summary.resamples.needed
    if summary.signature and summary.signature.spread_thin:
        yield "To predict, use all the features. A larger `--panel-size` may keep more of their skill."
    elif checks.skill == "fail":
        yield "Check the target and the columns under “How the table was read”."
        yield "If they are right, it takes more rows or other features. More resamples will not help."
    elif checks.skill == "inconclusive":
        yield "Add rows. More resamples will not help."
    elif summary.nothing_selected:
        yield "The fits select nothing at this gate threshold. Lower `--threshold`."
    elif summary.judged_stability.interval is None:
        yield "Stability needs a choice among features. Add candidates, or make the selector stricter."
    elif checks.stability == "inconclusive" and needed and needed > summary.resamples.used:
        yield f"Audit again with `--resamples {needed}` or more, to narrow the interval."
    elif checks.stability != "pass":
        yield "For a list that would repeat, add rows, or start from fewer features."
    if sum(one.weight for one in summary.contexts if one.reliable) < 0.5:
        yield "Add rows" + (", or merge small contexts." if summary.data.context else ".")
    if summary.resamples.failed:
        yield "Remove the cause of the failed fits, which the warning above gives."

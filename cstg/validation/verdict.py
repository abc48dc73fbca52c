"""Whether a panel held."""

from cstg.messages.findings import Finding
from cstg.messages.phrases import listing
from cstg.results.verdict import Verdict
from cstg.validation.records import Estimate, ValidationSummary

# Below half of its effect, a linear prediction has a larger squared error than none at all.
_LEAST_STRENGTH = 0.5
_FAIR_SHARE = 2 / 3  # of the quoted gain over chance
_FAIR_SLOPE = 0.8  # and its inverse
_FAIR_OFFSET = 0.2  # in standard deviations of what is observed


def with_verdict(summary: ValidationSummary, spread: float) -> ValidationSummary:
    """Judge a validation, in whose cohort the observed target has the standard deviation `spread`.

    It passes if the features are shown to predict beyond the context, and the frozen panel does better than
    the context alone. It fails if less than half of their effect is shown to remain, or if its score is
    shown to be far under the quoted one. A cohort that is no
    fair test, by a finding of the severity "error", gives neither answer.
    """
    if unfair := [finding.message for finding in summary.findings if finding.severity == "error"]:
        features = [feature.replace(replicated=None, status="not tested") for feature in summary.features]
        reasons = ["This cohort is no fair test of the panel.", *unfair]
        return summary.replace(verdict="inconclusive", reasons=reasons, features=features)
    verdict, reasons = _verdict(summary)
    findings = [*_lost_features(summary), *_miscalibration(summary, spread), *summary.findings]
    return summary.replace(verdict=verdict, reasons=reasons, findings=findings)


def _verdict(summary: ValidationSummary) -> tuple[Verdict, list[str]]:
    strength = summary.strength
    if not summary.features:
        return "inconclusive", ["The panel has no feature to validate."]
    if summary.score is None:
        return "inconclusive", ["The target hardly varies in this cohort, so no score can be measured."]
    if strength is None:
        return "inconclusive", ["None of the panel's features varies in this cohort."]
    shown = f"The cohort shows {_percents(strength)} of the effect that the panel gives its features."
    if strength.high < _LEAST_STRENGTH:
        return "fail", ["The panel does not hold in this cohort.", shown]
    if strength.low <= 0:
        return "inconclusive", ["There are too few rows to tell whether the panel holds.", shown]
    if (summary.skill or 0) <= 0 or summary.score <= 0:
        problem = (
            "The features go with the target as before, but the panel's frozen predictions are no help here."
        )
        return "inconclusive", [problem, shown]
    if short := _shortfall(summary):
        return short[0], [short[1], shown]
    return "pass", ["The panel holds in this cohort.", shown]


def _shortfall(summary: ValidationSummary) -> tuple[Verdict, str] | None:
    """Whether the score is far under the one that the audit quoted. Both count from chance."""
    quoted = summary.development
    if quoted is None or quoted.held_out is None or summary.score is None:
        return None
    if quoted.interval and quoted.interval[0] <= quoted.chance:
        return None  # There is no clear gain to keep, as of accuracy where one class is always the likeliest.
    gain = quoted.held_out - quoted.chance
    if summary.score - quoted.chance >= _FAIR_SHARE * gain:
        return None
    is_shown = summary.interval is not None and summary.interval[1] - quoted.chance < _FAIR_SHARE * gain
    scores = f"{summary.metric_name} {summary.score:z.2f}, where the audit quoted {quoted.held_out:z.2f}"
    if is_shown:
        return "fail", f"The panel predicts far worse in this cohort: {scores}."
    return "inconclusive", f"The panel predicts far worse here, though that may be chance: {scores}."


def _percents(share: Estimate) -> str:
    return f"{share.estimate:z.0%} ({share.low:z.0%} to {share.high:z.0%})"


def _lost_features(summary: ValidationSummary) -> list[Finding]:
    lost = [feature.name for feature in summary.features if feature.replicated is False]
    message = f"The effect of {listing(lost, 12)} did not replicate."
    return [Finding("feature_not_replicated", "warning", message)] if lost else []


def _miscalibration(summary: ValidationSummary, spread: float) -> list[Finding]:
    """Only a fault that is both shown and large enough to matter."""
    if not (summary.calibration and summary.features):
        return []
    slope, offset, faults = summary.calibration.slope, summary.calibration.offset, []
    if slope and (slope.high < _FAIR_SLOPE or slope.low > 1 / _FAIR_SLOPE):
        faults.append(f"too {'extreme' if slope.estimate < 1 else 'timid'} (slope {slope.estimate:z.2f})")
    if (offset.low > 0 or offset.high < 0) and abs(offset.estimate) > _FAIR_OFFSET * spread:
        faults.append(
            f"too {'low' if offset.estimate > 0 else 'high'} by {abs(offset.estimate):.3g} on average"
        )
    message = (
        f"The predictions are {' and '.join(faults)}. Do not take them at face value in this population."
    )
    return [Finding("miscalibrated", "warning", message)] if faults else []

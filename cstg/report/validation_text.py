"""A validation in words, for the terminal, the page and MLflow alike."""

import math

from cstg.messages.phrases import count, level
from cstg.record import Interval
from cstg.report import text
from cstg.report.effect_text import comparison
from cstg.validation.records import Estimate, FeatureResult, ValidationSummary

FEATURE_HEADER = ("Feature", "Audited table", "This cohort", "Effect")
_MODELS = {
    "difference": "linear regression",
    "odds_ratio": "logistic regression",
    "rate_ratio": "a log-linear regression of the counts",
    "hazard_ratio": "Cox's proportional hazards model",
}


def with_interval(value: float | None, interval: Interval | None) -> str:
    """Such as "0.82 (0.74 to 0.88)"."""
    return text.score(value) + (f" ({text.span(interval)})" if interval else "")


def figures(estimate: Estimate | None) -> str:
    """An estimate of any size, with enough digits to tell the ends of its interval apart."""
    if estimate is None:
        return "not measurable"
    values = estimate.estimate, estimate.low, estimate.high
    width, size = estimate.high - estimate.low, abs(estimate.estimate)
    digits = 2 + min(round(math.log10(size / width)), 4) if 0 < width < size else 2
    return "{} ({} to {})".format(*(text.amount(value, digits) for value in values))


def pairs(summary: ValidationSummary) -> list[tuple[str, str]]:
    """The main figures, each with its name."""
    metric, development = summary.metric_name, summary.development
    groups = f" in {count(summary.groups, 'group')}" if summary.groups else ""
    found = [
        ("Cohort", f"{count(summary.rows, 'row')}{groups}; intervals are {level(summary.alpha)}"),
        ("Score", f"{metric} {with_interval(summary.score, summary.interval)}"),
    ]
    if development:
        score = with_interval(development.held_out, development.interval)
        found.append(("Before", f"{metric} {score}, held out in the audited table"))
    if summary.score is not None and summary.features:
        skill = with_interval(summary.skill, summary.skill_interval)
        found.append(
            ("Skill", f"{skill} over no features, which give {metric} {text.score(summary.baseline)}")
        )
    if calibration := summary.calibration:
        found.append(
            ("Calibration", f"slope {figures(calibration.slope)}, offset {figures(calibration.offset)}")
        )
    return found


def names(feature: FeatureResult) -> str:
    return text.some(feature.group, 4, " or ")


def feature_rows(summary: ValidationSummary) -> list[tuple[str, ...]]:
    """The cells under FEATURE_HEADER."""
    rows: list[tuple[str, ...]] = []
    for feature in summary.by_discovery:
        name = names(feature) + ("" if feature.direction or feature.is_line else " †")
        name += f", {comparison(feature.direction)}" if feature.direction else ""
        rows.append((name, figures(feature.development), figures(feature.cohort), feature.status))
    return rows


def effect_note(summary: ValidationSummary) -> str:
    """What the effects in `feature_rows` are."""
    measure = summary.features[0].measure.replace("_", " ")
    if summary.features[0].direction:
        return f"Each effect is the {measure} for its comparison, given the others and the context."
    note = f"Each effect is the {measure} for one standard deviation, given the others and the context."
    if all(feature.is_line for feature in summary.features):
        return note
    return f"{note} † Not one straight line: this is the size of its part of the panel, and no direction."


def methods(summary: ValidationSummary) -> str:
    """A paragraph for a paper."""
    score = f"{summary.metric_name} was {with_interval(summary.score, summary.interval)}"
    target = text.short(summary.target, 80)
    target += f" (the time to {text.short(summary.event, 80)})" if summary.event else ""
    sentences = [
        f"A panel of {count(len(summary.features), 'feature')} for predicting {target} was frozen on "
        f"{count(summary.audit.rows, 'row')}, and applied without refitting to {count(summary.rows, 'other row')}.",
        f"Its {score}, with a {level(summary.alpha)} jackknife interval over {'groups' if summary.groups else 'rows'}.",
    ]
    if summary.features:
        sentences.append(
            f"Each feature's part of the predictor was tested beside the others by "
            f"{_MODELS[summary.features[0].measure]}, with sandwich variances."
        )
    if summary.calibration and summary.calibration.slope:
        sentences.append(f"The calibration slope was {figures(summary.calibration.slope)}.")
    return " ".join(sentences)


def warnings(summary: ValidationSummary) -> list[str]:
    """The findings that the verdict's reasons have not told already."""
    return [finding.message for finding in summary.findings if finding.message not in summary.reasons]


def lines(summary: ValidationSummary) -> list[str]:
    """All of it in short, as plain text."""
    found = [" ".join([f"Validation: {summary.verdict}.", *summary.reasons])]
    found += [f"{name}: {value}" for name, value in pairs(summary)]
    found += [f"{names(feature)}: {feature.status}" for feature in summary.by_discovery]
    return found + warnings(summary)

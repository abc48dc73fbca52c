"""The treatment's effect in words and as a table, for the page, the terminal and Markdown alike."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cstg.messages.findings import LEAKS
from cstg.messages.phrases import count, level, short
from cstg.report.text import amount, some

if TYPE_CHECKING:
    from cstg.results.summary import Summary
    from cstg.treatment.records import AbsoluteDifference, Arm, Subgroup, TreatmentContrast, TreatmentEffect

_MOST_HEADLINES = 6


def figures(one: "TreatmentContrast | Subgroup", is_ratio: bool) -> str:
    """Such as "0.50 (0.32 to 0.78)". An end that is near 1 gets the digits to show on which side it lies."""
    values = one.estimate, one.low, one.high
    if not is_ratio:
        size = max(map(abs, values))
        if not 1e-4 < size < 1e7:
            return "{} ({} to {})".format(*(amount(value, 3) for value in values))
        decimals = max(0, 1 - math.floor(math.log10(max(one.high - one.low, 1e-4 * size) / 2)))
        return "{} ({} to {})".format(*(f"{value:z,.{decimals}f}".replace("-", "−") for value in values))
    decimals = 2
    while decimals < 5 and (1 in (round(one.low, decimals), round(one.high, decimals))):
        decimals += 1
    shown = (f"{value:.{decimals}f}" if 0.1 <= value < 10 else amount(value) for value in values)
    return "{} ({} to {})".format(*shown)


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def measure_name(summary: "Summary") -> str:
    assert summary.treatment
    name = summary.treatment[0].measure.replace("_", " ")
    kind = "common " * (summary.data.task == "ordinal") + "cause-specific " * bool(
        summary.data.competing_values
    )
    return kind + ("mean difference" if name == "difference" else name)


def comparison(summary: "Summary", effect: "TreatmentEffect") -> str:
    """Such as "drug against placebo", or "10 more of dose"."""
    name = short(summary.data.treatment)
    words = (
        f"{effect.per:g} more of {name}"
        if effect.per
        else f"{short(effect.level)} against {short(effect.reference)}"
    )
    if effect.level is not None and not any(map(str.isalpha, effect.level)):
        words = f"{name} {words}"
    if effect.target_class is not None:
        words += f", for {short(effect.target_class)} over {short(effect.reference_class)}"
    return words


def heading(summary: "Summary") -> str:
    data = summary.data
    outcome = short(data.event or data.target, 60)
    if data.positive is not None:
        outcome += f"={short(data.positive)}"
    elif data.event and (data.competing_values or len(data.event_values or ()) > 1):
        outcome += f"={some(data.event_values or [], 3, ' or ')}"
    elif data.task == "ordinal":
        outcome = f"a higher level of {outcome}"
    return f"The effect of {short(data.treatment, 60)} on {outcome}"


def headlines(summary: "Summary") -> list[str]:
    """A sentence for each effect, fit to quote. None without a treatment."""
    lines = []
    for effect in (summary.treatment or [])[:_MOST_HEADLINES]:
        estimate, ends = figures(effect, effect.measure != "difference").rstrip(")").split(" (")
        interval = f"{level(summary.stability.alpha)} interval {ends}"
        measure = "adjusted " * bool(adjusted_for(summary)) + measure_name(summary)
        lines.append(f"{comparison(summary, effect)}: {measure} {estimate} ({interval}; {p_text(effect.p)})")
    return lines


def table(summary: "Summary") -> tuple[list[str], list[list[str]]]:
    """The header and the rows, as a journal prints them: the reference first, and then each effect."""
    effects, design = summary.treatment, summary.treatment_design
    assert effects and design
    arms, name = {arm.level: arm for arm in design.arms}, measure_name(summary)
    is_ratio, is_adjusted = effects[0].measure != "difference", bool(adjusted_for(summary))
    rows = [_observed(summary, design.arms[0])] if arms else []
    for effect in effects:
        row = _observed(summary, arms[effect.level]) if effect.level is not None else {}
        if effect.level is None or effect.target_class is not None:
            row = row | {"": comparison(summary, effect)}
        row[f"Plain {name}" if is_adjusted else name.capitalize()] = figures(effect.plain, is_ratio)
        if is_adjusted:
            row[f"Adjusted {name}"] = figures(effect, is_ratio)
        row["p"] = p_text(effect.p).removeprefix("p ").removeprefix("= ")
        if effect.absolute:
            absolute = effect.absolute
            when = "" if absolute.time is None else f" at {absolute.time:,.6g}"
            column = f"Difference in {absolute.quantity.split('_')[-1]}{when}, points"
            row[column] = _points(absolute.adjusted or absolute.plain)
        rows.append(row)
    header = list(rows[-1])
    return header, [[row.get(column, "") for column in header] for row in rows]


def sentences(summary: "Summary") -> list[str]:
    """What goes under the table."""
    effects, design = summary.treatment, summary.treatment_design
    assert effects and design
    said = []
    if any(one.code not in LEAKS for one in summary.doubts):
        said.append("The table has a flaw, which the verdict names. It puts this estimate in doubt too.")
    for effect in effects[:_MOST_HEADLINES]:
        whose = f"{comparison(summary, effect)}: " * (len(effects) > 1)
        said += [whose + _absolute(effect.absolute)] if effect.absolute else []
        said += [whose + sentence for sentence in _variation(summary, effect)]
    if (p_values := [one.heterogeneity_p for one in effects if one.heterogeneity_p is not None]) and not any(
        one.differs for one in effects
    ):
        tests = ", ".join(map(p_text, p_values[:_MOST_HEADLINES]))
        allowing = f", allowing for {len(effects)} tests" * (len(effects) > 1)
        said.append(
            f"The effect is not shown to differ by {some(summary.data.context)} ({tests} for heterogeneity{allowing}), "
            "so the overall one is the estimate for each."
        )
    if held := adjusted_for(summary):
        said.append(f"Adjusted for {held}.")
    for finding in summary.findings:
        if finding.code == "treatment_overlap":
            said.append(
                f"Not adjusted for {some(finding.columns, 8)}, which can hardly be told from the treatment."
            )
    alpha, cause = summary.stability.alpha, ""
    if design.imbalanced:
        cause = f"The treatment clearly goes with {some(design.imbalanced, 8)}."
    elif design.features and any(one.plain.p <= alpha < one.p for one in effects):
        cause = "An effect is clear only without the adjustment."
    if cause:
        said.append(
            f"{cause} Drop any column that was measured after the treatment began. If it was randomised, quote the "
            "plain estimate. If not, causes that the table lacks can still bias the adjusted one."
        )
    return said


def adjusted_for(summary: "Summary", most: int = 12) -> str:
    data, design = summary.data, summary.treatment_design
    assert design
    parts = [some([*data.context, *(data.adjust or [])], most)]
    if design.features:
        parts.append(f"the selected feature{'s' * (len(design.features) > 1)} {some(design.features, most)}")
    if design.components:
        parts.append(f"{count(design.components, 'principal component')} of the features")
    if data.time:
        parts.append("a trend in time")
    return ", and ".join(filter(None, parts))


def method_sentences(summary: "Summary") -> Iterator[str]:
    """For the methods paragraph."""
    effects, design, data = summary.treatment, summary.treatment_design, summary.data
    if not effects or not design:
        return
    yield (
        f"The treatment, {short(data.treatment, 80)}, was named beforehand and was in every model. Its "
        f"{measure_name(summary)} was estimated without adjustment"
        + (f", and adjusted for {held}." if (held := adjusted_for(summary, 50)) else ".")
    )
    if data.features:
        yield (
            "Features to adjust for were sought by double selection (Belloni et al., 2014), and adjusted standard "
            f"errors were multiplied by {design.widening:.2f} for the uncertainty of that choice."
        )
    if absolute := effects[0].absolute:
        values = "the 0/1 outcome" if absolute.time is None else "pseudo-values (Andersen et al., 2003)"
        yield f"Absolute differences were estimated by least squares on {values}."
    yield (
        "Interactions with the treatment were tested by score tests, with Bonferroni's correction for the candidate "
        "modifiers. Standard errors were the larger of the model-based and the sandwich estimates."
    )


def _observed(summary: "Summary", arm: "Arm") -> dict[str, str]:
    cells = {"": short(arm.level), "Rows": f"{arm.rows:,}"}
    if arm.mean is not None and arm.sd is not None:
        cells["Mean (SD)"] = f"{amount(arm.mean, 4)} ({amount(arm.sd, 3)})"
    elif arm.classes:
        cells[some(summary.data.classes, 7, " / ")] = some([f"{rows:,}" for rows in arm.classes], 7, " / ")
    elif arm.events is not None:
        share = f" ({arm.events / arm.rows:.1%})" * (summary.data.task == "binary")
        cells["Events"] = f"{arm.events:,}{share}"
    return cells


def _points(contrast: "TreatmentContrast") -> str:
    values = [100 * value for value in (contrast.estimate, contrast.low, contrast.high)]
    decimals = 1 if values[2] - values[1] >= 1 else 3
    return "{} ({} to {})".format(*(f"{value:z.{decimals}f}".replace("-", "−") for value in values))


def _absolute(absolute: "AbsoluteDifference") -> str:
    what = f"Risk of {short(absolute.of, 80)}"
    if absolute.time is not None:
        what = f"{absolute.quantity.replace('_', ' ').capitalize()} at time {absolute.time:,.6g}"
    if absolute.observed:
        what += " was {:.1%} against {:.1%},".format(*absolute.observed)
    text = f"{what}{'' if absolute.observed else ':'} a plain difference of {_points(absolute.plain)} points"
    if absolute.adjusted and _points(absolute.adjusted) != _points(absolute.plain):
        text += f", or {_points(absolute.adjusted)} adjusted"
    return f"{text}."


def _variation(summary: "Summary", effect: "TreatmentEffect") -> Iterator[str]:
    def listed(subgroups: "tuple[Subgroup, ...]") -> str:
        each = [
            f"{figures(one, effect.measure != 'difference')} at {short(one.label, 60)}" for one in subgroups
        ]
        return f": {'; '.join(each)}" if 0 < len(each) <= 4 else ""

    if effect.differs and effect.heterogeneity_p is not None:
        test = f"{p_text(effect.heterogeneity_p)} for heterogeneity"
        yield f"The effect differs by {some(summary.data.context)} ({test}){listed(effect.contexts)}."
    for one in effect.modifiers:
        yield f"The effect changes with {short(one.feature)} (corrected {p_text(one.p)}){listed(one.subgroups)}."

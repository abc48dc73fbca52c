"""A methods paragraph that says what this run did, and only that."""

from collections.abc import Iterator

from cstg.config import AuditConfig
from cstg.messages.phrases import NORMALIZATIONS, count, level
from cstg.report import signature
from cstg.report.discovery_methods import discovery_sentences
from cstg.report.references import REFERENCES
from cstg.report.text import rival, score, short, some, span
from cstg.report.treatment import method_sentences
from cstg.results.summary import Summary

_CSTG, _STG = "Sristi et al., 2024", "Yamada et al., 2020"
_STABILITY, _CONFORMAL = "Nogueira et al., 2018", "López-De-Castro et al., 2024"


def methods(summary: Summary, config: AuditConfig) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    sentences = [*_table(summary), *method_sentences(summary)]
    if summary.data.features:
        sentences += [*discovery_sentences(summary), *_selector(summary, config), *_tuning(summary, config)]
        sentences += [*_resampling(summary, config), *_stability(summary)]
        sentences += [*signature.method_sentences(summary), *_outcome(summary)]
    text = " ".join(sentences)
    return text, [full for cited, full in REFERENCES.items() if cited in text]


def _table(summary: Summary) -> Iterator[str]:
    data = summary.data
    version = summary.run.versions["cstg"]
    task = data.outcome.description
    groups = f" from {count(data.groups, 'group')}" if data.groups else ""
    aim = f"select among {count(len(data.features), 'feature')} for predicting" if data.features else "model"
    yield f"We used cstg {version} to {aim} {short(data.target, 80)} ({task}) in {count(data.rows, 'row')}{groups}."
    if dropped := sum(data.dropped_rows.values()):
        yield f"We excluded {count(dropped, 'other row')} with a missing {' or '.join(data.dropped_rows)}."
    if data.event:
        strata = ", with a baseline hazard for each large categorical context" * bool(data.context)
        yield (
            f"The event was {short(data.event, 80)} = {some(data.event_values or [], 12, ' or ')}, seen in "
            f"{count(data.events or 0, 'row')}, and the other times were right-censored. All models were Cox "
            f"proportional hazards models (Cox, 1972){strata}."
        )
    if data.competing_events:
        yield (
            f"{count(data.competing_events, 'row')} ended in a competing event, so hazards were cause-specific, and "
            "curves show the Aalen–Johansen cumulative incidence."
        )
    if data.task == "ordinal":
        yield (
            f"Effects assumed proportional odds across the levels {' < '.join(map(short, data.classes))}. The "
            "resampled fits predicted the level's number."
        )
    if data.entry:
        yield f"Each row entered the risk sets after {short(data.entry, 80)} (left truncation)."
    if data.normalize:
        yield f"Counts of reads were converted to {NORMALIZATIONS[data.normalize]} within each row."
    if data.exposure:
        yield f"Counts were modelled per unit of {short(data.exposure, 80)}, allowing for overdispersion."
    if data.adjust:
        yield f"All models were adjusted for {', '.join(map(short, data.adjust))}, with splines for amounts."
    if summary.has_finding("target_clipped"):
        yield "Extreme target values were clipped for training and for the test of skill."
    if data.context and data.features:
        yield (
            f"Selections could depend on {' and '.join(map(short, data.context))}, and were read at "
            f"{count(len(summary.contexts), 'reference context')} fixed before resampling."
        )


def _selector(summary: Summary, config: AuditConfig) -> Iterator[str]:
    model, contextual = config.model, bool(summary.data.context)
    if config.selector == "shortlist":
        yield "The selector of the stability analysis was a spike-and-slab search, scored by a ridge regression."
        return
    if not config.gated:
        names = {"lasso": summary.data.outcome.lasso_name, "elastic-net": "the elastic net (mixing 0.5)"}
        name = names.get(summary.selector, summary.selector)
        separately = ", fitted separately to the rows of each context" * contextual
        yield f"The selector of the stability analysis was {name}{separately}."
        return
    method = f"stochastic gates (STG; {_STG})"
    if contextual and config.selector == "stg":
        method += " with the context as a covariate"
    elif contextual:
        method = f"{'weighted ' * model.weighted}conditional stochastic gates (c-STG; {_CSTG})"
        method += " with an added context-dependent intercept" * model.context_intercept
    late = " (a threshold set after fitting)" * summary.at_another_threshold
    rule = f"wherever their gate exceeded {config.threshold:g}{late}"
    yield f"For the stability analysis, features were selected by {method}, {rule}."


def _tuning(summary: Summary, config: AuditConfig) -> Iterator[str]:
    tuning, model = summary.tuning, config.model
    if tuning.penalty is None:
        return
    how = f"{model.folds}-fold cross-validation, keeping the simplest model unless another was clearly better"
    if tuning.path and model.tune == "each":
        yield f"Settings were tuned anew inside each resample by {how}."
        return
    settings = {"penalty": f"penalty λ = {tuning.penalty:g}"}
    if config.gated:
        widths = " and ".join(map(str, tuning.hidden or ()))
        settings["hidden"] = f"a predictor with hidden width {widths}" if widths else "a linear predictor"
        settings["steps"] = f"{'at most ' * model.early_stopping}{tuning.steps:,} training steps"
        if tuning.pooled:
            settings["pooled"] = "contexts pulled towards a shared selection"
    was_tuned = {key: bool(tuning.path) and getattr(model, key) == "auto" for key in settings}
    if tuned := [text for key, text in settings.items() if was_tuned[key]]:
        yield f"Tuning, once on the whole table by {how}, gave: {', '.join(tuned)}."
    if fixed := [text for key, text in settings.items() if not was_tuned[key]]:
        yield f"We fixed in advance: {', '.join(fixed)}."


def _resampling(summary: Summary, config: AuditConfig) -> Iterator[str]:
    data, resamples = summary.data, summary.resamples
    drawn = count(resamples.requested, "bootstrap resample")
    if config.paired:
        drawn = f"{count(resamples.requested // 2, 'pair')} of complementary halves"
    units = "whole groups" if data.groups else f"{data.blocks} blocks of time" if data.blocks else "the rows"
    units += ", stratified by class" * bool(data.classes)
    if data.time:
        yield f"Tests allowed for an autoregression in {short(data.time)}."
    yield (
        f"The selector was fitted to {drawn} of {units} (seed {config.seed}), "
        "with imputation and scaling learned inside each."
    )
    if summary.tuning.shortlist:
        yield (
            "Each resample first shortlisted features by a spike-and-slab search over "
            "lines, curves, products and terms within contexts."
        )
    elif kept := summary.screened:
        yield f"Each resample first kept the {kept:,} features most correlated with the target."
    if resamples.failed:
        yield f"Failed fits left {resamples.used:,} of the {resamples.requested:,} resamples."
    where, often = " in a context" * bool(data.context), f"{100 * config.stable_frequency:g}%"
    yield f"A feature was called stable{where} if at least {often} of resamples selected it."
    if data.context and (small := sum(not one.reliable for one in summary.contexts)):
        yield f"No claim was made for {count(small, 'context')} with too few rows."


def _stability(summary: Summary) -> Iterator[str]:
    stability = summary.stability
    over = ", over contexts weighted by their share of rows," * (len(summary.contexts) > 1)
    measure = f"The stability of the selection ({_STABILITY}){over} was {score(stability.estimate)}"
    if stability.estimate is None:
        yield f"{measure}."
        return
    conformal = f"; conformal interval {span(stability.conformal)}, {_CONFORMAL}"
    yield (
        f"{measure} ({level(stability.alpha)} guarded interval {span(stability.interval)}, from a "
        f"Bayesian bootstrap that allows for one unseen fit{conformal * bool(stability.conformal)})."
    )
    yield "These intervals cover the variation between resamples of this table, not that between tables."


def _outcome(summary: Summary) -> Iterator[str]:
    prediction, test = summary.prediction, summary.permutation
    if prediction.held_out is not None:
        moved = " (with gates above 0.5)" * summary.has_finding("threshold_moved")
        yield (
            f"Out of bag, a single fit's {prediction.metric_name} was {score(prediction.held_out)}"
            f"{moved}, against {score(prediction.baseline)} for {rival(summary.data)}."
        )
    if test:
        shuffles = count(test.permutations, "shuffled target")
        yield f"A test of the held-out skill against {shuffles} gave p = {test.p_value:.3g}."
    ended = {"pass": "passed", "fail": "failed", "inconclusive": "was inconclusive"}[summary.verdict]
    yield (
        "A pass required cross-validated skill, no suspected leak, and a guarded interval wholly at or above "
        f"{summary.criteria.min_stability:g}; the audit {ended}."
    )

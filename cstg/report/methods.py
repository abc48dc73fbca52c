"""A methods paragraph that says what this run did, and only that."""

import re
from collections.abc import Iterator
from typing import Any

from cstg import __version__
from cstg.config import AuditConfig
from cstg.data.spelling import count
from cstg.report.answer import doubts
from cstg.report.text import level, metric, rival, score, short, some, span

_REFERENCES = {
    "Sristi et al., 2024": "Sristi et al. (2024). Contextual feature selection with conditional stochastic gates. ICML.",
    "Yamada et al., 2020": "Yamada et al. (2020). Feature selection using stochastic gates. ICML.",
    "Nogueira et al., 2018": "Nogueira, Sechidis and Brown (2018). On the stability of feature selection algorithms. JMLR.",
    "López-De-Castro et al., 2024": "López-De-Castro, García-Galindo and Armañanzas (2024). Conformal stability measure "
    "for feature selection algorithms. COPA.",
}


def methods(summary: dict[str, Any], config: AuditConfig) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    parts = _table(summary), _selector(summary, config), _resampling(summary, config), _outcome(summary)
    text = " ".join(sentence for part in parts for sentence in part)
    return text, [full for cited, full in _REFERENCES.items() if cited in text]


def _table(summary: dict[str, Any]) -> Iterator[str]:
    data = summary["data"]
    version = summary.get("run", {}).get("versions", {}).get("cstg", __version__)
    task = "regression" if data["task"] == "regression" else f"{data['task']} classification"
    groups = f" from {count(data['groups'], 'group')}" if data["groups"] else ""
    yield (
        f"We used cstg {version} to select among {count(len(data['features']), 'feature')} for predicting "
        f"{short(data['target'], 80)} ({task}) in {count(data['rows'], 'row')}{groups}."
    )
    if dropped := sum(data["dropped_rows"].values()):
        yield f"We excluded {count(dropped, 'other row')} with a missing target or context."
    if data["context"]:
        yield (
            f"Selections could depend on {some(data['context'], 10)}, and were read at "
            f"{count(len(summary['contexts']), 'reference context')} fixed before resampling."
        )


def _selector(summary: dict[str, Any], config: AuditConfig) -> Iterator[str]:
    tuning, model, contextual = summary["tuning"], config.model, bool(summary["data"]["context"])
    each = bool(tuning["path"]) and model.tune == "each"
    settings = [] if tuning["penalty"] is None else [f"penalty λ = {tuning['penalty']:g}"]
    if config.selector is not None:
        name = summary["selector"]
        if name == "lasso":
            name = "L1-penalised logistic regression" if summary["data"]["classes"] else "the lasso"
        yield f"The selector was {name}{', fitted separately to the rows of each context' * contextual}."
    else:
        method = "stochastic gates (STG; Yamada et al., 2020)"
        if contextual:
            method = (
                f"{'weighted ' * model.weighted}conditional stochastic gates (c-STG; Sristi et al., 2024)"
            )
            method += ", with an added context-dependent intercept" * model.context_intercept
        yield f"The selector was {method}; a gate above {config.threshold:g} selected its feature."
        widths = " and ".join(map(str, tuning["hidden"]))
        settings.append(
            f"a predictor with hidden layers of width {widths}" if widths else "a linear predictor"
        )
        settings.append(f"{'at most ' * model.early_stopping}{tuning['steps']:,} training steps")
    how = f"{model.folds}-fold cross-validation, as the sparsest within one standard error of the best loss"
    if each:
        yield f"Its settings were chosen anew inside each resample by {how}."
    elif tuning["path"]:
        yield f"Its settings ({', '.join(settings)}) were chosen once, on the whole table, by {how}."
    elif settings:
        yield f"Its settings ({', '.join(settings)}) were fixed in advance."
    for finding in summary["findings"]:
        if finding["code"] == "screened":
            kept = re.search(r"\d[\d,]*", finding["message"])
            yield f"Each resample first kept the {kept[0] + ' ' if kept else ''}features most correlated with the target."
        elif finding["code"] == "target_clipped":
            yield "Extreme target values were clipped for training and scoring."


def _resampling(summary: dict[str, Any], config: AuditConfig) -> Iterator[str]:
    data, resamples = summary["data"], summary["resamples"]
    drawn = count(resamples["requested"], "bootstrap resample")
    if config.paired:
        drawn = f"{count(resamples['requested'] // 2, 'pair')} of complementary halves"
    units = "whole groups" if data["groups"] else "the rows"
    yield (
        f"It was fitted to {drawn} of {units}{', stratified by class' * bool(data['classes'])} (seed {config.seed}), "
        "with imputation and scaling learned inside each."
    )
    if resamples["failed"]:
        yield f"Failed fits left {resamples['used']:,} of the {resamples['requested']:,} resamples."
    where = " in a context" if data["context"] else ""
    yield f"A feature was called stable{where} if at least {100 * config.stable_frequency:g}% of resamples selected it."


def _outcome(summary: dict[str, Any]) -> Iterator[str]:
    stability, prediction, test = summary["stability"], summary["prediction"], summary["permutation"]
    pooled = ", pooled over contexts by their share of rows," if len(summary["contexts"]) > 1 else ""
    measure = (
        f"The stability of the selection (Nogueira et al., 2018){pooled} was {score(stability['estimate'])}"
    )
    if stability["estimate"] is None:
        yield f"{measure}."
    else:
        conformal = f"; conformal interval {span(stability['conformal'])}, López-De-Castro et al., 2024"
        yield (
            f"{measure} ({level(stability['alpha'])} guarded interval {span(stability['interval'])}, from a Bayesian "
            f"bootstrap that allows for one unseen fit{conformal if stability['conformal'] else ''})."
        )
        yield "These intervals cover the variation between resamples of this table, not that between tables."
    if prediction["held_out"] is not None:
        moved = any(one["code"] == "threshold_moved" for one in summary["findings"])
        yield (
            f"On rows left out of each resample, {metric(prediction)} was {score(prediction['held_out'])}"
            f"{' (with gates above 0.5)' * moved}, against {score(prediction['baseline'])} for {rival(summary['data'])}."
        )
    if test:
        yield f"A test of that skill against {count(test['permutations'], 'shuffled target')} gave p = {test['p_value']:.3g}."
    ended = {"pass": "passed", "fail": "failed", "inconclusive": "was inconclusive"}[summary["verdict"]]
    flagged = sorted({one["code"].replace("_", " ") for one in doubts(summary)})
    yield (
        f"The audit, which required skill on those rows and a stability of at least "
        f"{summary['criteria']['min_stability']:g} across the guarded interval, {ended}"
        + (f", with warnings ({', '.join(flagged)})." if flagged else ".")
    )

"""From fits to an AuditResult."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cstg import stats
from cstg.config import AuditConfig
from cstg.config.audit import DEFAULT_MIN_STABILITY
from cstg.data import Dataset
from cstg.errors import CstgError, InputError
from cstg.pipeline.diagnostics import SELECTION_CODES, fit_findings, selection_findings
from cstg.pipeline.evidence import gather_evidence
from cstg.pipeline.features import classify_features, describe_contexts
from cstg.pipeline.fitting import NULL_RESAMPLES
from cstg.pipeline.jobs import Fit, widened
from cstg.pipeline.problem import problem_of
from cstg.pipeline.scoring import held_out
from cstg.pipeline.tuning import Tuning
from cstg.pipeline.verdict import judge
from cstg.results.audit import AuditResult, Selection
from cstg.results.model import FittedModel
from cstg.store.write import FORMAT_VERSION
from cstg.workers.threads import serial_libraries


def summarise(dataset: Dataset, config: AuditConfig, tuning: Tuning, fits: Sequence[Fit]) -> AuditResult:
    problem, fits = problem_of(dataset), sorted(fits, key=lambda fit: fit.job)
    good = _usable(fits, config)
    shape = len(problem.reference), problem.features
    gates, weights, effects = (widened(good, name, *shape) for name in ("gates", "weights", "effects"))
    Z = gates > config.threshold
    with serial_libraries():
        evidence = gather_evidence(dataset, problem, good, Z.mean(0))
        structure = stats.correlation_structure(Z, dataset.x, dataset.feature_of, weights=problem.weights)
    selection = Selection(np.array([fit.job.index for fit in good]), gates, weights, effects, evidence)
    data, groups, kept = dataset.describe(), dataset.groups, len(good[0].arrays["features"])
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "verdict": None,
        "reasons": None,
        "selector": config.selector_name,
        "resamples": {
            "requested": config.resamples,
            "used": len(good),
            "failed": config.resamples - len(good),
            "scheme": config.scheme,
        },
        "stability": {"adjusted": structure["adjusted"]},
        "prediction": held_out(problem, good, config.alpha),
        "features": None,
        "findings": [
            one.as_dict() for one in (*dataset.findings, *fit_findings(problem, config, tuning, fits))
        ],
        "contexts": [
            frame | {"groups": None if groups is None else len(np.unique(groups[rows]))}
            for frame, rows in zip(data["reference_contexts"], problem.context_rows, strict=True)
        ],
        "interchangeable": [
            group | {"features": [dataset.features[j] for j in group["features"]]}
            for group in structure["groups"][:50]
        ],
        "permutation": _permutation(fits),
        "instability": _instability(fits, selection, Z, problem.weights, config),
        "tuning": tuning.as_dict(),
        "screened": kept if kept < problem.features else None,
        "data": data,
        "encoded_columns": list(dataset.columns),
    }
    final = [fit for fit in fits if fit.job.kind == "final" and not fit.failure]
    model = FittedModel(dataset.schema, final[0].arrays) if final else None
    return AuditResult(_with_selection(summary, selection, config), config, selection, model)


def rethreshold(result: AuditResult, threshold: float) -> AuditResult:
    """The same fits read at another threshold. Figures that need the table or more fits are left out."""
    config = AuditConfig.parse(result.config.as_dict() | {"threshold": threshold})
    if threshold == result.config.threshold:
        return result
    summary = copy.deepcopy(result.summary)
    summary |= {"stability": {"adjusted": None}, "interchangeable": None, "instability": None}
    summary["findings"] = [one for one in summary["findings"] if one["code"] not in SELECTION_CODES]
    if summary["permutation"]:
        summary["permutation"] |= {"stability_p_value": None, "stability": None, "null_stability": None}
    return replace(result, summary=_with_selection(summary, result.selection, config), config=config)


def _usable(fits: Sequence[Fit], config: AuditConfig) -> list[Fit]:
    good = {fit.job.index: fit for fit in fits if fit.job.kind == "resample" and not fit.failure}
    usable = [fit for index, fit in good.items() if not config.paired or index ^ 1 in good]
    if not usable:
        cause = Counter(fit.failure for fit in fits if fit.failure).most_common(1)[0][0]
        raise (CstgError if config.selector is None else InputError)(
            f"All {config.resamples} fits failed. {cause}"
        )
    return usable


def _with_selection(summary: dict[str, Any], selection: Selection, config: AuditConfig) -> dict[str, Any]:
    """Fill in everything that follows from the gates and the threshold."""
    Z, alpha = selection.gates > config.threshold, config.alpha
    minimum = DEFAULT_MIN_STABILITY if config.min_stability is None else config.min_stability
    weights = np.array([context["weight"] for context in summary["contexts"]])
    how: dict[str, Any] = {"weights": weights, "paired": config.paired}
    kappa = config.kappa if config.kappa and config.kappa < len(Z) else None  # fits may have failed
    overall = stats.stability(Z, alpha, kappa=kappa, subsets=config.subsets, **how)
    summary["stability"] = overall.as_dict() | summary["stability"]
    summary["resamples"]["needed"] = stats.resamples_needed(Z, minimum, alpha, **how)
    summary["contexts"] = describe_contexts(summary, selection, Z, overall, config)
    summary |= {
        "features": classify_features(summary, selection, Z, config),
        "criteria": {
            "min_stability": minimum,
            "threshold": config.threshold,
            "stable_frequency": config.stable_frequency,
        },
        "accumulation": stats.accumulation(Z, alpha, **how),
        "halves": stats.half_agreement(Z, alpha, weights=weights) if config.paired else None,
    }
    summary["findings"] += [one.as_dict() for one in selection_findings(summary, config)]
    return summary | judge(summary)


def _permutation(fits: Sequence[Fit]) -> dict[str, Any] | None:
    nulls = [fit for fit in fits if fit.job.kind == "null" and not fit.failure]
    if len(nulls) < 2 or nulls[0].job.index:
        return None
    values = np.array([fit.arrays["stability_and_skill"] for fit in nulls]).T
    stability, skill = ([None if np.isnan(one) else float(one) for one in row] for row in values)
    return {
        "permutations": len(nulls) - 1,
        "resamples": NULL_RESAMPLES,
        "p_value": stats.permutation_p(skill[0], skill[1:]),
        "stability_p_value": stats.permutation_p(stability[0], stability[1:]),
        "skill": skill[0],
        "stability": stability[0],
        "null_skill": skill[1:],
        "null_stability": stability[1:],
    }


def _instability(
    fits: Sequence[Fit], selection: Selection, Z: np.ndarray, weights: np.ndarray, config: AuditConfig
) -> dict[str, Any] | None:
    row_of = {int(index): row for row, index in enumerate(selection.resamples)}
    again = [fit for fit in fits if fit.job.kind == "repeat" and not fit.failure and fit.job.index in row_of]
    if len(again) < 2:
        return None
    repeated = widened(again, "gates", *Z.shape[1:]) > config.threshold
    return stats.instability_split(Z[[row_of[fit.job.index] for fit in again]], repeated, weights=weights)

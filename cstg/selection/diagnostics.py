"""Findings about the fits, and about what was selected."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from cstg.config import AuditConfig
from cstg.data.records import FEWEST_GROUPS, FEWEST_ROWS
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing
from cstg.reproducibility.records import StabilityAnalysis
from cstg.selection.jobs import Fit, most_kept
from cstg.selection.problem import Problem
from cstg.selection.tuning import Tuning

SELECTION_CODES = ("few_rows_for_claims", "context_dependent", "interchangeable", "threshold_moved")


def fit_findings(
    problem: Problem, config: AuditConfig, tuning: Tuning, fits: Sequence[Fit]
) -> Iterator[Finding]:
    resamples = [fit for fit in fits if fit.job.kind == "resample"]
    good = [fit for fit in resamples if not fit.failure]
    if causes := Counter(fit.failure for fit in resamples if fit.failure):
        count = f"{len(resamples) - len(good)} of {len(resamples)} fits failed and were left out."
        yield Finding("failed_fits", "warning", f"{count} {causes.most_common(1)[0][0]}")
    for fit in fits:
        if fit.job.kind == "final" and fit.failure:
            yield Finding(
                "no_final_model",
                "warning",
                f"The fit on all rows failed, so no model is saved. {fit.failure}",
            )
    if problem.clipped:
        yield Finding(
            "target_clipped",
            "warning",
            f"{problem.clipped} target values lie more than 8 robust standard deviations out. They were pulled "
            "in to that limit for training and for the test of skill, but not for the held-out score. "
            "Check them, or audit the target's logarithm.",
        )
    if tuning.path and config.model.tune == "once":
        yield Finding(
            "tuned_once",
            "info",
            "Tuning saw the whole table, which flatters the held-out score a little and leaves the tuning's "
            'own variation out of the stability. Set model.tune = "each" to tune inside each resample.',
        )
    if good and (kept := most_kept(good)) < problem.features:
        yield Finding("screened", "info", _screening_message(kept, problem.features, tuning))
    if good and config.gated:
        yield from _gate_findings(good)


def _screening_message(kept: int, features: int, tuning: Tuning) -> str:
    if tuning.candidate.shortlist:
        return (
            f"Each resample shortlisted up to {kept} of the {features} features, by a search that judges each given "
            "the others. Many effects too weak to find one by one would be missed. "
            f"Set model.screen = {features} to train on all."
        )
    return (
        f"Each resample kept the {kept} of {features} features most correlated with the target, so "
        "features that act only in combination can be missed. model.screen sets how many are kept."
    )


def _gate_findings(fits: Sequence[Fit]) -> Iterator[Finding]:
    undecided, in_play = np.sum([fit.arrays["undecided_and_ajar"] for fit in fits], axis=0)
    if undecided > 0.25 * in_play:
        yield Finding(
            "undecided_gates",
            "warning",
            f"{undecided / in_play:.0%} of the gates that are not shut lie between 0.25 and 0.75, so the selection "
            "depends on the threshold. Train for longer (model.steps).",
        )
    moved, opened = np.sum([fit.arrays["moved_and_open"] for fit in fits], axis=0)
    if moved > 0.2 * max(opened, len(fits) / 2):
        yield Finding(
            "not_converged",
            "warning",
            f"{moved / opened:.0%} of the selections still changed in the last quarter of training. "
            "Train for longer (model.steps).",
        )
    soft, zeroed, rows = np.sum([fit.arrays["soft_and_zeroed_loss"] for fit in fits], axis=0)
    baseline = np.concatenate([fit.arrays["losses"][1] for fit in fits])
    if rows and (drop := (zeroed - soft) / rows / (baseline.mean() or 1)) > 0.05:
        yield Finding(
            "leaky_gates",
            "warning",
            f"Held-out skill drops by {drop:.2f} when the unselected features are zeroed, so the network leans "
            "on features that it does not report. Lower model.penalty, or train for longer.",
        )


def selection_findings(analysis: StabilityAnalysis, config: AuditConfig, grouped: bool) -> Iterator[Finding]:
    if small := [context.label for context in analysis.contexts if not context.reliable]:
        yield Finding(
            "few_rows_for_claims",
            "warning",
            f"No feature is called stable in {listing(small)}: a context needs at least {FEWEST_ROWS} rows"
            + (f" from {FEWEST_GROUPS} groups" if grouped else "")
            + ". Merge small contexts, or collect more rows.",
        )
    if names := [one.feature for one in analysis.features.context_dependent]:
        message = (
            f"The resampled fits select {listing(names)} more often in some contexts than in others. "
            "Whether an effect differs is tested with the discoveries."
        )
        yield Finding("context_dependent", "info", message)
    for group in (analysis.interchangeable or [])[:5]:
        yield Finding(
            "interchangeable",
            "info",
            f"{listing(group.features)} are correlated ({group.correlation:.2f}) and stand in for each "
            "other in the resampled fits. In the stable lists, count them as one.",
        )
    if config.threshold != 0.5 and config.gated:
        yield Finding(
            "threshold_moved",
            "warning",
            f"Gates above {config.threshold:g} count as selected, but the held-out score is that of the "
            "features with gates above 0.5.",
        )

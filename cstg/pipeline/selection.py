"""Assemble the fits into the gates from which Z is read, and draw the discoveries and the signature from them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cstg.config import AuditConfig
from cstg.discovery import steps as discovery
from cstg.discovery.records import Discoveries
from cstg.errors import CstgError, InputError
from cstg.messages import progress
from cstg.pipeline.loading import Inputs
from cstg.selection.evidence import gather_evidence
from cstg.selection.jobs import Fit, widened
from cstg.selection.matrix import Selection
from cstg.selection.near_copies import near_copies
from cstg.selection.problem import problem_of
from cstg.selection.tuning import Tuning
from cstg.signature import steps as signature
from cstg.signature.steps import Answer
from cstg.workers.threads import serial_libraries


def assemble(inputs: Inputs, fits: Sequence[Fit]) -> Selection:
    """Stack the gates, weights and effects of the resamples whose fits succeeded."""
    progress.stage("Summarising")
    problem, usable = problem_of(inputs.dataset), usable_fits(fits, inputs.config)
    shape = len(problem.reference), problem.features
    gates, weights, effects = (widened(usable, name, *shape) for name in ("gates", "weights", "effects"))
    frequency = (gates > inputs.config.threshold).mean(0)
    with serial_libraries():
        evidence = gather_evidence(problem, usable)
        if problem.features:
            evidence |= near_copies(problem.space().dictionary.columns, frequency)
    return Selection(np.array([fit.job.index for fit in usable]), gates, weights, effects, evidence)


def usable_fits(fits: Sequence[Fit], config: AuditConfig) -> list[Fit]:
    """The fits of resamples that succeeded. A half counts only together with its complement."""
    succeeded = {fit.job.index: fit for fit in fits if fit.job.kind == "resample" and not fit.failure}
    usable = [fit for index, fit in succeeded.items() if not config.paired or index ^ 1 in succeeded]
    if not usable:
        [(cause, _)] = Counter(fit.failure for fit in fits if fit.failure).most_common(1)
        error = CstgError if config.gated else InputError
        raise error(f"All {config.resamples} fits failed. {cause}")
    return usable


def discover(inputs: Inputs, selection: Selection) -> Discoveries:
    """Find what matters given the other columns, with the fits' selections as leads."""
    progress.stage("Testing for discoveries")
    frequency = (selection.gates > inputs.config.threshold).mean(0)
    return discovery.discover(inputs.dataset, inputs.config, frequency)


def find_signature(
    inputs: Inputs, tuning: Tuning, fits: Sequence[Fit], discoveries: Discoveries, like: Answer | None = None
) -> Answer:
    """Find what to measure, score it with the selection repeated in folds, and forecast a new study's agreement."""
    progress.stage("Choosing the signature")
    folds = [fit for fit in fits if fit.job.kind == "fold" and not fit.failure]
    sound, has_layers = [*usable_fits(fits, inputs.config), *folds], bool(tuning.candidate.hidden)
    return signature.find_signature(
        inputs.dataset, inputs.config, sound, discoveries.found, has_layers=has_layers, like=like
    )

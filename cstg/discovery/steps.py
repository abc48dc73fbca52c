"""Discoveries of a dataset: select, test the differences between contexts, and estimate the effects."""

import numpy as np
from scipy import special

from cstg.bayes.study import SearchSpace, search_space
from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.discovery import claims as selection
from cstg.discovery import differences, remainder
from cstg.discovery.claims import Claims
from cstg.discovery.effects import Reporter, measured
from cstg.discovery.model import TermRegression
from cstg.discovery.proportionality import proportionality_findings
from cstg.discovery.records import Curve, Detectable, Discoveries, Discovery, Effect
from cstg.discovery.wording import discovery_of, members
from cstg.messages.findings import Finding
from cstg.workers.threads import serial_libraries

_THIN = 0.01  # the p-value under which what remains counts as signal
_UNLIKELY = 0.1  # the same for the posterior probability that no feature matters


def discover(dataset: Dataset, config: AuditConfig, frequency: np.ndarray | None = None) -> Discoveries:
    """Find what matters given the other columns, where, and by how much.

    Parameters
    ----------
    dataset
        The table.
    config
        Its `fdr`, `alpha` and `seed` are used.
    frequency
        (K, d) how often the resampled fits selected each feature. In a table too large for all pairs of
        features to be tried, the often selected ones go first. It has no say in the evidence.
    """
    with serial_libraries():
        study = search_space(dataset)
        record = Discoveries(fdr=config.fdr, alpha=config.alpha, rows=study.rows, findings=study.findings)
        if not study.dictionary.columns.usable.any():
            return record
        hints = np.zeros(len(dataset.features)) if frequency is None else np.max(frequency, axis=0)
        chosen = selection.select(
            study.dictionary, study.searched, hints[dataset.feature_of], config.fdr, config.seed
        )
        model = chosen.model.for_effects(study.target if study.logged else None)
        record = _with_discoveries(record, study, chosen, model)
        record = record.replace(findings=(*record.findings, *proportionality_findings(study, chosen)))
        return _with_remainder(record, study, chosen, model)


def select(
    dataset: Dataset, config: AuditConfig, rows: np.ndarray, hints: np.ndarray
) -> tuple[Discovery, ...]:
    """The discoveries, with their terms, that the indices `rows` alone give.

    This is for repeating the selection in folds. It samples for a shorter time and tests no differences.
    `hints` (d,) is how often the fold's fits selected each feature.
    """
    with serial_libraries():
        study = search_space(dataset)
        study = study.take(study.among(rows), np.arange(len(dataset.columns)))
        if not study.dictionary.columns.usable.any():
            return ()
        chosen = selection.select(
            study.dictionary, study.searched, hints[dataset.feature_of], config.fdr, config.seed, quick=True
        )
        return tuple(discovery_of(study, claim) for claim in chosen.claims)


def _with_discoveries(
    record: Discoveries, study: SearchSpace, chosen: Claims, model: TermRegression
) -> Discoveries:
    claims, features = chosen.claims, len(study.dataset.features)
    p_values = _differences(study, chosen)
    # The deviate at which the Benjamini-Hochberg rule would have given a list of this length.
    threshold = -special.ndtri(record.fdr * max(len(claims), 1) / features / 2)
    found: list[Discovery] = []
    effects: list[Effect] = []
    curves: list[Curve] = []
    for claim, p_value in zip(claims, p_values, strict=True):
        differs = p_value is not None and p_value <= record.alpha
        found.append(discovery_of(study, claim).replace(differs=differs, differs_p=p_value))
        reporter = Reporter(study, claim, model.without(claim.group.features), record.alpha, threshold)
        effects += reporter.effects()
        curves += reporter.curves(differs=differs)
    return record.replace(found=tuple(found), effects=tuple(effects), curves=tuple(curves))


def _differences(study: SearchSpace, chosen: Claims) -> list[float | None]:
    """For each claim, the adjusted p-value of a difference between contexts."""
    if not study.context.blocks or not chosen.claims:
        return [None] * len(chosen.claims)
    contrasts = differences.contrasts_of(study.context)
    tests = []
    for claim in chosen.claims:
        rest = chosen.model.without(claim.group.features)
        tests.append(differences.difference(study.dictionary, rest, claim, chosen.rivals, contrasts))
    p_values, overall = np.transpose(tests)
    adjusted = differences.adjusted(p_values, overall, len(study.dataset.features))
    # A difference is no surer than the effect, which may be that of a correlated feature.
    return np.maximum(adjusted, [1 - claim.probability.max() for claim in chosen.claims]).tolist()


def _with_remainder(
    record: Discoveries, study: SearchSpace, chosen: Claims, model: TermRegression
) -> Discoveries:
    dictionary, rest = study.dictionary, chosen.model.without(())
    plain = model.without(()) if study.logged else rest
    sizes = remainder.detectable(dictionary, plain, len(chosen.claims), record.fdr)
    if sizes is not None:
        unrelated, typical = measured(study, sizes)
        record = record.replace(
            detectable=Detectable(measure=study.measure, per_sd=unrelated, per_sd_typical=typical)
        )
    named = [feature for claim in chosen.claims for feature in members(study, claim)]
    others = np.flatnonzero(dictionary.columns.usable & ~np.isin(dictionary.columns.feature_of, named))
    if len(others):
        p_value = remainder.remainder_test(dictionary, rest, others)
        unplaced = not chosen.claims and chosen.empty < _UNLIKELY
        record = record.replace(remainder_p=p_value, spread_thin=p_value < _THIN or unplaced)
    if chosen.full:
        message = (
            "The target depends on more terms than the search for discoveries can hold. Some that matter are "
            "missing, and a listed feature may stand in for them, so the false discovery rate is not assured."
        )
        record = record.replace(findings=(*record.findings, Finding("discovery_limit", "info", message)))
    return record

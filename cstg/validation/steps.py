"""Score a panel on a cohort."""

import hashlib

import numpy as np

from cstg.data.points import sample_rows
from cstg.messages.secrets import redact
from cstg.results.audit import Audit
from cstg.signature.fitting import score_of
from cstg.validation import measures
from cstg.validation.cohort import Cohort
from cstg.validation.records import Audited, Validation, ValidationSummary
from cstg.validation.verdict import with_verdict
from cstg.workers.threads import serial_libraries

_MOST_ROWS = 200_000  # for the effects and the calibration; the score is of all rows


def evaluate(audit: Audit, cohort: Cohort) -> Validation:
    """Score the audit's panel on `cohort`, see which of its effects are there again, and give the verdict."""
    panel, whole, alpha = audit.panel, cohort.sample, audit.config.alpha
    assert panel is not None
    outcome, sample = panel.outcome, whole.take(sample_rows(len(whole.y), _MOST_ROWS))
    with serial_libraries():
        prediction = panel.prediction(whole.rows)
        baseline = outcome.inverse_link(panel.record.baseline.predictor(whole.rows))
        score = score_of(outcome, whole.y, whole.units, [prediction, baseline], alpha)
        varies = score.held_out is not None and bool(np.ptp(whole.y, axis=0).any())
        run = audit.summary.run
        unjudged = ValidationSummary(
            verdict="inconclusive",
            reasons=[],
            findings=cohort.findings,
            rows=len(whole.y),
            groups=cohort.groups,
            metric=outcome.metric,
            score=score.held_out if varies else None,
            interval=score.interval if varies else None,
            baseline=score.baseline,
            skill=score.skill,
            skill_interval=score.skill_interval,
            strength=measures.joint_strength(panel, sample, alpha) if varies else None,
            development=panel.record.held_out,
            features=measures.feature_results(panel, sample if varies else None, alpha),
            calibration=measures.calibration_of(panel, sample, alpha) if varies else None,
            contexts=measures.context_scores(panel, whole, alpha),
            alpha=alpha,
            target=panel.schema.target,
            event=panel.schema.design.event,
            data=redact(cohort.data),
            digest=_digest(cohort),
            audit=Audited(
                id=run.id,
                name=run.name,
                folder=audit.address,
                rows=audit.summary.data.rows,
            ),
        )
    spread = float(outcome.calibration(whole.y, prediction)[1].std())
    return Validation(
        with_verdict(unjudged, spread), outcome.picture(whole.y, prediction) if varies else None
    )


def _digest(cohort: Cohort) -> str:
    """Stands for the values that were used."""
    sample, hashed = cohort.sample, hashlib.sha256()
    for array in (sample.rows.x, sample.rows.z, sample.y, sample.units):
        hashed.update(array.tobytes())
    return hashed.hexdigest()

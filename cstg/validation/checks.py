"""Whether a cohort is a fair test of a panel: measured alike, and made of other rows."""

import numpy as np

from cstg.data.cells import Levels
from cstg.data.schema import Schema
from cstg.io import Table
from cstg.messages.findings import Finding, Severity
from cstg.messages.phrases import count, listing, quote
from cstg.signature.fitting import LabelledRows
from cstg.signature.freezing import spreads_of
from cstg.signature.panel import Distribution, FrozenPanel

_MORE_MISSING = 0.3
_MOVED = 0.6  # in interquartile ranges
_STRETCHED, _OTHER_UNITS = 1.6, 2.5  # ratios of spreads
_DEVIATES = 3.5  # standard errors by which a change must pass those, so that chance flags few of many columns


def unseen_levels(schema: Schema, table: Table, used: np.ndarray) -> list[Finding]:
    """A finding for each category that has levels, in the rows `used`, of which the panel knows nothing."""
    findings = []
    for encoder in (*schema.feature_encoders, *schema.context_encoders, *schema.covariate_encoders):
        if encoder.kind == "numeric":
            continue
        cells = encoder.read(table.column(encoder.name), schema.decimal, schema.lab_values).take(used)
        assert isinstance(cells, Levels)
        known = set(map(encoder.key, encoder.levels + encoder.implied))
        unseen = np.array([encoder.key(level) not in known for level in cells.names], bool)
        share = cells.counts[unseen].sum() / len(used)
        # Where the audit pooled rare levels, the panel does not know their names either.
        if share > (0.9 if encoder.other else 0):
            names = np.array(cells.names, object)[unseen]
            message = (
                f"{quote(encoder.name)} has levels that the audit never saw, in {share:.0%} of the rows: "
                f"{listing(names)}. They count as an average level. If they are other spellings of "
                f"{listing(encoder.implied + encoder.levels)}, change them."
            )
            is_fatal = share > 0.5 and encoder.name in schema.features
            severity: Severity = "error" if is_fatal else "warning" if share > 0.02 else "info"
            findings.append(Finding("cohort_unseen_levels", severity, message))
    return findings


def changed_columns(panel: FrozenPanel, sample: LabelledRows) -> list[Finding]:
    """A finding for each column that is much emptier than in the audited table, or on another scale."""
    findings = []
    schema, units = panel.schema, len(np.unique(sample.units))
    for before, now in zip(panel.record.spreads, spreads_of(sample), strict=True):
        name = quote(before.name)
        if now.missing > before.missing + _MORE_MISSING:
            message = (
                f"{name} has no usable value in {now.missing:.0%} of the rows, against {before.missing:.0%} "
                "in the audited table. The panel takes an average value there."
            )
            findings.append(
                Finding("cohort_missing_values", "error" if now.missing > 0.9 else "warning", message)
            )
        if severity := _shift(before, now, max(units * (1 - now.missing), 1)):
            message = (
                f"{name} may be in other units, or from another assay: {_typical(now)} here, but "
                f"{_typical(before)} in the audited table. If so, convert it and validate again."
            )
            # Cohorts may well differ in their contexts and covariates, and in how long they were followed.
            must_agree = before.name in schema.features or (before.name, schema.task) == (
                schema.target,
                "regression",
            )
            findings.append(Finding("cohort_units", severity if must_agree else "warning", message))
    return findings


def _shift(before: Distribution, now: Distribution, units: float) -> Severity | None:
    """How grave the change of a column's level or spread is, given that it shows in so many `units`."""
    if not (before.quartiles and now.quartiles):
        return None
    least, low, middle, high, most = before.quartiles
    _, new_low, new_middle, new_high, _ = now.quartiles
    width = high - low or most - least
    if not width:
        return None
    # For a normal column, these are the standard errors of the median and of the spread's logarithm.
    distance = abs(new_middle - middle) / width - _DEVIATES * 0.93 / units**0.5
    stretch = 1.0
    if high > low and new_high > new_low:
        stretch = np.exp(abs(np.log((new_high - new_low) / width)) - _DEVIATES * 1.17 / units**0.5)
    # A flag or a rare count has no spread between its quartiles, but cannot stray far from its range.
    strays = high == low and now.quartiles[-1] > most + 20 * width
    beyond = not least <= new_middle <= most
    if stretch > _OTHER_UNITS or strays or (beyond and distance > 0):
        return "error"
    return "warning" if stretch > _STRETCHED or distance > _MOVED or beyond else None


def _typical(spread: Distribution) -> str:
    _, low, middle, high, _ = spread.quartiles
    return f"its median is {middle:.4g} (quartiles {low:.4g} to {high:.4g})"


def shared_with_audit(panel: FrozenPanel, sample: LabelledRows) -> list[Finding]:
    """Whether many of the rows were in the audited table. `sample` may have the panel's witnesses too."""
    views = sample.rows, sample.rows.narrowed(panel.schema.features)
    counts = [panel.audited_rows.count_in(rows, sample.y) for rows in views]
    if shared := max(one or 0 for one in counts):
        message = (
            f"About {shared:,} of the {count(len(sample.y), 'row')} are also in the audited table. "
            "The panel was chosen on them, so they flatter it. Validate on the others alone."
        )
        return [Finding("cohort_shared_rows", "error", message)]
    if counts == [None, None] and panel.record.markers:
        message = (
            "These columns cannot tell one row from another, so rows shared with the audit would go unseen."
        )
        return [Finding("cohort_sharing_unchecked", "info", message)]
    return []

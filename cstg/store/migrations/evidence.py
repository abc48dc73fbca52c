"""The arrays of older runs, as today's comparison and validation take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from cstg.data.audited_rows import AuditedRows, EncodedRows
from cstg.data.fingerprints import SIZES, order_free_fingerprint
from cstg.drift.sketch import FINGERPRINT, Sketch
from cstg.results.model import FittedModel
from cstg.results.summary import Summary
from cstg.signature.panel import FrozenPanel, Rows

Arrays = dict[str, np.ndarray]

_MOST_TERMS = 100
_SLOPE_ROWS = 4096  # the most rows of a context from which format 1 took its slopes
_OTHER_ADJUSTMENT = 0.08  # the error of a slope, as a share of it, for having had other features held fixed
_SURPRISE = 1e-4  # more matches than luck gives this often are shared rows


def migrate_evidence(evidence: Arrays, summary: Summary, model: FittedModel | None) -> Arrays:
    """The evidence of a run of any format, with today's sketch. The summary's version says which it has."""
    if summary.format_version == 1:
        return evidence | _sketch_from_slopes(evidence, summary, model).as_evidence()
    return _without_row_hashes(evidence, summary) if summary.format_version == 2 else evidence


def migrate_panel(panel: FrozenPanel) -> FrozenPanel:
    """A panel of format 2 has a hash of each audited row, and its record says of which columns."""
    keys = (panel.record.model_extra or {}).get("row_keys")
    return replace(panel, audited_rows=_HashedRows(panel.audited_rows.arrays, keys)) if keys else panel


def _without_row_hashes(evidence: Arrays, summary: Summary) -> Arrays:
    """Format 2 kept a hash of each row. It is today's but for a last step, unless a category had an implied level."""
    arrays = {name.replace("spread", "sd"): array for name, array in evidence.items()}
    hashes = arrays.pop("sketch.fingerprints")
    del arrays["sketch.context_of"]
    parts, terms = len(arrays["sketch.rows"]), len(arrays["sketch.column"])
    arrays |= {"sketch.term_means": np.zeros((parts, terms)), "sketch.summed": np.full(parts, terms)}
    if len(hashes) < summary.data.rows:  # only a sample was kept
        return arrays
    lone_share = np.mean(np.unique(hashes, return_counts=True)[1] == 1)
    fingerprint = order_free_fingerprint(_unmixed(hashes), SIZES if lone_share >= 0.9 else ())
    return arrays | {FINGERPRINT + name: array for name, array in fingerprint.items()}


def _unmixed(values: np.ndarray) -> np.ndarray:
    """Undo the finaliser of SplitMix64."""
    for shift, factor in ((31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1)):
        values = values ^ (values >> np.uint64(shift)) ^ (values >> np.uint64(2 * shift))
        values = values * np.uint64(pow(factor, -1, 2**64))
    return values


@dataclass(frozen=True, eq=False)
class _HashedRows(AuditedRows):
    """The rows of format 2. Each of `keys` has the `columns` and their `steps`, and the `chance` of a lucky match."""

    keys: list[dict[str, Any]]

    def count_in(self, rows: EncodedRows, y: np.ndarray) -> int | None:
        schema = rows.schema
        width = len(schema.features + schema.context + schema.adjust)
        place = 0 if len(self.keys[0]["columns"]) == width else 1
        if str(place) not in self.arrays:
            return None
        key, audited = self.keys[place], self.arrays[str(place)]
        columns = map(Rows(schema, rows.x, rows.z, rows.w).numbers, key["columns"])
        hashes = np.zeros(len(y), np.uint64)
        for values, step in zip([*columns, *y.reshape(len(y), -1).T], key["steps"], strict=False):
            with np.errstate(over="ignore"):
                short = (np.rint(values / step) if step else values).astype(np.float32)
            hashes ^= np.where(np.isnan(short), np.float32(np.inf), short + 0).view(np.uint32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        if np.array_equal(np.sort(hashes), audited):
            return len(y)
        matches, is_telling = hashes[np.isin(hashes, audited)], key["chance"] < 0.5
        kinds = len(np.unique(matches)) if is_telling else len(matches)
        if kinds and special.bdtrc(kinds - 1, len(y), key["chance"]) < _SURPRISE:
            return len(matches)
        return 0 if is_telling else None


def _sketch_from_slopes(evidence: Arrays, summary: Summary, model: FittedModel | None) -> Sketch:
    """The sums of a table of uncorrelated columns that has the slopes of format 1, which are by context.

    Those slopes had the selected features held fixed. But a level of a category was set against all others, so
    its slope serves as that of the column alone. Whatever format 1 does not tell is unknown.
    """
    data, feature_of = summary.data, evidence["feature_of"]
    rows = np.array([context.rows for context in summary.contexts], float)
    known = np.isfinite(evidence["slope_errors"]) & (evidence["slope_errors"] > 0)  # (K, C, p)
    errors, weights = np.where(known, evidence["slope_errors"], 0), known * rows[:, None, None]
    weights /= weights.sum(0).clip(1)
    mean, sd, noise = _scales(errors * np.sqrt(rows.clip(max=_SLOPE_ROWS))[:, None, None], weights, model)

    # From here on, the whole table comes before the contexts.
    pooled, pooled_error = (weights * evidence["slopes"]).sum(0), np.linalg.norm(weights * errors, axis=0)
    slopes = np.concatenate([[pooled], np.where(known, evidence["slopes"], pooled)]) * sd
    errors = np.concatenate([[pooled_error], errors]) * sd
    rows = np.append(rows.sum(), rows)
    is_single, is_known = np.bincount(feature_of)[feature_of] == 1, known.any(0).all(0)
    is_found = np.isin(np.array(data.features)[feature_of], summary.found_features)
    ranked = np.lexsort([-np.abs(slopes).max((0, 1)), ~is_found])
    column = ranked[(is_single & is_known)[ranked]][:_MOST_TERMS]
    variance = noise**2 + np.square(slopes[:, :, is_found & is_single]).sum(2)  # (1 + K, C)
    target_sd = np.sqrt(rows[1:] @ variance[1:] / rows[0])
    slopes, errors = slopes / target_sd[:, None], errors / target_sd[:, None]
    errors = np.where(errors > 0, np.hypot(errors, _OTHER_ADJUSTMENT * slopes), 1)

    m, outputs = len(column), len(target_sd)
    gram = np.tile(np.eye(m + outputs), (len(rows), 1, 1))
    gram[:, m:, :m] = slopes[:, :, column]
    gram[:, :m, m:] = gram[:, m:, :m].transpose(0, 2, 1)
    squares = np.square(noise / target_sd) + np.square(slopes[:, :, column]).sum(2)
    squares[0] = rows[1:] @ squares[1:] / rows[0]
    gram[:, m:, m:] *= squares[:, None]
    summed = rows * np.array([True, *(len(rows) > 2 and one.reliable for one in summary.contexts)])
    blanks = {one.name: one.missing or 0 for one in data.columns}
    return Sketch(
        fingerprint={},
        rows=summed,
        units=summed * (data.groups or data.rows) / data.rows,
        missing=np.array([blanks[name] for name in data.features])[feature_of] / data.rows,
        mean=mean,
        sd=sd,
        kurtosis=np.full(len(sd), np.nan),
        top_share=np.full(len(sd), np.nan),
        slopes=slopes[0],
        slope_errors=np.where(is_single | ~is_known, np.inf, errors[0]),
        column=column,
        power=np.ones(m, int),
        summed=np.full(len(rows), m),
        term_means=np.zeros((len(rows), m)),
        gram=gram * summed[:, None, None],
        meat=np.square(errors[:, :, column] * summed[:, None, None])[..., None] * np.eye(m),
        noise=squares,
        paired=np.zeros(0, int),
        products=np.zeros((len(rows), outputs, 0, 0)),
        product_errors=np.zeros((len(rows), outputs, 0, 0)),
        target_mean=np.full(outputs, np.nan),
        target_sd=target_sd,
        loss_covariance=np.full((outputs, 2, 2), np.nan),
    )


def _scales(
    ratios: np.ndarray, weights: np.ndarray, model: FittedModel | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns' means and SDs (p,), and the SD of the noise (C,).

    `ratios` (K, C, p) are of the noise's SD over a column's. Only the model tells a column's own, and only of
    the numbers that it uses. Without any, the noise is the unit.
    """
    ratio = (weights * ratios).sum(0)
    mean, sd = np.full((2, ratio.shape[1]), np.nan)
    if model:
        encoders = [one for one in model.schema.feature_encoders for _ in range(one.width)]
        inputs = (model._arrays[f"inputs.{name}"].tolist() for name in ("columns", "centre", "scale"))
        for column, centre, multiplier in zip(*inputs, strict=True):
            encoder = encoders[column]
            if encoder.kind == "numeric" and multiplier and ratio[:, column].all():
                mean[column] = centre * encoder.scale + encoder.centre
                sd[column] = encoder.scale / multiplier
    known = ~np.isnan(sd)
    noise = np.median(ratio[:, known] * sd[known], axis=1) if known.any() else np.ones(len(ratio))
    return mean, np.where(known, sd, noise[0] / np.where(ratio[0] > 0, ratio[0], np.inf)), noise

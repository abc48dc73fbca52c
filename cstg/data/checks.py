"""What is worth knowing about an encoded table before any training."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cstg.data import misleading
from cstg.data.cells import Cells
from cstg.data.dataset import Dataset
from cstg.data.leaks import leak_findings, unexplained
from cstg.data.points import sample_rows
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, first_few, listing, quote

_FEW_ROWS = 50
_FEW_IN_CLASS = 20
_FEW_IN_CONTEXT = 20
_FEW_GROUPS = 10


def check(dataset: Dataset, dates: Mapping[str, Cells]) -> Iterator[Finding]:
    """Look for leaks, duplicates, hidden subjects and too few rows.

    Parameters
    ----------
    dataset
        The encoded table.
    dates
        Its date columns that were left out.

    Yields
    ------
    A finding for each kind of trouble that it has.
    """
    plain = _plain_targets(dataset)
    for one in plain:
        yield from leak_findings(one)
    yield from _context_decides(plain[0])
    yield from _duplicate_columns(dataset)
    yield from misleading.survival_pair(dataset)
    yield from misleading.interpolated_rows(dataset)
    if dataset.groups is None:
        yield from misleading.serial_dependence(dataset, dates)
        yield from _duplicate_rows(dataset)
        yield from _hidden_subjects(dataset)
    yield from _too_few(dataset)


def _plain_targets(dataset: Dataset) -> list[Dataset]:
    """The dataset with each of its target's columns alone: a count or a time as an amount, an event as a class."""
    if dataset.y.ndim == 1:
        return [dataset]
    plain = [replace(dataset, y=dataset.y[:, 0], task="regression")]
    if event := dataset.schema.design.event:
        y, schema = dataset.y[:, 1].astype(int), replace(dataset.schema, target=event)
        plain.append(replace(dataset, y=y, task="binary", classes=("censored", "event"), schema=schema))
    return plain


def _context_decides(dataset: Dataset) -> Iterator[Finding]:
    """A context that leaves next to nothing of the target to explain."""
    if not dataset.z.shape[1] or len(dataset.y) < 20:
        return
    rows = sample_rows(len(dataset.y), 20_000)
    z, y = dataset.z[rows], dataset.y[rows]
    cuts = [dataset.contexts.assignment[rows]]
    ends = np.cumsum([encoder.width for encoder in dataset.schema.context_encoders])
    for encoder, block in zip(dataset.schema.context_encoders, np.split(z, ends[:-1], axis=1), strict=True):
        if encoder.kind == "numeric":
            edges = np.quantile(block, np.linspace(0, 1, min(100, len(y) // 10) + 1)[1:-1])
            cuts.append(np.searchsorted(edges, block[:, 0]))
        else:
            cuts.append(block.argmax(axis=1))
    classes = bool(dataset.classes)
    left = min((unexplained(codes, y, classes) for codes in cuts if codes.max() < len(y) / 4), default=1.0)
    if left <= (0.1 if classes else 0.05) and y.min() < y.max():
        message = (
            f"The context ({listing(dataset.schema.context)}) all but determines the target "
            f"{quote(dataset.schema.target)}: it removes {1 - left:.0%} of the "
            f"{'errors' if classes else 'variance'}. Little is left for features to explain, so check that "
            "it is the context you mean."
        )
        yield Finding("context_determines_target", "warning", message)


def _duplicate_columns(dataset: Dataset) -> Iterator[Finding]:
    """Features that agree in every row. A sample of the rows finds the candidates."""
    x, starts = dataset.x, dataset.starts
    sample = np.ascontiguousarray(x[sample_rows(len(x), 2000)].T)
    alike: dict[tuple[bytes, ...], list[int]] = {}
    for feature, (start, end) in enumerate(itertools.pairwise(starts)):
        alike.setdefault(tuple(sorted(column.tobytes() for column in sample[start:end])), []).append(feature)
    candidates = [feature for features in alike.values() if len(features) > 1 for feature in features]
    same: dict[frozenset[int], list[str]] = {}
    for feature in candidates:
        hashes = frozenset(hash(x[:, column].tobytes()) for column in range(*starts[feature : feature + 2]))
        same.setdefault(hashes, []).append(dataset.features[feature])
    if sets := [first_few(names, 6, quote, " = ") for names in same.values() if len(names) > 1]:
        message = (
            f"Some columns are identical: {first_few(sets, 10, between='; ')}. A selector takes any one of a "
            "set, which lowers stability. Keep one of each, and --drop the duplicates."
        )
        yield Finding("duplicate_columns", "warning", message)


def _duplicate_rows(dataset: Dataset) -> Iterator[Finding]:
    """Rows that agree in every value, where there are too many possible rows for that to be chance."""
    n = len(dataset.y)
    starts = dataset.starts[:-1]
    sample = np.nan_to_num(dataset.x[sample_rows(n, 1000)][:, starts[:: len(starts) // 200 + 1]], nan=np.inf)
    # The chance that two rows agree, in each column.
    agreement = [np.square(np.unique_counts(column).counts / len(column)).sum() for column in sample.T]
    # Half of the independent columns' information is trusted, as real columns are correlated.
    if np.log(agreement).sum() / 2 > np.log(0.01 / n):
        return
    mixer = np.random.default_rng(0).integers(1, 2**62, dataset.x.shape[1], dtype=np.uint64) | np.uint64(1)
    hashes = np.einsum("ij,j->i", dataset.x.view(np.uint32), mixer, dtype=np.uint64)
    repeats = int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))
    if repeats >= max(2, 0.02 * n):
        message = (
            f"{count(repeats, 'row')} of {n:,} repeat the features of another row exactly. Such duplicates "
            "make stability and the held-out score look better than they are. Remove them, or give --group."
        )
        yield Finding("duplicate_rows", "warning", message)


def _hidden_subjects(dataset: Dataset) -> Iterator[Finding]:
    """A feature with many levels, within each of which the measurements hardly vary, names a subject."""
    placed = list(zip(dataset.starts[:-1], dataset.schema.feature_encoders, strict=True))
    numeric = [start for start, encoder in placed if encoder.kind == "numeric"][:30]
    many = [(start, encoder) for start, encoder in placed if encoder.width >= 20][:10]
    if len(numeric) < 2 or not many:
        return
    x = dataset.x[sample_rows(len(dataset.x), 5000)]
    for start, encoder in many:
        block = x[:, start : start + len(encoder.levels)]
        known = block.sum(axis=1) == 1
        codes, rows = block[known].argmax(axis=1), np.count_nonzero(known)
        if rows < 1.5 * encoder.width:
            continue
        by_chance = 1 - encoder.width / rows
        left = [unexplained(codes, column, False) for column in x[known][:, numeric].T.astype(np.float64)]
        if np.median(left) < by_chance / 2:
            message = (
                f"Rows with the same {quote(encoder.name)} are much alike, so it may name a subject with "
                "repeated rows. If so, give it as --group, or stability and the held-out score will look "
                "better than they are."
            )
            yield Finding("repeated_subjects", "warning", message)


def _too_few(dataset: Dataset) -> Iterator[Finding]:
    """Too few rows in all, in a class or in a context, or too few groups."""
    n = len(dataset.y)
    if n < _FEW_ROWS:
        yield Finding("few_rows", "warning", f"There are only {n} rows, too few to say much about a feature.")
    if dataset.groups is not None and dataset.groups.max() + 1 < _FEW_GROUPS:
        message = f"There are only {dataset.groups.max() + 1} groups, so resamples will be much alike."
        yield Finding("few_groups", "warning", message)
    if dataset.classes and (small := _small(dataset.classes, np.bincount(dataset.y), _FEW_IN_CLASS)):
        problem = f"Some classes have too few rows to learn from: {small}."
        yield Finding("small_class", "warning", f"{problem} Merge them, or name them in --missing.")
    # Points along a continuous context borrow from their neighbours, so they can do with fewer rows.
    fewest = _FEW_IN_CONTEXT // (2 if "numeric" in dataset.schema.context_kinds.values() else 1)
    if dataset.schema.context and (small := _small(dataset.contexts.labels, dataset.contexts.rows, fewest)):
        problem = f"Some contexts have too few rows for a reliable selection: {small}."
        yield Finding("small_context", "warning", f"{problem} Merge them, or add rows.")


def _small(labels: tuple[str, ...], rows: np.ndarray, fewest: int) -> str:
    """The labels with fewer than `fewest` rows, for a message."""
    small = [f"{quote(labels[k])} ({count(int(rows[k]), 'row')})" for k in np.flatnonzero(rows < fewest)]
    return first_few(small, 8)

"""What is worth knowing about an encoded table before any training."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cstg.data.association import unexplained
from cstg.data.cells import Cells
from cstg.data.dataset import Dataset
from cstg.data.depth import sequencing_depth
from cstg.data.follow_up import late_entry, survival_pair
from cstg.data.leaks import leak_findings
from cstg.data.oversampling import interpolated_rows
from cstg.data.points import sample_rows
from cstg.data.subjects import hidden_subjects
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, first_few, listing, quote

_FEW_ROWS = 50
_FEW_IN_CLASS = 20
_FEW_IN_CONTEXT = 20
_FEW_GROUPS = 10


class Clues(NamedTuple):
    """What the checks need of a table beyond its encoded form."""

    labels: Mapping[str, Cells]  # features that may name subjects
    raw_counts: list[str]  # features that may be counts of reads, and are not normalised
    no_features: Mapping[str, Cells]  # other columns that may hold a time of entry


def check(dataset: Dataset, clues: Clues) -> Iterator[Finding]:
    """Look for leaks, designs that would mislead, and too few rows.

    Parameters
    ----------
    dataset
        The encoded table.
    clues
        What else is known of its columns.

    Yields
    ------
    A finding for each kind of trouble that it has.
    """
    plain = _plain_targets(dataset)
    if not dataset.features:
        yield from itertools.chain(
            _context_decides(plain[0]), late_entry(dataset, clues.no_features), _too_few(dataset)
        )
        return
    for one in plain:
        yield from leak_findings(one)
    yield from _context_decides(plain[0])
    yield from _duplicate_columns(dataset)
    yield from survival_pair(dataset)
    yield from late_entry(dataset, clues.no_features)
    yield from sequencing_depth(dataset, clues.raw_counts)
    yield from (made_up := list(interpolated_rows(dataset)))
    if not made_up and (dataset.groups is None or dataset.groups.max() + 1 > len(dataset.y) / 1.5):
        yield from hidden_subjects(dataset, clues.labels)
    yield from _too_few(dataset)


def _plain_targets(dataset: Dataset) -> list[Dataset]:
    """The dataset with each of its target's columns alone: a count or a time as an amount, an event as a class."""
    if dataset.y.ndim == 1:
        return [dataset]
    # With an entry, anything that ages with a subject follows the time. Only the time at risk can be given away.
    amount = dataset.y[:, 0] - (dataset.y[:, 3] if dataset.schema.design.entry else 0)
    plain = [replace(dataset, y=amount, task="regression")]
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
    alike: dict[int, list[int]] = {}
    keys = [hash(column.tobytes()) for column in sample]
    for feature, (start, end) in enumerate(itertools.pairwise(starts.tolist())):
        alike.setdefault(sum(keys[start:end]), []).append(feature)
    candidates = [feature for features in alike.values() if len(features) > 1 for feature in features]
    same: dict[frozenset[int], list[str]] = {}
    for feature in candidates:
        hashes = frozenset(hash(x[:, column].tobytes()) for column in range(*starts[feature : feature + 2]))
        same.setdefault(hashes, []).append(dataset.features[feature])
    if copies := [names for names in same.values() if len(names) > 1]:
        sets = [first_few(names, 6, quote, " = ") for names in copies]
        message = (
            f"Some columns are identical: {first_few(sets, 10, between='; ')}. A selector takes any one of a "
            "set, which lowers stability. Keep one of each, and --drop the duplicates."
        )
        yield Finding("duplicate_columns", "warning", message, tuple(itertools.chain(*copies)))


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

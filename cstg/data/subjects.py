"""Rows of one subject, in a table for which no group was named."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cstg.data.association import differs_between, plain_response, ranks, unexplained, unit_columns
from cstg.data.cells import Cells, Levels
from cstg.data.dataset import Dataset
from cstg.data.groups import FEWEST_GROUPS, prefixes
from cstg.data.nonfeatures import names_subject
from cstg.data.points import continuous_points, sample_rows
from cstg.data.stops import reading, stop
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

_MANY_SUBJECTS = 20  # Resampling so many whole costs little, should they be independent after all.
_HARM = "Such rows are not independent, so that even noise would predict well and be discovered."


class Repeats(NamedTuple):
    """An ID column whose subjects have several rows. `codes` (n,) number them from 0."""

    name: str
    codes: np.ndarray
    detail: str


def repeating_ids(ids: Mapping[str, Cells], response: np.ndarray, row_id: str | None) -> list[Repeats]:
    """Find the ID columns that group the rows.

    Parameters
    ----------
    ids
        The ID columns, with the rows in use.
    response
        (n,) the target as one number.
    row_id
        The column that the user says identifies a row.

    Returns
    -------
    None, or the one to take as the group, or several that cross, between which only the user can choose.
    """
    found, named, alike = [], [], []
    for name, cells in ids.items():
        if (repeats := _repeats(name, cells)) is None:
            continue
        if differs_between(repeats.codes, response):
            alike.append(repeats)
        elif (names_subject(name) or name == row_id) and "prefixes" not in repeats.detail:
            named.append(repeats)
        elif _MANY_SUBJECTS <= repeats.codes.max() + 1 <= len(response) / 2:
            found.append(repeats)
    outermost = [one for one in alike if all(_is_within(other.codes, one.codes) for other in alike)]
    return (
        outermost[:1] or [one for one in alike if names_subject(one.name)] or alike or named[:1] or found[:1]
    )


def _repeats(name: str, cells: Cells) -> Repeats | None:
    """The subjects in an ID column, or in the start of its labels. A row without an ID is a subject of its own."""
    labels = cells.codes if isinstance(cells, Levels) else cells.values
    distinct, place = np.unique(labels[~cells.absent], return_inverse=True)
    detail = count(len(distinct), "value")
    if len(distinct) == len(labels) and isinstance(cells, Levels) and (starts := prefixes(cells.keys)):
        distinct, place = np.unique(np.array(starts)[cells.codes], return_inverse=True)
        detail = f"{len(distinct):,} prefixes such as {quote(starts[0])}"
    if not FEWEST_GROUPS <= len(distinct) <= 0.95 * len(place):
        return None
    codes = len(distinct) + np.cumsum(cells.absent) - 1
    codes[~cells.absent] = place
    return Repeats(name, codes, f"{detail} in {count(len(place), 'row')}")


def _is_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether each group of `inner` lies in one group of `outer`."""
    holder = np.zeros(inner.max() + 1, int)
    holder[inner] = outer
    return bool((holder[inner] == outer).all())


def subjects_finding(ids: list[Repeats], accept: Collection[str]) -> Finding:
    """Say that the one of `ids` is taken as the group, or stop if there are several."""
    if len(ids) > 1:
        names = listing(one.name for one in ids)
        problem = f"Rows repeat the IDs in each of {names}, and the target differs between those. {_HARM}"
        return stop("repeated_subjects", f"{problem} Give --group with the one that names the subject.")
    action = "It is taken as --group, so that each subject's rows stay together."
    return reading("repeated_subjects", f"{quote(ids[0].name)} repeats ({ids[0].detail}).", action, accept)


def may_name_subjects(cells: Cells) -> bool:
    """Whether a feature has enough labels or whole numbers, and enough rows for each, to name subjects."""
    if isinstance(cells, Levels):
        levels = len(cells.keys)
    else:
        has_room = cells.whole and cells.spread.high - cells.spread.low + 1 >= _MANY_SUBJECTS
        levels = len(np.unique(cells.present[sample_rows(len(cells.present), 5000)])) if has_room else 0
    return _MANY_SUBJECTS <= levels <= len(cells.absent) / 1.5


def hidden_subjects(dataset: Dataset, features: Mapping[str, Cells]) -> Iterator[Finding]:
    """Stop if the rows come in sets that are much alike, and share their target.

    Parameters
    ----------
    dataset
        A table without groups.
    features
        Those that `may_name_subjects`. If none does, the rows' distances can still show the sets.
    """
    response = plain_response(dataset.y, bool(dataset.classes))
    for name, cells in features.items():
        if _names_subjects(dataset, name, cells, response):
            message = (
                f"Rows with the same {quote(name)} are much alike, so it seems to name a subject. {_HARM} "
                f"Give --group {quote(name)}."
            )
            yield stop("repeated_subjects", message, [name])
            return
    if share := _share_with_twins(dataset, response):
        message = (
            f"About {share:.0%} of the rows have near copies with much the same target, as repeated measurements "
            f"of a subject or oversampled rows do. {_HARM} Give --group with a column that names the subject, or "
            "audit the original rows."
        )
        yield stop("repeated_subjects", message)


def _names_subjects(dataset: Dataset, name: str, cells: Cells, response: np.ndarray) -> bool:
    """Whether the other measurements hardly vary within a feature's values, and jump from one value to the next."""
    placed = zip(dataset.starts, dataset.schema.feature_encoders, strict=False)
    others = [start for start, one in placed if one.kind == "numeric" and one.name != name][:30]
    if len(others) < 2:
        return False
    rows = np.flatnonzero(~cells.absent)
    labels = cells.codes if isinstance(cells, Levels) else cells.values
    rows = rows[np.argsort(labels[rows], kind="stable")[:5000]]
    codes = np.unique(labels[rows], return_inverse=True)[1]
    x = unit_columns(np.column_stack([ranks(dataset.x[rows, column]) for column in others]))
    # A measurement that the others follow, such as a year, makes neighbouring values as alike as equal ones.
    steps, same = np.square(np.diff(x, axis=0)), np.diff(codes) == 0
    if same.all() or not same.any():
        return False
    jumps = np.median(steps[same].mean(0) / (steps[~same].mean(0) + 1e-300)) < 0.5
    left = np.median([unexplained(codes, column, False) for column in x.T])
    return bool(jumps and left < same.mean() / 2) and differs_between(codes, response[rows])


def _share_with_twins(dataset: Dataset, response: np.ndarray) -> float:
    """The share of rows whose few nearest neighbours are under half as far as the next, or 0 if it is small.

    In d dimensions a row's neighbours leave such a gap by chance about once in 2^d times, so the rows must fill six.
    """
    rows, points = continuous_points(dataset.x)
    if len(rows) < 50 or points.shape[1] < 6:
        return 0.0
    sizes = np.linalg.eigvalsh(points.T.astype(float) @ points)
    if sizes.sum() ** 2 / np.square(sizes).sum() < 4.5:
        return 0.0
    probes, most = sample_rows(len(rows), 200), min(len(rows) // 8, 100)
    lengths = np.square(points).sum(1)
    squares = lengths[probes, None] + lengths - 2 * points[probes] @ points.T
    squares[np.arange(len(probes)), probes] = np.inf
    nearest = np.sort(np.partition(squares, most, axis=1)[:, : most + 1], axis=1).clip(1e-3)
    # Exact copies, which are no nearer than rounding, are another finding's.
    has_twins = (nearest[:, 1:] > 4 * nearest[:, :-1]).any(1) & (nearest[:, 0] > 1e-3)
    if has_twins.mean() < 0.25:
        return 0.0
    y = response[rows]
    gaps = y[probes[has_twins]] - y[squares[has_twins].argmin(1)]
    return float(has_twins.mean()) * bool(np.mean(gaps**2) < y.var())

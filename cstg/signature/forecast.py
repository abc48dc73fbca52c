"""How much of a signature a new study would find again."""

from collections.abc import Sequence

import numpy as np

from cstg.reproducibility.forecast import Merits
from cstg.signature.ranking import Votes
from cstg.signature.records import Replication, RowsPoint

_GROWTHS = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8)  # further out, features that this table cannot see would decide
_WANTED = 0.8


def forecast(
    votes: Votes, places: Sequence[Sequence[int]], features: int, rows: int, alpha: float
) -> tuple[Replication, np.ndarray]:
    """Simulate new studies, and rank their features as this one's were.

    Parameters
    ----------
    votes : Votes
    places : list of list of int
        Each of the signature's features, followed by its near copies.
    features, rows : int
        How many the table has.
    alpha : float
        The interval holds one new study's overlap with chance 1 - alpha.

    Returns
    -------
    The forecast, and (len(places),) each feature's chance of being in the new signature.
    """
    rng, fits, size = np.random.default_rng(0), len(votes.selected), len(places)
    known = np.union1d(votes.features, np.concatenate(places))
    voted = np.searchsorted(known, votes.features)
    counts = np.bincount(voted, votes.selected.sum(0).max(0), len(known)).astype(int)
    merits = Merits.each(counts, fits, features)
    new = np.vstack([one.new_counts(fits, size, rng) for one in merits])

    # Equal counts go by the effect, which differs between two studies as it does between two resamples.
    seen = np.ma.masked_equal(votes.importance, 0)
    mean, spread = seen.mean(0).filled(0), np.sqrt(2) * seen.std(0).filled(0)
    effects = np.abs(rng.normal(mean, spread, (len(new), len(voted))))
    ties = 1e-6 * rng.random(new.shape)
    ties[:, voted] += effects / (2 * effects.max(initial=0) + 1e-300)
    merit, holds = new + ties, np.zeros((len(new), size), bool)
    own = np.searchsorted(known, [place[0] for place in places])
    for number, place in enumerate(places):
        members = np.searchsorted(known, place)
        holds[:, number] = merit[:, members].argmax(1) == 0
        together = np.minimum(new[:, members].sum(1), fits) + ties[:, members].max(1)
        merit[:, members], merit[:, members[0]] = -1, together
    again = merit[:, own] >= np.maximum(np.sort(merit)[:, [-size]], 1)

    def interval(found: np.ndarray) -> tuple[float, float]:
        low, high = np.quantile(found.mean(1), [alpha / 2, 1 - alpha / 2], method="inverted_cdf")
        return min(low, found.mean()), max(high, found.mean())

    curve = _by_rows(merits, size, float(again.mean()), rows)
    enough = [point.rows for point in curve if point.rows >= rows and point.overlap >= _WANTED]
    replication = Replication(
        overlap=(again & holds).mean(),
        interval=interval(again & holds),
        with_copies=again.mean(),
        with_copies_interval=interval(again),
        by_rows=curve,
        rows_needed=min(enough, default=None),
    )
    return replication, (again & holds).mean(0)


def _by_rows(merits: Sequence[Merits], size: int, overlap: float, rows: int) -> list[RowsPoint]:
    """The merits say how the odds of finding a feature again grow with the rows, and `overlap` where they start."""
    shares = np.array([[one.overlap(size, growth) for one in merits] for growth in _GROWTHS]).mean(1)
    odds = shares.clip(1e-3, 1 - 1e-3) / (1 - shares.clip(1e-3, 1 - 1e-3))
    factors = odds / odds[_GROWTHS.index(1)]
    return [
        RowsPoint(rows=round(growth * rows), overlap=overlap * factor / (1 - overlap + overlap * factor))
        for growth, factor in zip(_GROWTHS, factors, strict=True)
    ]

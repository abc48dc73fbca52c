"""Counts of reads, and how the depth of sequencing is taken out of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cstg.data.cells import Cells, Numbers
from cstg.data.spelling import words
from cstg.io.text import vocabulary

# What a table of samples often has beside its counts.
_NOT_READS = vocabulary(
    """age year years month months week weeks day days hour hours time visit weight height bmi pulse systolic
    diastolic sbp dbp dose stage grade score batch site plate lane run rin depth total libsize library"""
)
_FEW_OTHERS = 50  # More fractional columns than this are estimated counts, as from Salmon or RSEM.


def count_columns(columns: Mapping[str, Cells]) -> list[str]:
    """The names of those `columns` that hold counts of reads, if the table is one of such counts.

    They are numbers from 0 up with more than two values, under a name that is not that of a clinical measure. A
    few fractional columns among whole ones are other measurements.
    """
    numbers = {name: cells for name, cells in columns.items() if isinstance(cells, Numbers)}
    amounts = [name for name, cells in numbers.items() if may_count(name, cells)]
    whole = [name for name in amounts if numbers[name].whole]
    return whole if len(amounts) - len(whole) <= min(len(whole), _FEW_OTHERS) else amounts


def may_count(name: str, cells: Numbers) -> bool:
    """Whether one column, by its name and its values, could be a count of reads."""
    if not len(cells.present):
        return False
    low, high = cells.spread.low, cells.spread.high
    return bool(low >= 0 and high > low + 1 and _NOT_READS.isdisjoint(words(name)))


@dataclass(frozen=True)
class Normalization:
    """Counts per million ("cpm"), or centred log-ratios ("clr", Aitchison 1982). Neither looks at another row.

    `prior` is added to each count's share of its row before the logarithm. As a share, it leaves a row that is
    sequenced twice as deep exactly as it was.
    """

    method: Literal["cpm", "clr"]
    prior: float = 0.0

    @classmethod
    def fit(cls, method: Literal["cpm", "clr"], counts: np.ndarray) -> Self:
        """For `counts` (columns, n). The prior is half a read at their median depth."""
        totals = np.nansum(counts, axis=0)
        return cls(method, 0.5 / float(np.median(totals[totals > 0])) if method == "clr" else 0.0)

    def apply(self, counts: np.ndarray) -> np.ndarray:
        """(columns, n) the normalised `counts`. A blank stays one, and a row without any read is all blanks."""
        totals = np.nansum(counts, axis=0)
        shares = counts / np.where(totals > 0, totals, np.nan)
        if self.method == "cpm":
            return 1e6 * shares
        logs = np.log(shares + self.prior)
        return logs - np.nansum(logs, axis=0) / np.isfinite(logs).sum(axis=0).clip(1)

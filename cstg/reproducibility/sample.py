"""A selection matrix, reduced to its independent units and their moments.

With <a, b> the share of the features that rows a and b both select, t a row's own share, and every term
averaged over contexts by weight, two independent rows have

    disagreement   h = (t_a + t_b)/2 - <a, b>
    and by chance  g = (t_a + t_b)/2 - t_a t_b

and the selector's stability is 1 - E[h]/E[g]. Both are linear in each row, so a pair of complementary
halves enters as the mean of its two rows, and its halves are never compared with each other.
"""

from functools import cached_property

import numpy as np

Interval = tuple[float, float]


class UnitMoments:
    """n independent units of a checked Z (M, K, d). Contexts of weight 0 are left out."""

    def __init__(self, Z: np.ndarray, weights: np.ndarray, paired: bool = False) -> None:
        self.rows_per_unit = 2 if paired else 1
        self.n = len(Z) // self.rows_per_unit
        self.d = Z.shape[2]
        self.weights = weights[weights > 0]
        #: For each context (n, features ever selected). Sums of these halves and ones are exact in float32.
        self.blocks: list[np.ndarray] = []
        sizes = []
        for context in np.flatnonzero(weights):
            rows = Z[:, context]
            ever = rows.any(axis=0)
            block = (rows if ever.all() else rows.compress(ever, axis=1)).astype(np.float32)
            sizes.append(block.sum(axis=1))
            self.blocks.append((block[0::2] + block[1::2]) / 2 if paired else block)
        #: (M, K) the share of the features that each row selects; `shares` (n, K) is each unit's.
        self.row_shares = np.array(sizes, dtype=float).T / self.d
        self.shares = self.row_shares.reshape(self.n, self.rows_per_unit, len(sizes)).mean(axis=1)

    @cached_property
    def reason(self) -> str | None:
        """Why the stability is undefined and what to do next, or None if it is defined."""
        if self.n < 2:
            units = "pairs of resamples" if self.rows_per_unit == 2 else "resamples"
            return f"Stability compares at least 2 {units}, and Z has {self.n}. Run more resamples."
        if self.chance > 0:
            return None
        if not self.share.any():
            return (
                "No feature was ever selected, so agreement cannot be told from chance. Check that the "
                "features predict the target at all; if they do, lower the penalty or the threshold."
            )
        if self.share.all():
            return (
                "Every feature was always selected, so agreement cannot be told from chance. "
                "Raise the penalty or the threshold, or offer more features to choose from."
            )
        return (
            "Each context always selected either every feature or none, so agreement cannot be told from "
            "chance. Change the penalty or the threshold, or offer more features to choose from."
        )

    @cached_property
    def share(self) -> np.ndarray:
        """(K,) the mean share selected, Nogueira's q."""
        return self.shares.mean(axis=0)

    @cached_property
    def chance(self) -> float:
        """Nogueira's denominator."""
        return float(self.weights @ (self.share * (1 - self.share)))

    @cached_property
    def frequencies(self) -> list[np.ndarray]:
        return [block.sum(axis=0).astype(float) / self.n for block in self.blocks]

    @cached_property
    def own_overlap(self) -> np.ndarray:
        """(n,) each unit's <a, a>."""
        if self.rows_per_unit == 1:
            return self.shares @ self.weights
        return self.weights @ [np.einsum("ij,ij->i", block, block) for block in self.blocks] / self.d

    def overlap(self, row: list[np.ndarray]) -> np.ndarray:
        """(n,) each unit's <a, row>, for a row laid out as `frequencies` is."""
        products = [np.einsum("ij,j->i", block, part) for block, part in zip(self.blocks, row, strict=True)]
        return self.weights @ products / self.d

    @cached_property
    def estimate(self) -> float:
        spread = self.weights @ [p @ (1 - p) for p in self.frequencies] / self.d
        # Zero for single rows. For pairs it takes the comparison of a half with its partner back out.
        within = np.mean(self.shares @ self.weights - self.own_overlap)
        return float(1 - (self.n * spread - within) / (self.n - 1) / self.chance)

    @cached_property
    def influence(self) -> np.ndarray:
        """(n,) how far each unit pulls the estimate: twice Nogueira's u, centred."""
        by_chance = self.shares @ (self.weights * self.share)
        g = (self.shares + self.share) @ self.weights / 2 - by_chance
        u = (self.overlap(self.frequencies) - by_chance - self.estimate * g) / self.chance
        # Rounding noise would give alike rows a variance, and the tests a verdict on it.
        return 2 * (u - u.mean()) if np.ptp(u) > 1e-12 else np.zeros(self.n)

    @cached_property
    def variance(self) -> float:
        return float(self.influence @ self.influence) / self.n**2

"""Time and memory of all the intervals for M = 1,000 and d = 20,000, against one float32 Z·Zᵀ product.

    python benchmarks/intervals_speed.py

It exits with 1 if they take more than ten times as long as the product, or 1 GiB of memory.
"""

import sys
import tracemalloc
from timeit import repeat

import numpy as np

import cstg

M, D = 1000, 20_000


def compare(Z):
    """The best times of `cstg.stability` and of the product, and the peak bytes, counting Z itself."""
    single = Z.astype(np.float32)
    product = min(repeat(lambda: single @ single.T, number=1, repeat=5))
    intervals = min(repeat(lambda: cstg.stability(Z), number=1, repeat=5))
    tracemalloc.start()
    cstg.stability(Z)
    peak = tracemalloc.get_traced_memory()[1] + Z.nbytes
    tracemalloc.stop()
    return intervals, product, peak


def main():
    rng = np.random.default_rng(0)
    dense = rng.random((M, D), dtype=np.float32) < rng.random(D)
    sparse = rng.random((M, D), dtype=np.float32) < np.where(np.arange(D) < 50, 0.8, 0.001)
    met = True
    print(f"{'Z':<16}{'intervals':>11}{'product':>11}{'ratio':>8}{'peak':>11}")
    for name, Z in (
        ("dense, bool", dense),
        ("dense, float64", dense.astype(float)),
        ("sparse, bool", sparse),
    ):
        intervals, product, peak = compare(Z)
        ratio = intervals / product
        print(f"{name:<16}{intervals:>9.3f} s{product:>9.3f} s{ratio:>8.1f}{peak / 2**20:>7.0f} MiB")
        met &= ratio <= 10 and peak < 2**30
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

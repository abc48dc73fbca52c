"""Statistics of selection matrices, from any selector. NumPy and SciPy only."""

from cstg.stats.correlation import correlation_structure
from cstg.stats.evidence import (
    false_selection_bound,
    half_agreement,
    instability_split,
    permutation_p,
    shah_samworth_bound,
)
from cstg.stats.measures import MEASURES, measure
from cstg.stats.nogueira import Stability, stability
from cstg.stats.planning import accumulation, resamples_needed

__all__ = [
    "MEASURES",
    "Stability",
    "accumulation",
    "correlation_structure",
    "false_selection_bound",
    "half_agreement",
    "instability_split",
    "measure",
    "permutation_p",
    "resamples_needed",
    "shah_samworth_bound",
    "stability",
]

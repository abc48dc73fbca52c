"""Being blank can tell of the target. That is a term under its own name, and never the feature's effect."""

from dataclasses import dataclass, replace

import numpy as np

from cstg.bayes.rounds import Posterior
from cstg.bayes.terms import MISSING, Dictionary

_SAME_ROWS = 0.5  # the Jaccard index from which two columns' blanks can stand in for one another
_LIKELY = 0.5


@dataclass(frozen=True, eq=False)
class Blanks:
    """The `terms` of one column's being blank, and the `probability` that this or a like column's matters."""

    terms: np.ndarray
    probability: float


def without_blanks(posterior: Posterior) -> Posterior:
    """The draws as if they held no term for being blank."""
    draws, empty = posterior.draws, len(posterior.terms)
    is_blank = np.append(posterior.terms["shape"] == MISSING, False)
    if not is_blank.any():
        return posterior
    slots = np.where(is_blank[draws.slots], empty, draws.slots)
    return replace(posterior, draws=replace(draws, slots=slots, inclusion=draws.inclusion * ~is_blank[:-1]))


def likely_blanks(dictionary: Dictionary, posterior: Posterior) -> list[Blanks]:
    """The blanks that are likelier than not to matter. Of columns that are blank together, one stands for all."""
    places = posterior.likely(0)
    places = places[posterior.terms["shape"][places] == MISSING]
    found = []
    while len(places):
        terms = posterior.terms[places]
        gaps = dictionary.columns.missing[terms["column"]]
        alike = (gaps & gaps[0]).sum(1) >= _SAME_ROWS * (gaps | gaps[0]).sum(1)
        probability = float(np.isin(posterior.draws.slots, places[alike]).any(2).mean())
        if probability >= _LIKELY:
            kept = alike & (posterior.inclusion[places] >= _LIKELY)
            kept[0] = True
            found.append(Blanks(terms[kept], probability))
        places = places[~alike]
    return found

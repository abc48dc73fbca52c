"""Cohorts from one known model, and a few audits of them that the tests share."""

import numpy as np
import pandas as pd
import pytest

import cstg

QUICK = {"selector": "lasso", "resamples": 4, "threads": 1, "model": {"penalty": 0.05}}


def draw(rows, seed, effects=(1.0, 0.8, 1.2)):
    """`dose` acts everywhere, `weight` (in kg) everywhere, and `gene` only at the site "north"."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)), columns=["dose", "weight", "gene", "n1", "n2", "n3"])
    frame["site"] = rng.choice(["north", "south"], rows)
    north = frame.site == "north"
    signal = effects[0] * frame.dose - effects[1] * frame.weight + effects[2] * frame.gene * north + north
    return frame.assign(weight=70 + 10 * frame.weight, y=signal + rng.normal(size=rows))


@pytest.fixture(scope="session")
def cohort():
    return draw


@pytest.fixture(scope="session")
def audit():
    def run(frame, **settings):
        return cstg.audit(frame, **{"target": "y", **QUICK, **settings})

    return run


@pytest.fixture(scope="session")
def amounts(audit, tmp_path_factory):
    return audit(draw(300, 0), context=["site"], out=tmp_path_factory.mktemp("amounts"))


@pytest.fixture(scope="session")
def classes(audit):
    frame = draw(400, 1)
    return audit(frame.assign(y=np.where(frame.y > 1, "yes", "no")), context=["site"])

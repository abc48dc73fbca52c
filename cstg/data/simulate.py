"""Tables whose truth is known. The target is "y", the context "z", and the features x1, x2, ..."""

from typing import Any

import numpy as np
import pandas as pd


def _frame(x: np.ndarray, z: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(z=z, y=y)


def xor1(seed: int, rows: int = 1500) -> pd.DataFrame:
    """The class is the sign of x1·x2, x2·x3 or x3·x4, for z = 0, 1 or 2."""
    rng = np.random.default_rng(seed)
    x, z = rng.choice([-1.0, 1.0], (rows, 20)), rng.integers(3, size=rows)
    return _frame(x, z, (x[np.arange(rows), z] * x[np.arange(rows), z + 1] > 0).astype(int))


def xor2(seed: int, rows: int = 1000, noise: float = 0.0, features: int = 25) -> pd.DataFrame:
    """A ReLU of x1 and x2 for z = 0 and 1, and of x3 and x4 for z = 2 and 3, with other weights in each."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(rows, features)), rng.integers(4, size=rows)
    weights = np.array([[0.5, 1, 0, 0], [1, 0.5, 0, 0], [0, 0, 0.5, 1], [0, 0, 1, 0.5]])
    return _frame(x, z, np.maximum((x[:, :4] * weights[z]).sum(1), 0) + noise * rng.normal(size=rows))


def linear(
    seed: int,
    slopes: list[list[float]],
    rows: int = 600,
    features: int = 20,
    noise: float = 0.5,
    shift: float = 0.0,
) -> pd.DataFrame:
    """For z = c, the first features have the slopes `slopes[c]`, and y is shifted by `shift`·c."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(rows, features)), rng.integers(len(slopes), size=rows)
    signal = (x[:, : len(slopes[0])] * np.array(slopes)[z]).sum(1)
    return _frame(x, z, signal + shift * z + noise * rng.normal(size=rows))


def switch(seed: int, rows: int = 1000) -> pd.DataFrame:
    """x1 matters everywhere, and x2 only where the continuous z, uniform on (0, 1), is over 0.5."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(rows, 20)), rng.random(rows)
    return _frame(x, z, x[:, 0] + x[:, 1] * (z > 0.5) + 0.5 * rng.normal(size=rows))


def demo() -> tuple[pd.DataFrame, dict[str, Any], dict[str, list[str]]]:
    """A made-up trial at three sites: its table, its settings, and the features planted at each site."""
    rng, rows = np.random.default_rng(0), 900
    typical = {
        "dose": (50, 12),
        "sleep": (7, 1),
        "exercise": (4, 1.2),
        "weight": (75, 11),
        "height": (172, 9),
        "pulse": (70, 9),
        "glucose": (5.5, 0.7),
        "sodium": (140, 3),
        "iron": (17, 4),
        "vitamin_d": (60, 15),
    }
    scores = pd.DataFrame(rng.normal(size=(rows, len(typical))), columns=list(typical))
    table = pd.DataFrame({name: (mean + sd * scores[name]).round(1) for name, (mean, sd) in typical.items()})
    table["smoker"] = rng.choice(["no", "yes"], rows)
    table["diet"] = rng.choice(["mixed", "vegan", "vegetarian"], rows)
    table["site"] = rng.choice(["coast", "hills", "town"], rows)
    scores["smoker"] = np.where(table["smoker"] == "yes", 1, -1)
    planted = {
        "coast": {"dose": 4, "sleep": 3},
        "hills": {"dose": 4, "exercise": 3},
        "town": {"dose": 4, "glucose": -3, "smoker": -3},
    }
    recovery = 60 + 5 * (table["site"] == "coast") + 2.5 * rng.normal(size=rows)
    for site, slopes in planted.items():
        recovery += (table["site"] == site) * sum(slope * scores[name] for name, slope in slopes.items())
    table["recovery"] = recovery.round(1)
    table.loc[rng.random(rows) < 0.03, "iron"] = np.nan
    truth = {f"site={site}": list(slopes) for site, slopes in planted.items()}
    return table, {"target": "recovery", "context": ["site"]}, truth

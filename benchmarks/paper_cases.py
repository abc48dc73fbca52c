"""The five tasks on which Sristi et al. (2024) compare methods, as training and test rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.ndimage import rotate
from sklearn.model_selection import KFold, StratifiedKFold

from cstg.data import simulate

ANGLES = list(range(0, 360, 45))
HOUSING_FEATURES = [
    "constructionTime", "elevator", "floor", "renovationCondition", "subway",
    "buildingType", "buildingStructure", "fiveYearsProperty", "square",
]  # fmt: skip


@dataclass
class Split:
    """`groups` marks training rows that must stay together. `settings` go to c-STG and STG alike."""

    train: pd.DataFrame
    test: pd.DataFrame
    context: list
    classify: bool
    seed: int
    groups: np.ndarray | None = None
    settings: dict = field(default_factory=dict)
    penalties: tuple = ()  # if given, chosen on one validation split, where cross-validation would take hours


def xor1(_):
    for seed in range(5):
        yield Split(simulate.xor1(seed), simulate.xor1(1000 + seed, 5000), ["z"], True, seed)


def xor2(_):
    for seed in range(5):
        yield Split(simulate.xor2(seed), simulate.xor2(1000 + seed, 5000), ["z"], False, seed)


def mnist(data):
    digits = np.load(data / "mnist/mnist_4_9.npz")

    def rotated(part):
        images, labels = digits[f"x_{part}"].astype(np.float32) / 255, (digits[f"y_{part}"] == 9).astype(int)
        turned = [rotate(images, angle, (2, 1), reshape=False, order=1) for angle in ANGLES]
        pixels = pd.DataFrame(np.concatenate(turned).reshape(-1, 784)).add_prefix("p")
        rest = pd.DataFrame({"angle": np.repeat(ANGLES, len(images)), "y": np.tile(labels, len(ANGLES))})
        return pd.concat([pixels, rest], axis=1)

    train, test = rotated("train"), rotated("test")
    groups = np.tile(np.arange(len(digits["y_train"])), len(ANGLES))
    settings = {
        "hidden": [128, 64],
        "steps": 20_000,
        "learning_rate": 0.003,
        "weight_decay": 0.1,
        "pooled": False,
    }
    yield Split(train, test, ["angle"], True, 0, groups, settings, (1e-4, 3e-4))


def heart(data):
    table = pd.read_csv(data / "heart/heart.csv").rename(columns={"disease": "y"})
    # One round of folds over 303 rows moves by two points with its seed, so there are four.
    for seed in range(4):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(table, table["y"]):
            yield Split(table.iloc[train], table.iloc[test], ["age", "sex"], True, seed)


def housing(data):
    sales = pd.read_csv(data / "housing/beijing_lianjia_small.csv")
    table = sales[[*HOUSING_FEATURES, "Lng", "Lat"]].assign(y=sales["totalPrice"] * 10_000 / sales["square"])
    for train, test in KFold(5, shuffle=True, random_state=0).split(table):
        yield Split(table.iloc[train], table.iloc[test], ["Lng", "Lat"], False, 0)


CASES = {case.__name__: case for case in (xor1, xor2, mnist, heart, housing)}

DIFFERENCES = {
    "xor1": "Our reconstruction: the paper's appendix, which defines XOR1, was not available. "
    "Five tables of 1,500 rows, each scored on 5,000 fresh rows.",
    "xor2": "Five tables of 1,000 rows, each scored on 5,000 fresh rows. The authors' script trains on 5,000 "
    "rows with the predictor fixed to the true ReLU; ours is learned.",
    "mnist": "One seed on MNIST's own split. The network is fixed in advance; the penalty is chosen for each "
    "method on a seventh of the training digits. The lasso sees 12,000 of the rotated images.",
    "heart": "Cleveland, 5-fold accuracy over four shuffles. A categorical feature has one gate and counts "
    "once, so at most 11 features can be selected, or 13 with the context; the paper's counts go past 16.",
    "housing": "Five folds of a 10% sample of the Lianjia sales, with nine features.",
}

# Score in the unit printed, and features selected where the paper gives them.
PUBLISHED = {
    "lasso with context": ("50.05", "0.311", "83.88", "83.67", "0.227"),
    "network with context": ("71.93", "0.338", "98.21", "83.92", "0.213"),
    "STG with context": ("73.98 (6.6)", "0.352 (5.6)", "98.55 (585)", "86.53 (16.6)", "0.214 (8.0)"),
    "CEN": ("50.08", "0.519", "87.66", "84.17", "0.256"),
    "contextual lasso": ("50.60", "0.732", "97.17", "83.19", "0.462"),
    "INVASE": ("52.36", "0.463", "88.06", "87.22", "0.334"),
    "AFS": ("78.95", "0.757", "94.83", "86.44", "0.396"),
    "c-STG": ("100 (3.0)", "0.874 (2.0)", "98.66 (247)", "87.55 (9.7)", "0.398 (2.7)"),
    "weighted c-STG": ("100 (3.0)", "0.9956 (2.0)", "98.69 (217)", "89.23 (6.5)", "0.531 (4.4)"),
}

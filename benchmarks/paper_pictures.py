"""Pictures of what weighted c-STG learned in the paper's experiments."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from paper_cases import ANGLES, HOUSING_FEATURES


def mnist(splits, outcomes):
    train, gates = splits[0].train, outcomes["weighted c-STG"][0].model.gates({"angle": ANGLES})
    figure = Figure((13, 3.8), layout="constrained")
    for (above, below), angle, (_, gate) in zip(
        figure.subplots(2, 8).T, ANGLES, gates.iterrows(), strict=True
    ):
        digits = train[train["angle"] == angle]
        above.imshow(digits[gates.columns].mean().to_numpy().reshape(28, 28), cmap="Greys")
        below.imshow(gate.to_numpy().reshape(28, 28), cmap="cividis", vmin=0, vmax=1)
        above.set_title(f"{angle}°")
        above.axis("off"), below.axis("off")
    figure.suptitle("The mean digit, and the gates, at each angle")
    return figure


def housing(splits, outcomes):
    homes, model = splits[0].test.drop(columns="y"), outcomes["weighted c-STG"][0].model
    figure = Figure((12, 10), layout="constrained")
    for axes, name in zip(
        figure.subplots(3, 3, sharex=True, sharey=True).flat, HOUSING_FEATURES, strict=True
    ):
        low, high = (
            model.predict(homes.assign(**{name: value})) for value in homes[name].quantile([0.1, 0.9])
        )
        dots = axes.scatter(homes["Lng"], homes["Lat"], 4, high - low, cmap="coolwarm", vmin=-12e3, vmax=12e3)
        axes.set_title(name)
    figure.colorbar(dots, ax=figure.axes, shrink=0.5, label="yuan per m²")
    figure.suptitle("Change in price as a feature goes from its 10th to its 90th percentile, by location")
    return figure


def neural(splits, outcomes):
    bins = np.sort(splits[0].test["bin"].unique())
    gates = outcomes["weighted c-STG"][0].model.gates({"bin": bins})
    used = gates[gates.max().nlargest(20).index]
    figure = Figure((8, 9), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    figure.colorbar(above.imshow(used.T, aspect="auto", cmap="cividis", vmin=0, vmax=1), label="gate")
    above.set_yticks(range(used.shape[1]), used.columns, fontsize=8)
    selected = (gates.max() > 0.5).sum()
    above.set_title(f"One model's 20 highest gates; it selects {selected} of {gates.shape[1]} neurons")
    tests = pd.concat([split.test for split in splits])
    fits = zip(splits, outcomes["weighted c-STG"], strict=True)
    predictions = {
        "one weighted c-STG": [
            outcome.model.predict(split.test.drop(columns="y")) for split, outcome in fits
        ],
        "a lasso for each bin": [outcome.model for outcome in outcomes.get("lasso for each bin", ())],
    }
    for label, parts in predictions.items():
        if parts:
            below.plot((tests["y"] == np.concatenate(parts)).groupby(tests["bin"]).mean(), label=label)
    below.axhline(max(tests["y"].mean(), 1 - tests["y"].mean()), color="grey", ls=":", label="majority class")
    below.set(xlabel="time bin", ylabel="accuracy on held-out trials")
    below.legend(fontsize=8)
    return figure


PICTURES = {draw.__name__: draw for draw in (mnist, housing, neural)}

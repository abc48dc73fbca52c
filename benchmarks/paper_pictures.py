"""Pictures of what weighted c-STG learned in the paper's experiments."""

from matplotlib.figure import Figure
from paper_cases import ANGLES, HOUSING_FEATURES


def mnist(split, model):
    train, gates = split.train, model.gates({"angle": ANGLES})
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


def housing(split, model):
    homes = split.test.drop(columns="y")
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


PICTURES = {draw.__name__: draw for draw in (mnist, housing)}

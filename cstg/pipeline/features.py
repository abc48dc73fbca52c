"""What the selections say of each context and feature."""

from typing import Any

import numpy as np

from cstg.config import AuditConfig
from cstg.results.audit import Selection, may_be_nonlinear
from cstg.stats import Stability, false_selection_bound
from cstg.stats.drift import Side, differs

FEWEST_ROWS = 20
FEWEST_GROUPS = 5
NOTICED = 0.2  # a feature selected less often than this is not discussed
_MOST_EFFECTS = 100


def describe_contexts(
    summary: dict[str, Any],
    selection: Selection,
    Z: np.ndarray,
    overall: Stability,
    config: AuditConfig,
) -> list[dict[str, Any]]:
    """Complete the summary's contexts, which so far need only a label, values, weight, rows and groups."""
    names, frequency, contexts = summary["data"]["features"], Z.mean(0), []
    for k, frame in enumerate(summary["contexts"]):
        reliable = frame["rows"] >= FEWEST_ROWS and (
            frame["groups"] is None or frame["groups"] >= FEWEST_GROUPS
        )
        ranked = np.argsort(-frequency[k], kind="stable")
        stable = ranked[frequency[k, ranked] >= config.stable_frequency] if reliable else []
        noticed = ranked[frequency[k, ranked] >= NOTICED][:_MOST_EFFECTS]
        bound = false_selection_bound(Z[:, k], config.stable_frequency) if config.paired else None
        contexts.append(
            {key: frame[key] for key in ("label", "values", "weight", "rows", "groups")}
            | {
                "reliable": reliable,
                "stability": overall.contexts[k].as_dict(),
                "selected": [names[j] for j in stable],
                "frequency": dict(zip(names, frequency[k].tolist(), strict=True)),
                "effects": {names[j]: _effect(summary, selection, Z[:, k, j], k, j) for j in noticed},
                "false_selection_bound": bound,
            }
        )
    return contexts


def _effect(
    summary: dict[str, Any], selection: Selection, chosen: np.ndarray, k: int, j: int
) -> dict[str, Any]:
    """The median and the middle 90% of the effect, over the resamples that selected the feature."""
    low, size, high = np.quantile(selection.effects[chosen, k, j], [0.05, 0.5, 0.95]).tolist()
    columns = np.flatnonzero(selection.evidence["feature_of"] == j)
    slopes = selection.evidence["model_slopes"][k][:, columns]
    name, data = summary["data"]["features"][j], summary["data"]
    labels = [summary["encoded_columns"][column] for column in columns]
    outcome = f"{data['target']}={data['positive']}" if data["positive"] is not None else data["target"]
    direction = None
    if slopes.size == 1:
        direction = "up" if low > 0 else "down" if high < 0 else "mixed"
        cause = f"higher {name}" if labels[0] == name else labels[0]
        more, less = ("a higher chance of", "a lower chance of") if data["classes"] else ("higher", "lower")
        detail = f"{cause} goes with {more if size > 0 else less} {outcome}"
        if direction == "mixed":
            detail = f"{name} has no consistent direction"
    elif len(slopes) == 1:
        outcome = f"the chance of {outcome}" if data["classes"] else outcome
        detail = (
            f"{outcome} is highest with {labels[slopes.argmax()]} and lowest with {labels[slopes.argmin()]}"
        )
    else:
        favoured, column = np.unravel_index(slopes.argmax(), slopes.shape)
        cause = f"higher {name}" if labels[column] == name else labels[column]
        detail = f"{cause} goes with a higher chance of {data['target']}={data['classes'][favoured]}"
    return {"size": size, "range": [low, high], "direction": direction, "detail": detail}


def classify_features(
    summary: dict[str, Any], selection: Selection, Z: np.ndarray, config: AuditConfig
) -> dict[str, Any]:
    """Sort the features by how far they can be trusted. Contexts with too few rows have no say."""
    names, contexts, nonlinear = summary["data"]["features"], summary["contexts"], may_be_nonlinear(summary)
    frequency = Z.mean(0)
    reliable = [k for k, context in enumerate(contexts) if context["reliable"]]
    stable = frequency[reliable] >= config.stable_frequency
    peak = frequency[reliable].max(0) if reliable else frequency.max(0)
    ranked = np.lexsort((-frequency.mean(0), -peak))
    found: dict[str, Any] = {"everywhere": [], "somewhere": {}, "unstable": [], "context_dependent": []}
    for j in ranked[peak[ranked] >= NOTICED]:
        if not stable[:, j].any():
            found["unstable"].append(names[j])
        elif stable[:, j].all():
            found["everywhere"].append(names[j])
        else:
            found["somewhere"][names[j]] = [contexts[k]["label"] for k in np.compress(stable[:, j], reliable)]
        columns = np.flatnonzero(selection.evidence["feature_of"] == j)
        sides = {k: Side(frequency[k, j], len(Z), selection.slopes(k, columns), nonlinear) for k in reliable}
        high, low = ([k for k in reliable if (frequency[k, j] >= 0.5) == wanted] for wanted in (True, False))
        looks = len(reliable) * (len(reliable) - 1) // 2
        pairs = [
            (a, b) for a in high for b in low if differs(sides[a], sides[b], config.alpha, len(names), looks)
        ]
        if pairs:
            more, less = (
                [contexts[k]["label"] for k in sorted(set(side))] for side in zip(*pairs, strict=True)
            )
            found["context_dependent"].append({"feature": names[j], "selected_in": more, "not_in": less})
    return found

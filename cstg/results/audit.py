"""What an audit gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cstg.config import AuditConfig
from cstg.results.model import FittedModel
from cstg.stats.drift import Slopes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Selection:
    """The fits that succeeded: their resample numbers (M,), and gates, weights and effects (M, K, d)."""

    resamples: np.ndarray
    gates: np.ndarray
    weights: np.ndarray
    effects: np.ndarray
    evidence: dict[str, np.ndarray] = field(default_factory=dict)

    def slopes(self, context: int, columns: np.ndarray) -> Slopes:
        """What the data alone say of some encoded columns in one context."""
        return Slopes(*(self.evidence[name][context][:, columns] for name in ("slopes", "slope_errors")))


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """`summary` is the content of summary.json. `model` was fitted on all rows, and only for c-STG."""

    summary: dict[str, Any]
    config: AuditConfig
    selection: Selection
    model: FittedModel | None = None
    folder: Path | None = None

    @property
    def verdict(self) -> str:
        return str(self.summary["verdict"])

    @property
    def features(self) -> list[str]:
        return list(self.summary["data"]["features"])

    @property
    def contexts(self) -> list[str]:
        return [context["label"] for context in self.summary["contexts"]]

    @cached_property
    def Z(self) -> np.ndarray:
        """(resamples, contexts, features) bool."""
        return self.selection.gates > self.config.threshold

    def gates_frame(self) -> pd.DataFrame:
        """A row for each resample, context and feature."""
        selection = self.selection
        index = pd.MultiIndex.from_product(
            [selection.resamples, self.contexts, self.features], names=["resample", "context", "feature"]
        )
        columns = {"gate": selection.gates, "weight": selection.weights, "effect": selection.effects}
        columns["selected"] = self.Z
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()

    def features_frame(self) -> pd.DataFrame:
        """A row for each context and feature: how often it is selected, and its effect where it is."""
        rows = []
        for context in self.summary["contexts"]:
            stable = set(context["selected"])
            for name, share in context["frequency"].items():
                effect = context["effects"].get(name, {})
                low, high = effect.get("range", (np.nan, np.nan))
                rows.append(
                    (context["label"], name, share, name in stable, effect.get("size", np.nan), low, high)
                )
        names = ["context", "feature", "frequency", "stable", "effect", "effect_low", "effect_high"]
        return pd.DataFrame(rows, columns=names)

    def contexts_frame(self) -> pd.DataFrame:
        """A row for each context: its size, its stability with the guarded interval, and its stable features."""
        rows = [
            (one["label"], one["rows"], one["weight"], one["stability"]["estimate"])
            + tuple(one["stability"]["interval"] or (None, None))
            + (one["selected"],)
            for one in self.summary["contexts"]
        ]
        frame = pd.DataFrame(
            rows, columns=["context", "rows", "weight", "stability", "low", "high", "selected"]
        )
        return frame.astype(dict.fromkeys(["stability", "low", "high"], float))

    def plot(self, kind: str = "frequency") -> "Figure":
        """One of the report's pictures, as a matplotlib figure."""
        return _report().plot(self, kind)

    def _repr_html_(self) -> str:
        return _report().notebook_view(self)

    def __repr__(self) -> str:
        summary = self.summary
        stability, data = summary["stability"], summary["data"]
        measured = "undefined"
        if stability["estimate"] is not None:
            measured = "{:.2f} ({:.2f} to {:.2f})".format(stability["estimate"], *stability["interval"])
        lines = [
            f"AuditResult: {self.verdict}; stability {measured}; target {data['target']!r}, "
            f"{data['rows']} rows, {len(data['features'])} features, {summary['resamples']['used']} resamples"
        ]
        for context in summary["contexts"]:
            names = context["selected"]
            more = f" and {len(names) - 12} more" if len(names) > 12 else ""
            lines.append(f"  {context['label']}: {', '.join(names[:12]) or 'no stable feature'}{more}")
        return "\n".join(lines)


def may_be_nonlinear(summary: dict[str, Any]) -> bool:
    """Whether the audited selector can use a feature in which the target has no slope."""
    if summary["selector"] == "c-STG":
        return bool(summary["tuning"]["hidden"])
    return not summary["selector"].lower().startswith(("lasso", "elasticnet", "logistic", "linear"))


def nothing_selected(summary: dict[str, Any]) -> bool:
    return not any(any(context["frequency"].values()) for context in summary["contexts"])


def _report() -> Any:
    """The report is built on results, so a result can only reach it late, when asked to draw."""
    return import_module("cstg.report")

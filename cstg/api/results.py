"""Results as users meet them: with dicts, DataFrames and pictures."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cstg.api.panel import Panel
from cstg.config import AuditConfig
from cstg.drift.comparison import sentences
from cstg.messages.phrases import first_few
from cstg.report import signature, story, treatment
from cstg.report.text import measured
from cstg.results import effects
from cstg.results.audit import Audit
from cstg.results.comparison import ComparisonSummary
from cstg.results.model import FittedModel
from cstg.selection.matrix import Selection
from cstg.store.migrations import pickles

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AuditResult:
    """A finished audit, from `cstg.audit` or `cstg.load`.

    Attributes
    ----------
    verdict : {"pass", "fail", "inconclusive"}
    features, contexts : list of str
        The names along the last two axes of `Z`.
    selection : Selection
        The `resamples`, and each one's `gates`, `weights` and `effects`.
    model : FittedModel or None
        The c-STG fitted on all rows; None for another selector.
    panel : Panel or None
        The frozen model of the signature; None if the features show no skill.
    config : AuditConfig
        The settings. `config.as_dict()` has them as plain values.
    folder : Path or None
        The run folder, if the audit was stored. For a URL or runs:/ID, a copy that lasts as long as this process.
    """

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self.verdict: str = audit.summary.verdict
        self.features, self.contexts = list(audit.features), audit.contexts
        self.selection: Selection = audit.selection
        self.model: FittedModel | None = audit.model
        self.config: AuditConfig = audit.config
        self.folder: Path | None = audit.folder

    @property
    def panel(self) -> Panel | None:
        return Panel(self._audit.panel) if self._audit.panel else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return self._audit.summary.as_dict()

    @property
    def Z(self) -> np.ndarray:
        """The selection matrix: (resamples, contexts, features) bool."""
        return self._audit.Z

    @property
    def other_Z(self) -> dict[str, np.ndarray]:
        """The selection matrix of each of `other_selectors`, by its name in `summary["selectors"]`."""
        return {name: matrix.Z for name, matrix in self._audit.others.items()}

    def effects_frame(self) -> pd.DataFrame:
        """The effects of the discoveries in the file's own units, as in effects.csv.

        Returns
        -------
        DataFrame
            `feature`, `context` (a label, or "overall"), `measure`, `estimate`, and an interval from `low` to
            `high` that allows for the selection. `plain_low`, `plain_high` and `p` do not. An effect is
            `per` unit or doubling, for `level` against `reference_level`, or for the value `at` against
            `reference_value`. A curve has a row for its quartiles, and one for each of its points.
        """
        frame = pd.DataFrame(effects.effect_rows(self._audit.summary.inference), columns=effects.COLUMNS)
        numbers = [
            "estimate",
            "low",
            "high",
            "per_sd",
            "at",
            "reference_value",
            "plain_low",
            "plain_high",
            "p",
        ]
        return frame.astype(dict.fromkeys(numbers, float))

    def treatment_table(self) -> pd.DataFrame:
        """The treatment's effects as a journal prints them. `summary["treatment"]` has the numbers.

        Returns
        -------
        DataFrame of text
            A row for each level, the reference first. It is empty if the audit names no treatment.
        """
        summary = self._audit.summary
        header, rows = treatment.table(summary) if summary.treatment else ([""], [])
        return pd.DataFrame(rows, columns=header).set_index("").rename_axis(summary.data.treatment)

    def gates_frame(self) -> pd.DataFrame:
        """Every fit's gates, as in gates.parquet.

        Returns
        -------
        DataFrame
            A row for each `resample`, `context` and `feature`, with `gate`, `weight`, `effect` and `selected`.
        """
        selection = self.selection
        index = pd.MultiIndex.from_product(
            [selection.resamples, self.contexts, self.features], names=["resample", "context", "feature"]
        )
        columns = {"gate": selection.gates, "weight": selection.weights, "effect": selection.effects}
        columns["selected"] = self.Z
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()

    def features_frame(self) -> pd.DataFrame:
        """How often each feature is selected, and its effect in the fits that select it.

        Returns
        -------
        DataFrame
            A row for each `context` and `feature`, with `frequency`, `stable`, `effect`, `effect_low` and
            `effect_high`. The effect is per standard deviation, and NaN for a feature that is seldom selected.
        """
        rows = []
        for context in self._audit.summary.contexts:
            stable = set(context.selected)
            for name, frequency in context.frequency.items():
                effect = context.effects.get(name)
                figures = (effect.size, *effect.range) if effect else (np.nan,) * 3
                rows.append((context.label, name, frequency, name in stable, *figures))
        names = ["context", "feature", "frequency", "stable", "effect", "effect_low", "effect_high"]
        return pd.DataFrame(rows, columns=names)

    def contexts_frame(self) -> pd.DataFrame:
        """The size, stability and stable features of each context.

        Returns
        -------
        DataFrame
            A row for each `context`, with `rows`, `weight`, `stability`, its guarded interval from `low` to
            `high`, and the list `selected`.
        """
        rows = []
        for context in self._audit.summary.contexts:
            figures = context.stability.estimate, *(context.stability.interval or (None, None))
            rows.append((context.label, context.rows, context.weight, *figures, list(context.selected)))
        names = ["context", "rows", "weight", "stability", "low", "high", "selected"]
        return pd.DataFrame(rows, columns=names).astype({"stability": float, "low": float, "high": float})

    def plot(self, kind: str = "frequency") -> "Figure":
        """Draw one of the report's pictures.

        Parameters
        ----------
        kind : str, default "frequency"
            Also "sizes", "rows", "forest", "curves", "survival", "treatment", "arms", "gates", "profile", "effects",
            "selections", "stability", "path", "accumulation" or "selectors".

        Returns
        -------
        matplotlib.figure.Figure
        """
        from cstg.report.figures import plot  # matplotlib is slow to load

        return plot(self._audit, kind)

    def _repr_html_(self) -> str:
        from cstg.report.pages import notebook_view

        return notebook_view(self._audit)

    def __repr__(self) -> str:
        summary, data = self._audit.summary, self._audit.summary.data
        lines = [
            f"AuditResult: {self.verdict}; stability {measured(summary.stability)}; target {data.target!r}, "
            f"{data.rows} rows, {len(data.features)} features, {summary.resamples.used} resamples"
        ]
        lines += treatment.headlines(summary)
        if not data.features:
            return "\n".join(lines)
        listed = first_few(summary.signature.names, 25) if summary.signature else ""
        lines += [
            f"{signature.heading(summary)}{': ' * bool(listed)}{listed}",
            *signature.score_sentences(summary)[:1],
        ]
        found = first_few(summary.discoveries or [], 12, story.names)
        lines += [
            f"{story.heading(summary)}{': ' * bool(found)}{found}",
            *signature.forecast_sentences(summary)[:1],
        ]
        return "\n".join(lines)

    def __setstate__(self, state: dict[str, Any]) -> None:
        AuditResult.__init__(self, pickles.audit_from(state))


class Comparison:
    """What changed between two audits, from `cstg.compare`.

    Attributes
    ----------
    drifted : bool
        Whether something changed by more than chance would explain.
    summary : dict
        What `cstg compare --json` prints.
    """

    def __init__(self, comparison: ComparisonSummary) -> None:
        self._comparison = comparison
        self.drifted, self.summary = comparison.drifted, comparison.as_dict()

    def sentences(self) -> list[str]:
        """The answer, the changes and the notes, in words."""
        return sentences(self._comparison)

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

"""The panel as users meet it, in Python and in MLflow: a model that predicts from raw columns."""

from typing import Any

import numpy as np
import pandas as pd

from cstg.errors import InputError
from cstg.selection.stored_design import checked_times
from cstg.signature.panel import FrozenPanel

COEFFICIENT_COLUMNS = (
    *("feature", "level", "measure", "estimate", "low", "high", "p"),
    *("per", "reference_level", "at", "reference_value", "target_class", "reference_class"),
)


class Panel:
    """The frozen model of an audit's signature, its contexts and its covariates.

    It comes from `cstg.load_panel` or `result.panel`.

    Attributes
    ----------
    columns : list of str
        All that a prediction needs.
    classes : tuple of str
        In the order of `predict_proba`'s columns; none for regression.
    """

    def __init__(self, panel: FrozenPanel) -> None:
        self._panel = panel
        self.columns, self.classes = panel.columns, panel.schema.classes

    def predict(self, frame: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        frame : DataFrame
            Raw rows with `columns`. A missing value or an unseen level counts as an average one, and a
            number far beyond the audited table's range as one nearer to it.

        Returns
        -------
        ndarray of shape (rows,)
            Values, classes or expected counts. Classes that are all numbers come back as numbers. For survival
            it is a risk score: the log of the hazard against an average row's.
        """
        prediction = self._panel.prediction(self._panel.rows_of(frame))
        return self._panel.outcome.decode(prediction * self._panel.schema.encode_exposure(frame))

    def predict_survival(self, frame: Any, times: Any) -> np.ndarray:
        """Predict the chance of being without the event.

        Parameters
        ----------
        frame : DataFrame
            As for `predict`.
        times : list of numbers
            In the unit of the target.

        Returns
        -------
        ndarray of shape (rows, times)
            NaN for a time past the longest follow-up in the row's context.
        """
        return self._panel.survival(self._panel.rows_of(frame), checked_times(times))

    def predict_proba(self, frame: Any) -> np.ndarray:
        """Predict each class's probability.

        Parameters
        ----------
        frame : DataFrame
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes`.
        """
        if not self.classes:
            target = self._panel.schema.target
            instead = "predict_survival(frame, times)" if self._panel.schema.design.event else "predict()"
            raise InputError(f'"{target}" has no classes, so it has no probabilities. Use {instead}.')
        return self._panel.outcome.probabilities(
            self._panel.record.model.predictor(self._panel.rows_of(frame))
        )

    def coefficients(self) -> pd.DataFrame:
        """The table that a journal prints: an ordinary regression on the panel's columns, without its shrinkage.

        Returns
        -------
        DataFrame
            `feature`, `level`, `measure`, `estimate`, an interval from `low` to `high`, and `p`, for each feature,
            context and covariate. They make no allowance for the selection. An estimate is `per` unit or doubling,
            for `level` against `reference_level`, or for the value `at` against `reference_value`. With several
            classes, it is of `target_class` against `reference_class`.
        """
        effects = self._panel.record.coefficients
        if effects is None:
            raise InputError(
                "This panel is from a release without coefficients. Repeat its audit to get them."
            )
        return pd.DataFrame([one.model_dump() for one in effects], columns=COEFFICIENT_COLUMNS)

    def __repr__(self) -> str:
        schema = self._panel.schema
        return (
            f"<Panel of {schema.target!r}: features {list(schema.features)}, context {list(schema.context)}>"
        )

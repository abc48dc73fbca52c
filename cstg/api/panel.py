"""The panel and its validation, as users meet them."""

from typing import Any

import numpy as np

from cstg.errors import InputError
from cstg.report import validation_text
from cstg.results.panel import FrozenPanel
from cstg.results.validation import Validation


class Panel:
    """A small frozen model of exactly the discoveries and the contexts, from `cstg.load_panel` or `result.panel`.

    It has all the features of a group that the audit could not tell apart. Without a discovery, it
    predicts from the context alone.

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
            number beyond the audited table's range as that range's end.

        Returns
        -------
        ndarray of shape (rows,)
            Values or classes. Classes that are all numbers come back as numbers.
        """
        return self._panel.outcome.decode(self._panel.prediction(self._panel.rows_of(frame)))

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
            raise InputError(f'"{target}" has no classes, so it has no probabilities. Use predict().')
        return self._panel.prediction(self._panel.rows_of(frame))

    def __repr__(self) -> str:
        schema = self._panel.schema
        return (
            f"<Panel of {schema.target!r}: features {list(schema.features)}, context {list(schema.context)}>"
        )


class ValidationResult:
    """What a second cohort says of a panel, from `cstg.validate`.

    Attributes
    ----------
    verdict : {"pass", "fail", "inconclusive"}
    summary : dict
        What `cstg validate --json` prints.
    """

    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self.verdict: str = validation.summary.verdict
        self.summary: dict[str, Any] = validation.summary.as_dict()

    def __repr__(self) -> str:
        return "\n".join(validation_text.lines(self._validation.summary))
